"""Sampling temperature, power and throttling while something runs."""

import shutil
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

from edgecancer import telemetry
from edgecancer.boards import ROOT, ask, read
from edgecancer.telemetry import Reading

INTERVAL_S = 0.25


def _number(path: Path) -> float | None:
    text = read(path)
    return int(text) / 1000 if text.removeprefix("-").isdigit() else None


def _rails_w(root: Path) -> dict[str, float]:
    """A Jetson's INA3221 monitors, which give millivolts and milliamps."""
    rails = {}
    for label in root.glob("sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in[123]_label"):
        volts, amps = (
            _number(label.with_name(f"{kind}{label.name[2]}_input")) for kind in ("in", "curr")
        )
        if volts is not None and amps is not None:
            rails[read(label)] = volts * amps
    return rails


def _cooling(root: Path) -> tuple[str, ...] | None:
    """The kernel's clock limiters that are active, which is how a hot Jetson slows down."""
    states = {
        kind: _number(device / "cur_state")
        for device in root.glob("sys/class/thermal/cooling_device*")
        if "freq" in (kind := read(device / "type"))
    }
    return tuple(kind for kind, state in sorted(states.items()) if state) if states else None


def read_temperature(root: Path = ROOT) -> float | None:
    zones = {
        read(zone / "type"): degrees
        for zone in root.glob("sys/class/thermal/thermal_zone*")
        if (degrees := _number(zone / "temp")) is not None
    }
    return telemetry.hottest(zones)


def read_sensors(root: Path = ROOT) -> Reading:
    temperature = read_temperature(root)
    if not shutil.which("vcgencmd"):
        return Reading(temperature, telemetry.jetson_power(_rails_w(root)), _cooling(root))
    if temperature is None:
        temperature = telemetry.parse_temperature(ask("vcgencmd", "measure_temp"))
    power = telemetry.parse_pmic(ask("vcgencmd", "pmic_read_adc"))
    return Reading(temperature, power, telemetry.parse_throttled(ask("vcgencmd", "get_throttled")))


@contextmanager
def sampling(root: Path = ROOT) -> Iterator[list[Reading]]:
    """Yield a list that fills with readings until the block ends."""
    readings: list[Reading] = []
    done = threading.Event()

    def poll() -> None:
        # The wait comes first, since the board is still idle when the block starts.
        while not done.wait(INTERVAL_S):
            readings.append(read_sensors(root))

    with ExitStack() as stack:
        threads = [threading.Thread(target=poll)]
        stops = [done.set]
        if shutil.which("tegrastats") and not _rails_w(root):
            command = ["tegrastats", "--interval", str(round(INTERVAL_S * 1000))]
            tool = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            lines = map(telemetry.parse_tegrastats, tool.stdout or ())
            threads.append(threading.Thread(target=readings.extend, args=(lines,)))
            stops.append(tool.terminate)
        for thread, stop in zip(threads, stops, strict=True):
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop)
        yield readings


def summarise(readings: Sequence[Reading], seconds_per_image: float) -> dict[str, Any]:
    degrees = [one.temperature_c for one in readings if one.temperature_c is not None]
    watts = [one.power_w for one in readings if one.power_w is not None]
    flags = [one.throttling for one in readings if one.throttling is not None]
    return {
        "temperature_c": max(degrees, default=None),
        "power_w": fmean(watts) if watts else None,
        "energy_mj": fmean(watts) * seconds_per_image * 1000 if watts else None,
        "throttled": any(flags) if flags else None,
        "throttling": sorted(set().union(*flags)) if flags else None,
    }
