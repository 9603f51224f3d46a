"""Putting the `bench --json` files of several boards together."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgecancer.errors import EdgeCancerError, require_extra
from edgecancer.files import atomic

Entry = dict[str, Any]
HEADINGS = (
    "device",
    "model",
    "runtime",
    "threads",
    "MACs",
    "model ms",
    "file ms",
    "p90",
    "mJ",
    "accuracy",
    "note",
)


def device_name(entry: Entry) -> str:
    device = entry["device"]
    name = device["board"] or device["cpu"] or device["machine"]
    return f"{name} ({device['power_mode']})" if device["power_mode"] else str(name)


def model_name(entry: Entry) -> str:
    variant = f"({entry['variant']})" if entry["variant"] else None
    return " ".join(filter(None, (entry["architecture"], variant, entry["name"])))


def row(entry: Entry) -> list[str]:
    """An entry's cells under `HEADINGS`."""

    def shown(value: float | None, style: str) -> str:
        return "-" if value is None else format(value, style)

    return [
        device_name(entry),
        model_name(entry),
        f"{entry['backend']} {entry['provider']}",
        str(entry["threads"]),
        shown(entry["macs"], ","),
        shown(entry["model_ms"]["p50"], ".3f"),
        shown(entry["end_to_end_ms"]["p50"], ".3f"),
        shown(entry["end_to_end_ms"]["p90"], ".3f"),
        shown(entry["energy_mj"], ".2f"),
        shown(entry["accuracy"], ".1%"),
        ", ".join(key for key in ("throttled", "synthetic") if entry[key]),
    ]


def read_results(paths: Sequence[Path]) -> list[Entry]:
    entries = []
    for path in paths:
        try:
            found = json.loads(path.read_bytes())
            entries += [entry for entry in found if row(entry)]
        except (ValueError, KeyError, TypeError):
            raise EdgeCancerError(f"{path} is not the output of: edgecancer bench --json") from None
    return sorted(entries, key=lambda entry: (device_name(entry), entry["end_to_end_ms"]["p50"]))


def plot(entries: Sequence[Entry], path: Path) -> None:
    """Accuracy against file-to-answer latency, a colour a device."""
    require_extra("plot", "Plotting")
    from matplotlib.figure import Figure

    scored = [entry for entry in entries if entry["accuracy"] is not None]
    if not scored:
        raise EdgeCancerError(
            "No result has an accuracy to plot. Run bench with labelled --images."
        )
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise EdgeCancerError(f"Cannot write a plot as {path.name}. End it in .png, .svg or .pdf.")
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for device in dict.fromkeys(map(device_name, scored)):
        own = [entry for entry in scored if device_name(entry) == device]
        points = [(entry["end_to_end_ms"]["p50"], 100 * entry["accuracy"]) for entry in own]
        axes.plot(*zip(*points, strict=True), "o", label=device.replace("$", r"\$"))
        for entry, point in zip(own, points, strict=True):
            text = model_name(entry) + " (throttled)" * bool(entry["throttled"])
            axes.annotate(
                text,
                point,
                (4, 4),
                textcoords="offset points",
                size=8,
                rotation=20,
                parse_math=False,
            )
    axes.set(xscale="log", xlabel="File to answer, median (ms)", ylabel="Accuracy (%)")
    axes.margins(0.25)
    axes.grid(which="both", alpha=0.3)
    axes.legend()
    with atomic(path) as partial:
        figure.savefig(partial, dpi=150)
