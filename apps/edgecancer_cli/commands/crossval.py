from pathlib import Path
from typing import Annotated, Any

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import (
    TerminalProgress,
    percent,
    plain,
    print_json,
    print_table,
    signed,
    with_interval,
)

LISTED_SUSPECTS = 10


def _print(result: dict[str, Any], out: Path) -> None:
    print(
        f"Out of fold, in {result['precision']}, with 95% intervals. Kept apart: {result['kept_apart']}."
    )
    rows = [("architecture", "accuracy", "mcc", "labelled", "less the first", "folds")]
    for name, one in result["architectures"].items():
        gap = one["less_first"] and one["less_first"]["accuracy"]
        rows.append(
            (
                f"{name} [{one['variant']}]" if one["variant"] else name,
                with_interval(one, "accuracy"),
                with_interval(one, "mcc"),
                percent(one.get("coverage")),
                signed(gap),
                " ".join(map(percent, one["fold_accuracies"])),
            )
        )
    print_table(rows)
    suspects = result["suspects"]
    print(
        plain(
            f"\n{len(suspects)} suspect labels, by the models' judgement. See {out / 'suspects.csv'}."
        )
    )
    print_table(
        (one["path"], one["label"], f"-> {one['suggested']}", percent(one["confidence"]))
        for one in suspects[:LISTED_SUSPECTS]
    )


def crossval(
    data: options.Data,
    arch: Annotated[
        list[str] | None,
        typer.Option(help="Repeat it to compare on the same folds. Default: rse-edge."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="How many folds.")] = 5,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the folds' runs go.")] = Path(
        "runs/crossval"
    ),
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the folds on this Ray cluster.")
    ] = None,
    in_float: Annotated[
        bool, typer.Option("--float", help="Measure the Keras networks, not their int8 files.")
    ] = False,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    input_px: options.InputPx = None,
    own_colours: options.OwnColours = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    classes: options.Classes = None,
    benign: options.Benign = None,
    random_split: options.RandomSplit = False,
    seed: options.Seed = 0,
    init: options.Init = None,
    backbones: options.Backbones = None,
    weights: options.Weights = None,
    whole: options.Whole = False,
    stain: options.Stain = None,
    head: options.Head = None,
    balance: options.Balance = None,
    repeats: options.Repeats = None,
    window: options.Window = "",
    um_per_px: options.UmPerPx = None,
    json: options.Json = False,
) -> None:
    """Grouped, stratified k-fold cross-validation, with suspect labels. Repeat the command to resume."""
    from edgecancer.data import Source
    from edgecancer.errors import require_extra
    from edgecancer.planning import Request, parent_run
    from edgecancer.registry import DEFAULT, find_architecture

    require_extra("cluster" if cluster else "train", "Cross-validation")
    names = arch or [parent_run(init).settings.architecture if init else DEFAULT]
    request = Request(
        Source(data, labels, groups, label_column, group_column, options.names(classes)),
        epochs=epochs,
        batch_size=batch_size,
        variant=options.variant(
            backbones, weights, whole, stain, head, balance, repeats, input_px, own_colours
        ),
        window_hu=options.numbers(window),
        seed=seed,
        random_split=random_split,
        benign=options.names(benign),
        init=init if init in (None, "bundled") else str(Path(str(init)).resolve()),
        um_per_px=um_per_px,
    )
    rows = [find_architecture(name).name for name in names]

    from edgecancer_convert.folds import cross_validate

    result = cross_validate(request, rows, out, folds, not in_float, cluster, TerminalProgress())
    if json:
        print_json(result)
    else:
        _print(result, out)
