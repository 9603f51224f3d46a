"""The docs' tables of the papers' systems and protocols."""

import re
from typing import Any

from benchmarks.markdown import table
from benchmarks.places import load
from benchmarks.protocols import experiments
from edgecancer_cli.terminal import percent

# Each paper's headline system, then what shows whether its idea helps.
SYSTEMS = (
    "rse/five",
    "ours/d1",
    "ours/d2",
    "colonnet/glpp",
    "colonnet/plain",
    "colonnet/svm",
    "colonnet/knn",
    "colonnet/tree",
    "smadtl/folds",
    "smadtl/no-hopfield",
    "fusion/vgg19-handcrafted",
    "fusion/vgg19",
    "fusion/20-layers",
)
DATA = {"lc25000": "LC25000", "iq_oth_nccd": "IQ-OTH/NCCD", "glas": "GlaS"}


def _accuracy(one: dict[str, Any] | None) -> str:
    if not one:
        return "not run"
    if not one["interval"]:
        return f"{percent(one['accuracy'])} (one group)"
    low, high = (f"{100 * end:.0f}" for end in one["interval"])
    return f"{percent(one['accuracy'])} ({low}–{high})"


def _system(one: dict[str, Any]) -> str:
    variant = re.sub(r" \(timm/[^)]*\)", "", one["variant"] or "")
    return f"`{one['architecture']}` {variant}".strip()


def _claim(protocol: dict[str, Any]) -> str:
    return f"{protocol['claim']}%" if "claim" in protocol else "-"


def systems() -> str:
    results, known, times = (
        load("protocols")["results"],
        experiments(),
        load("workflows")["latency"],
    )
    rows = []
    for name in SYSTEMS:
        one, protocol = results[name]["leak-free"], known[name]
        cost = ["-"] * 5
        if file := one.get("int8"):
            floats = f", {file['float_part']} in float" if file["float_part"] else ""
            cost = [
                f"{file['parameters'] / 1e6:.2f} M",
                f"{file['macs'] / 1e6:,.0f} M",
                f"{file['size_bytes'] / 1e6:.1f} MB{floats}",
                *(f"{ms:.1f}" for ms in times[name].values()),
            ]
        data = f"{DATA[protocol['data']]}, {one['images']}"
        rows.append((_system(one), _claim(protocol), _accuracy(one), data, one["epochs"], *cost))
    headings = ("system", "paper", "leak-free", "test images", "epochs", "parameters", "MACs")
    return table((*headings, "int8 size", "model ms", "file ms"), rows)


def leakage() -> str:
    results, rows = load("protocols")["results"], []
    for name, protocol in experiments().items():
        random, honest = (results.get(name, {}).get(split) for split in ("random", "leak-free"))
        if random and honest:
            honest |= honest.get("float", {})
            gap = f"{100 * (random['accuracy'] - honest['accuracy']):+.1f}"
            cells = _claim(protocol), _accuracy(random), _accuracy(honest), gap
            rows.append((name, _system(honest), DATA[protocol["data"]], *cells))
    return table(
        ("protocol", "system", "data", "paper", "random split", "leak-free", "points"), rows
    )


def _int8_row(name: str) -> tuple[object, ...]:
    one = load("protocols")["results"][name]["leak-free"]
    shares = (percent(one["int8"][key]) for key in ("coverage", "accuracy_when_labelled"))
    each = " ".join(f"{100 * share:.1f}" for share in one.get("fold_accuracies", ())) or "-"
    about = f"{DATA[experiments()[name]['data']]}, {one['images']} in {one['groups']} groups"
    return about, f"{one['epochs']}, in {one['epoch_seconds']} s", _accuracy(one), *shares, each


INT8_HEADINGS = (
    "test images",
    "epochs",
    "accuracy",
    "labelled",
    "right when labelled",
    "each fold, %",
)


def folds() -> str:
    return table(INT8_HEADINGS, map(_int8_row, ("ours/rse-edge-folds", "ours/rse-edge-ct")))


def adaptation() -> str:
    return table(INT8_HEADINGS, [_int8_row("ours/rse-edge-glas")])
