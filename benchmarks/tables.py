"""Writes the docs' generated parts, each between `<!-- NAME -->` and `<!-- /NAME -->`.

Usage: python -m benchmarks.tables
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer.main

from benchmarks.places import ROOT, load
from edgecancer.manifest import BUNDLED_MODEL
from edgecancer.registry import ARCHITECTURES
from edgecancer.runtimes import ModelFile
from edgecancer_cli.main import build
from edgecancer_cli.terminal import percent


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(str(c).replace("|", r"\|") for c in line) + " |" for line in lines
    )


def commands() -> str:
    parts = []
    for name, command in typer.main.get_command(build()).commands.items():
        rows = [
            (
                f"`{one.opts[0] if one.opts[0].startswith('-') else one.name.upper()}`",
                one.help,
                one.default or "",
            )
            for one in command.params
        ]
        parts.append(
            f"## {name}\n\n{command.help}\n\n{table(('option', 'meaning', 'default'), rows)}"
        )
    return "\n\n".join(parts)


def architectures() -> str:
    rows = [
        (f"`{r.name}`", f"{r.input_px} px", f"{r.parameters:,}", f"{r.macs / 1e6:.1f} M")
        for r in ARCHITECTURES
    ]
    return table(("name", "input", "parameters", "MACs"), rows)


def speed() -> str:
    result = load("speed")
    file, model, folders, one = (
        result[key] for key in ("file_to_answer_ms", "model_ms", "folders", "one_file")
    )
    ours, int8 = file["edgecancer"], model["model.int8.tflite"]
    floor = min(ms for name, ms in file.items() if name.startswith("decode"))
    mobilenet = min(ms for name, ms in model.items() if name.startswith("mobilenet"))
    single, double = (1000 * folders[f"2000 files, {n} threads"]["seconds"] for n in (1, 2))
    whole, imports = (1000 * one[name]["seconds"] for name in ("classify", "imports"))

    def faster(name: str, own: float, other: float, target: float) -> tuple[str, ...]:
        verdict = "met" if other / own >= target else "**missed**"
        return (
            name,
            f"{own:.2f}",
            f"{other:.2f}",
            f"{other / own:.2f}× faster",
            f"{target}× faster: {verdict}",
        )

    def within(name: str, own: float, other: float, target: float) -> tuple[str, ...]:
        verdict = "met" if own / other <= target else "**missed**"
        return (
            name,
            f"{own:.2f}",
            f"{other:.2f}",
            f"{own / other:.2f}× the time",
            f"within {target}×: {verdict}",
        )

    rows = [
        faster(
            "file to answer, against an expert's script",
            ours,
            min(file["expert fp32"], file["expert int8"]),
            2.5,
        ),
        faster("file to answer, against Ultralytics", ours, file["ultralytics"], 8),
        within("file to answer, against the fastest decode alone", ours, floor, 1.7),
        faster("model alone, against MobileNetV3-Small", int8, mobilenet, 6),
        within("TFLite int8, against our fp32", int8, model["model.fp32.tflite"], 1.3),
        within(
            "ONNX int8, against our fp32", model["model.int8.onnx"], model["model.fp32.onnx"], 1
        ),
        faster("`classify` on 2,000 files, two threads against one", double, single, 1.7),
        within("`classify one.jpg`, whole process, against imports alone", whole, imports, 1.3),
    ]
    few, many = (folders[f"{n} files, 2 threads"]["peak_mb"] for n in (200, 2000))
    device, versions = (
        result["device"],
        ", ".join(f"{k} {v}" for k, v in result["versions"].items()),
    )
    return (
        f"{table(('measure', 'ours, ms', 'other, ms', 'ratio', 'target'), rows)}\n\n"
        f"Peak memory: {one['classify']['peak_mb']:.0f} MB for one file; on two threads, {few:.0f} MB "
        f"for 200 files and {many:.0f} MB for 2,000. Machine: {device['cpu']}, {device['cores']} cores, "
        f"Python {device['python']}, {versions}."
    )


def inputs() -> str:
    return table(
        ("input", "ms"),
        ((name, f"{ms:.2f}") for name, ms in load("speed")["other_inputs_ms"].items()),
    )


def figures(title: str, results: dict[str, Any], keys: dict[str, str]) -> str:
    rows = [
        (name, one["images"], *(percent(one[key]) for key in keys.values()))
        for name, one in results.items()
    ]
    return table((title, "images", *keys), rows)


def trust() -> Iterator[tuple[str, str]]:
    result = load("trust")
    assert result["model"] == ModelFile.read(BUNDLED_MODEL).digest(), "stale figures: make figures"
    usual = {
        "accuracy": "accuracy",
        "labelled": "coverage",
        "right when labelled": "accuracy_when_labelled",
    }
    outcome = {
        "right label": "labelled_right",
        "wrong label": "labelled_wrong",
        "accuracy": "accuracy",
    }
    clean, originals = result["test"]["TFLite int8"], result["originals"]
    yield (
        "test",
        (
            f"{figures('file', result['test'], usual | {'calibration error': 'calibration_error'})}\n\n"
            f"The images come from {result['fields']} groups. {clean['cancers_called_benign']} of "
            f"{clean['cancers']} cancer images got a benign label. Of {originals['images']} originals at "
            f"768 px, {originals['same_label']} got the same answer as their 224 px copies, and "
            f"{originals['conflicting_labels']} got a different class."
        ),
    )
    yield "shifts", figures("shift", result["shifts"], usual)
    yield "scales", figures("field width, × the usual", result["scales"], outcome)
    yield "laboratories", figures("set", result["other_laboratories"], outcome)
    for name in ("junk", "other_tissue"):
        rows = [
            (
                kind,
                sum(n.values()),
                percent(n.get("withheld", 0) / sum(n.values())),
                ", ".join(f"{v} {k}" for k, v in n.items() if k != "withheld") or "none",
            )
            for kind, n in result[name].items()
        ]
        yield name, table(("kind", "images", "withheld", "labels given"), rows)
    glas, worst = (
        result["other_laboratories"]["GlaS, no scale given"],
        min(s["accuracy"] for s in result["shifts"].values()),
    )
    yield (
        "headline",
        (
            f"- **Unseen LC25000 fields:** {percent(clean['accuracy'])} accurate in int8. It labels "
            f"{percent(clean['coverage'])} of them, and "
            f"{percent(clean['accuracy_when_labelled'])} of those labels are right.\n"
            f"- **Another lamp, stain or focus:** {percent(worst)} under the worst of eight shifts.\n"
            f"- **Another laboratory (GlaS):** {percent(glas['labelled_right'])} get the right label, "
            f"{percent(glas['labelled_wrong'])} a wrong one, and the rest none. Fine-tune before you rely on it."
        ),
    )


def adaptation() -> str:
    folds = load("adaptation")["folds"]
    images = sum(fold["images"] for fold in folds)
    pooled = [
        percent(sum(fold[key] for fold in folds) / images)
        for key in ("accuracy", "labelled_right", "labelled_wrong")
    ]
    slowest = max(fold["train_seconds"] for fold in folds)
    return table(
        ("folds", "images", "accuracy", "right label", "wrong label", "slowest `train`"),
        [(len(folds), images, *pooled, f"{slowest} s")],
    )


def generated() -> dict[Path, str]:
    """Each page as it should read."""
    parts = {
        part.__name__: part() for part in (commands, architectures, speed, inputs, adaptation)
    } | dict(trust())

    def fill(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} -->\n{parts[match[1]]}\n<!-- /{match[1]} -->"

    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return {
        page: re.sub(r"<!-- (\w+) -->.*?<!-- /\1 -->", fill, page.read_text("utf-8"), flags=re.S)
        for page in pages
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
