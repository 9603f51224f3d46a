from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
from edgecancer_cli.training_options import with_training_options

if TYPE_CHECKING:
    from edgecancer.planning import Request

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


@with_training_options
def crossval(
    request: "Request",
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
    json: options.Json = False,
) -> None:
    """Grouped, stratified k-fold cross-validation, with suspect labels. Repeat the command to resume."""
    from edgecancer.errors import require_extra
    from edgecancer.planning import parent_run
    from edgecancer.registry import DEFAULT, find_architecture

    require_extra("cluster" if cluster else "train", "Cross-validation")
    init = request.init
    names = arch or [parent_run(init).settings.architecture if init else DEFAULT]
    if init and init != "bundled":
        request = replace(request, init=str(Path(init).resolve()))
    rows = [find_architecture(name).name for name in names]

    from edgecancer_convert.folds import cross_validate

    result = cross_validate(request, rows, out, folds, not in_float, cluster, TerminalProgress())
    if json:
        print_json(result)
    else:
        _print(result, out)
