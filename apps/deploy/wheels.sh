#!/usr/bin/env bash
# Gathers, on a machine with a network, all that a 64-bit board needs for an offline install.
#   wheels.sh FOLDER PYTHON_VERSION [MACHINE]     for example: wheels.sh usb/edgecancer 3.11
# EXTRAS=scope,slide adds those extras.
set -euo pipefail

[ $# -ge 2 ] || { echo "Usage: $0 FOLDER PYTHON_VERSION [MACHINE]" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
folder=$1 version=$2 machine=${3:-aarch64}
pip=("${PYTHON:-python3}" -m pip --quiet)

# pip takes only the tags that it is given. JetPack 6 has the oldest glibc, 2.35.
platforms=(--platform "manylinux2014_$machine")
for minor in $(seq 17 35); do platforms+=(--platform "manylinux_2_${minor}_$machine"); done
download=("${pip[@]}" download --dest "$folder" --only-binary :all: --python-version "$version" "${platforms[@]}")

"${pip[@]}" wheel --no-deps --wheel-dir "$folder" "$here/../.."
wheels=("$folder"/edgecancer-*.whl)
"${download[@]}" "${wheels[-1]}${EXTRAS:+[$EXTRAS]}"
# pip reads dependency markers for the Python that runs it, and so misses what an older one needs.
"${download[@]}" typing-extensions
[ "$version" != 3.10 ] || "${download[@]}" 'numpy<2' backports.strenum
cp "$here/install.sh" "$folder"
echo "Copy $folder to the board, and run install.sh from it."
