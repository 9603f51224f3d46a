from pathlib import Path
from typing import Annotated, Any

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import percent, print_json, print_table


def _print(result: dict[str, Any]) -> None:
    from edgecancer.metrics import PER_CLASS

    shares = (
        "accuracy",
        "coverage",
        "accuracy_when_labelled",
        "labelled_wrong",
        "calibration_error",
    )
    missed = (
        f"{result['cancers_called_benign']} of {result['cancers']}" if result["cancers"] else "-"
    )
    print_table(
        [
            ("images", result["images"]),
            ("kept apart", result["kept_apart"] or "unknown: these may include training images"),
            *((key.replace("_", " "), percent(result[key])) for key in shares),
            ("cancers called benign", missed),
            *(
                (key, "-" if result[key] is None else f"{result[key]:.3f}")
                for key in ("mcc", "kappa")
            ),
        ]
    )
    print()
    per_class = {**result["per_class"], "mean": result}
    rows = [(name, *(percent(one[key]) for key in PER_CLASS)) for name, one in per_class.items()]
    print_table([("class", *PER_CLASS), *rows])
    print()
    confusion = zip(result["classes"], result["confusion"], strict=True)
    print_table(
        [("true \\ top class", *result["classes"]), *((name, *row) for name, row in confusion)]
    )
    if "shifts" in result:
        print()
        rows = [
            (name, *(percent(one[key]) for key in shares[:3]))
            for name, one in result["shifts"].items()
        ]
        print_table([("shift", "accuracy", "coverage", "when labelled"), *rows])


def evaluate(
    data: options.Data,
    model: options.Model = None,
    labels: options.Labels = None,
    label_column: options.LabelColumn = None,
    classes: options.Classes = None,
    rename: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="THEIRS=OURS", help="The model's name for a class."),
    ] = None,
    test_of: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Use only the images that this run kept for testing."),
    ] = None,
    shifts: Annotated[
        bool, typer.Option("--shifts", help="Also under eight changes of lamp, stain and camera.")
    ] = False,
    provider: options.Provider = None,
    um_per_px: options.UmPerPx = None,
    json: options.Json = False,
) -> None:
    """Measure a model on labelled images: accuracy, coverage, calibration and more."""
    from edgecancer import evaluation
    from edgecancer.classifier import Classifier
    from edgecancer.data import Source, load_dataset
    from edgecancer.runs import open_run

    if not all("=" in pair for pair in rename or ()):
        raise typer.BadParameter(
            "write it as THEIRS=OURS, such as benign=colon_n", param_hint="--map"
        )
    if test_of and (labels or classes):
        raise typer.BadParameter("the run has its own labels and classes", param_hint="--test-of")
    classifier, apart = Classifier(model, provider=provider), None
    if test_of:
        run = open_run(test_of)
        dataset, apart = run.dataset(data).only("test"), run.settings.kept_apart
    else:
        dataset = load_dataset(
            Source(data, labels, None, label_column, None, options.names(classes))
        )
    renames = dict(pair.split("=", 1) for pair in rename or ())
    result = {
        "kept_apart": apart,
        **evaluation.evaluate(classifier, dataset, renames, um_per_px, shifts),
    }
    (print_json if json else _print)(result)
