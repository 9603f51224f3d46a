"""Parsers for what the boards' tools print. A value that is not there is None."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from edgecancer.boards import find

# Bits 0 to 3 of `vcgencmd get_throttled`. Bits 16 to 19 say the same of any time since boot.
PI_THROTTLING = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
INPUT_RAILS = ("VDD_IN", "POM_5V_IN")
# AGX Orin's memory rail, which its VIN_SYS_5V0 rail already includes.
NESTED_RAILS = ("VDDQ_VDD2_1V8AO",)
OFFLINE_C = -256


@dataclass(frozen=True)
class Reading:
    temperature_c: float | None = None
    power_w: float | None = None
    # What is slowing the board now. None where it cannot say.
    throttling: tuple[str, ...] | None = None


def parse_throttled(text: str) -> tuple[str, ...] | None:
    flags = find(r"throttled=(0x[0-9a-fA-F]+)", text)
    if flags is None:
        return None
    return tuple(name for bit, name in enumerate(PI_THROTTLING) if int(flags, 16) >> bit & 1)


def parse_temperature(text: str) -> float | None:
    degrees = find(r"temp=(-?[\d.]+)", text)
    return float(degrees) if degrees else None


def parse_pmic(text: str) -> float | None:
    """The watts of the rails in `vcgencmd pmic_read_adc` that have both a current and a voltage."""
    amps = dict(re.findall(r"(\w+)_A current\(\d+\)=([\d.]+)A", text))
    volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=([\d.]+)V", text))
    watts = [float(amps[rail]) * float(volts[rail]) for rail in amps if rail in volts]
    return sum(watts) if watts else None


def jetson_power(rails_w: Mapping[str, float]) -> float | None:
    """The input rail, which is already the total. An AGX has none, so its rails are added."""
    for name in INPUT_RAILS:
        if name in rails_w:
            return rails_w[name]
    watts = [power for name, power in rails_w.items() if name not in ("NC", *NESTED_RAILS)]
    return sum(watts) if watts else None


def hottest(degrees_c: Mapping[str, float]) -> float | None:
    """The highest live sensor. The power chip's is left out: it gives a fixed 50 or 100."""
    live = [c for name, c in degrees_c.items() if c > OFFLINE_C and "pmic" not in name.lower()]
    return max(live, default=None)


def parse_tegrastats(line: str) -> Reading:
    """One line. Of a sensor's two or three values, the first is the present one."""
    degrees = {name: float(c) for name, c in re.findall(r"(\w+)@(-?[\d.]+)C", line)}
    rails = re.findall(r"\b(\w+) (\d+)(?:mW)?(?:/\d+(?:mW)?){1,2}(?!\S)", line)
    return Reading(hottest(degrees), jetson_power({name: int(mw) / 1000 for name, mw in rails}))
