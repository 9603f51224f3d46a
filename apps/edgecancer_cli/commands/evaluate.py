from pathlib import Path
from typing import Annotated, Any

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import (
    TerminalProgress,
    percent,
    print_json,
    print_table,
    say,
    signed,
    with_interval,
)

SHARES = ("accuracy", "coverage", "accuracy_when_labelled")
OVERALL = (*SHARES, "labelled_wrong", "calibration_error", "mcc", "kappa")
# Without --shifts, a report shows them on this many images, so that it costs little more than answers.
REPORT_SHIFT_IMAGES = 200


def _print(result: dict[str, Any]) -> None:
    from edgecancer.metrics import PER_CLASS

    missed = (
        f"{result['cancers_called_benign']} of {result['cancers']}" if result["cancers"] else "-"
    )
    print_table(
        [
            (
                "model",
                " ".join(
                    filter(None, (result[key] for key in ("architecture", "variant", "model")))
                ),
            ),
            ("images", result["images"]),
            ("kept apart", result["kept_apart"] or "unknown"),
            ("95% intervals", f"over {result['groups']} groups: {result['resampled']}"),
            *((key.replace("_", " "), with_interval(result, key)) for key in OVERALL),
            ("cancers called benign", missed),
        ]
    )
    per_class = {**result["per_class"], "mean": result}
    confusion = zip(result["classes"], result["confusion"], strict=True)
    tables = [
        [
            ("class", *PER_CLASS),
            *((name, *(percent(one[k]) for k in PER_CLASS)) for name, one in per_class.items()),
        ],
        [("true \\ top class", *result["classes"]), *((name, *row) for name, row in confusion)],
    ]
    if "shifts" in result:
        rows = (
            (name, *(percent(one[k]) for k in SHARES)) for name, one in result["shifts"].items()
        )
        tables.append([("shift", "accuracy", "coverage", "when labelled"), *rows])
    if other := result.get("against"):
        gaps = (
            (key.replace("_", " "), signed(other["difference"][key]))
            for key in (*SHARES, "f1", "auc")
        )
        tables.append([("less model", other["model"]), *gaps])
    for rows_of_table in tables:
        print()
        print_table(rows_of_table)


def evaluate(
    data: options.Data,
    model: options.Model = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    find_siblings: Annotated[
        bool,
        typer.Option(
            "--find-siblings", help="Group near-copies for the intervals, as `split` does."
        ),
    ] = False,
    classes: options.Classes = None,
    rename: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="THEIRS=OURS", help="The model's name for a class."),
    ] = None,
    binary: Annotated[
        bool, typer.Option("--binary", help="Collapse to benign against malignant.")
    ] = False,
    test_of: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Use only the images that this run kept for testing."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Another model, to compare on the same images."),
    ] = None,
    shifts: Annotated[
        bool, typer.Option("--shifts", help="Also under eight changes of lamp, stain and camera.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page.")
    ] = None,
    organ: options.Organ = None,
    threads: options.AllThreads = None,
    provider: options.Provider = None,
    um_per_px: options.UmPerPx = None,
    json: options.Json = False,
) -> None:
    """Measure a model on labelled images: accuracy, coverage, calibration and more, with intervals."""
    from dataclasses import replace

    from edgecancer.classifier import Classifier
    from edgecancer.data import Source, load_dataset
    from edgecancer.evaluation import Evaluation, warnings
    from edgecancer.files import write_bytes
    from edgecancer.grouping import group, kept_apart
    from edgecancer.parallel import CORES
    from edgecancer.runs import open_run

    renames = options.pairs(rename, "--map", "benign=colon_n")
    if test_of and (labels or classes or groups):
        raise typer.BadParameter(
            "the run has its own labels, groups and classes", param_hint="--test-of"
        )
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("end its name in .html", param_hint="--report")
    files = [model, against] if against else [model]
    classifiers, apart = (
        [Classifier(file, threads or CORES, provider, organ) for file in files],
        None,
    )
    if test_of:
        run = open_run(test_of)
        apart = run.settings.kept_apart
        dataset = replace(
            run.dataset(data).only("test"), grouped_by=None if apart == "nothing" else apart
        )
    else:
        dataset = load_dataset(
            Source(data, labels, groups, label_column, group_column, options.names(classes))
        )
    if find_siblings:
        grouped = group(dataset, progress=TerminalProgress()).dataset
        dataset = replace(grouped, grouped_by=kept_apart(dataset, random=False))
    ours, *others = (Evaluation(one, dataset, renames, um_per_px, binary) for one in classifiers)
    result = {"kept_apart": apart, **ours.figures()}
    if others:
        result["against"] = ours.against(others[0])
    if shifts:
        result["shifts"] = ours.shifted()
    if report:
        from edgecancer.reports import evaluation_report

        shown = result.get("shifts") or ours.shifted(REPORT_SHIFT_IMAGES)
        write_bytes(report, evaluation_report(ours, result, shown))
    for text in warnings(result):
        say(f"Warning: {text}")
    (print_json if json else _print)(result)
