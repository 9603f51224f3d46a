#!/usr/bin/env bash
# Runs the device tests on the real aarch64 wheels, on an emulated Pi 5 core.
# This shows that answers are right there. It says nothing about speed.
set -euo pipefail
cd "$(dirname "$0")/.."

for tool in mmdebstrap qemu-aarch64-static; do
    command -v $tool >/dev/null || { echo "Run: sudo apt install mmdebstrap qemu-user-static"; exit 2; }
done
root=$PWD/build/arm64
if [ ! -e "$root/proc/cpuinfo" ]; then
    rm -rf "$root"
    mkdir -p "$root"
    mmdebstrap --quiet --variant=extract --architectures=arm64 --include=python3,libstdc++6 bookworm "$root"
    # Without this file LiteRT reads the host's, and crashes.
    mkdir -p "$root/proc"
    for core in $(seq 0 $(($(getconf _NPROCESSORS_CONF) - 1))); do
        printf 'processor\t: %s\nFeatures\t: %s\nCPU implementer\t: 0x41\nCPU architecture: 8\n' "$core" \
            'fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp'
        printf 'CPU variant\t: 0x4\nCPU part\t: 0xd0b\nCPU revision\t: 1\n\n'
    done >"$root/proc/cpuinfo"
fi
"${UV:-uv}" pip install --quiet --compile-bytecode --target "$root/site" --constraint constraints.txt \
    --python-version 3.11 --python-platform aarch64-manylinux_2_36 --only-binary :all: \
    --requirement pyproject.toml --extra onnx pytest

emulated() {
    PYTHONPATH=$root/site:$PWD:$PWD/apps \
        qemu-aarch64-static -cpu cortex-a76 -L "$root" "$root/usr/bin/python3.11" "$@"
}
if [ $# -gt 0 ]; then
    emulated "$@"
else
    emulated -m pytest -q -p no:cacheprovider -m 'not process' tests/device
fi
