"""Which machine this is."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")
# The "CPU part" numbers of the Arm cores in Pis and Jetsons, whose cpuinfo gives no name.
ARM_CORES = {
    "0xd03": "Cortex-A53",
    "0xd07": "Cortex-A57",
    "0xd08": "Cortex-A72",
    "0xd0b": "Cortex-A76",
    "0xd42": "Cortex-A78AE",
}


@dataclass(frozen=True)
class Device:
    """A fact that this machine does not give is None."""

    board: str | None
    cpu: str | None
    machine: str
    cores: int | None
    system: str
    python: str
    governor: str | None
    power_mode: str | None
    jetson_linux: str | None


def read(path: Path) -> str:
    """A system file's text, or "" where there is none to read."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0 \n")
    # The sensor of a sleeping Jetson block has no data, which Python reports as a TypeError.
    except (OSError, TypeError):
        return ""


def ask(*command: str) -> str:
    """A board tool's output, or "" where the tool is absent or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1].strip() if match else None


def parse_release(text: str) -> str | None:
    """The Jetson Linux version in /etc/nv_tegra_release, such as "36.4.3"."""
    match = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", text)
    return f"{match[1]}.{match[2]}" if match else None


def parse_power_mode(text: str) -> str | None:
    """The mode's name in `nvpmodel -q`. Its number means something else on each board."""
    return find(r"NV Power Mode: *(.+)", text)


def identify(root: Path = ROOT) -> Device:
    cpuinfo = read(root / "proc/cpuinfo")
    core = ARM_CORES.get(find(r"^CPU part\s*:(.+)", cpuinfo) or "")
    return Device(
        board=read(root / "proc/device-tree/model") or None,
        cpu=core or find(r"^model name\s*:(.+)", cpuinfo),
        machine=platform.machine(),
        cores=os.cpu_count(),
        system=f"{platform.system()} {platform.release()}",
        python=platform.python_version(),
        governor=read(root / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or None,
        power_mode=parse_power_mode(ask("nvpmodel", "-q")),
        jetson_linux=parse_release(read(root / "etc/nv_tegra_release")),
    )


def peak_memory_mb() -> float | None:
    """The most memory that this process has held. `getrusage` would count its parent's too."""
    kilobytes = find(r"^VmHWM:\s*(\d+)", read(Path("/proc/self/status")))
    return int(kilobytes) * 1024 / 1e6 if kilobytes else None
