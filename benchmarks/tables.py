"""Writes the docs' generated parts, each between `<!-- NAME -->` and `<!-- /NAME -->`.

Usage: python -m benchmarks.tables
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main

from benchmarks.markdown import table
from benchmarks.paper_tables import adaptation, folds, leakage, systems
from benchmarks.places import ROOT, load
from benchmarks.speed_tables import (
    command_times,
    default_run,
    inputs,
    slides,
    speed,
    speed_headline,
    workflows,
)
from edgecancer.manifest import BUNDLED_MODEL
from edgecancer.registry import ARCHITECTURES
from edgecancer.runtimes import ModelFile
from edgecancer_cli.main import build
from edgecancer_cli.terminal import percent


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
            f"The images come from {result['fields']} groups, and the TFLite accuracy's 95% interval is "
            f"{' to '.join(map(percent, result['interval']))}. {clean['cancers_called_benign']} of "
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


def generated() -> dict[Path, str]:
    """Each page as it should read."""
    makers = (commands, architectures, speed, speed_headline, inputs, workflows)
    makers += (slides, command_times, default_run, systems, leakage, folds, adaptation)
    parts = {maker.__name__: maker() for maker in makers} | dict(trust())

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
