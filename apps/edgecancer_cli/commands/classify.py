import json
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import percent, plain

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from edgecancer.cases import Summary
    from edgecancer.classifier import Prediction


class Format(str, Enum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


def _lines(
    answers: "Iterable[Prediction]", style: Format, classes: "Sequence[str]"
) -> "Iterator[str]":
    if style is Format.jsonl:
        yield from (json.dumps(vars(answer)) + "\n" for answer in answers)
    elif style is Format.csv:
        from edgecancer.tables import csv_line

        keys = ("path", "status", "label", "confidence", "reason", "model")
        yield csv_line([*keys, *(f"p_{name}" for name in classes)])
        for answer in answers:
            shares = map((answer.probabilities or {}).get, classes)
            yield csv_line([*(getattr(answer, key) for key in keys), *shares])
    else:
        width = max(len(plain(name)) for name in ("label", *classes))
        yield f"{'status':<10}  {'label':<{width}}  confidence  path\n"
        for answer in answers:
            label = plain(answer.label or "-")
            # How sure it is of a class means nothing for an image that it does not know.
            confidence = percent(None if answer.status == "unfamiliar" else answer.confidence)
            reason = f"  ({answer.reason})" if answer.reason else ""
            yield f"{answer.status:<10}  {label:<{width}}  {confidence:>10}  {plain(f'{answer.path}{reason}')}\n"


def _case_lines(summaries: "Iterable[Summary]", style: Format) -> "Iterator[str]":
    from edgecancer.tables import csv_line

    if style is Format.csv:
        yield csv_line(("case", "status", "label", "images", "counts", "reason"))
    for one in summaries:
        counts = ", ".join(f"{count} {name}" for name, count in one.counts.items())
        if style is Format.jsonl:
            yield json.dumps(vars(one)) + "\n"
        elif style is Format.csv:
            yield csv_line((vars(one) | {"counts": counts}).values())
        else:
            yield (
                plain(
                    f"{one.case}: {one.label or one.status} ({counts}) {one.reason or ''}".strip()
                )
                + "\n"
            )


def classify(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Image files and folders.")],
    model: options.Model = None,
    style: Annotated[
        Format, typer.Option("--format", help="How to print the answers.")
    ] = Format.table,
    threads: options.Threads = 1,
    provider: options.Provider = None,
    um_per_px: options.UmPerPx = None,
    organ: options.Organ = None,
    cases: Annotated[
        bool,
        typer.Option(
            "--cases", help="A line a case: the images in a folder, or a group of --groups."
        ),
    ] = False,
    groups: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="A table of file and case. It implies --cases."),
    ] = None,
    group_column: options.GroupColumn = None,
) -> None:
    """Label images, or say why not. Exits with 1 if any could not be read.

    This is a research tool, not a medical device.
    """
    import sys

    from edgecancer.classifier import Classifier
    from edgecancer.folders import expand

    classifier = Classifier(model, threads, provider, organ)
    statuses = set()

    def noted(answer: "Prediction") -> "Prediction":
        statuses.add(answer.status)
        return answer

    if cases or groups:
        from edgecancer.cases import name_cases, sum_up

        names = name_cases(list(expand(paths)), groups, group_column)
        answers = map(noted, classifier.classify_all(names, um_per_px))
        lines = _case_lines(sum_up(answers, names, classifier.manifest), style)
    else:
        answers = map(noted, classifier.classify_all(expand(paths), um_per_px))
        lines = _lines(answers, style, classifier.manifest.classes)
    sys.stdout.writelines(lines)
    sys.stdout.flush()
    if "error" in statuses:
        raise typer.Exit(1)
