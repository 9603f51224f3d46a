from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import TerminalProgress, print_table, say, with_interval
from edgecancer_cli.training_options import with_training_options

if TYPE_CHECKING:
    from edgecancer.planning import Request


@with_training_options
def train(
    request: "Request",
    arch: Annotated[
        str | None, typer.Option(help="See `edgecancer models`. Default: rse-edge.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Default: a new folder under runs/.")
    ] = None,
    shares: options.Shares = "70,15,15",
    field_um: Annotated[
        float | None,
        typer.Option(
            callback=options.positive,
            help="The width of the model's field in µm. Default: a whole image.",
        ),
    ] = None,
    scale_note: Annotated[
        str | None, typer.Option(help="How the scale is known. Travels in the model.")
    ] = None,
    credit: Annotated[
        str | None, typer.Option(help="Who made the data. Travels in the model.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the run in --out.")
    ] = False,
) -> None:
    """Train a classifier into a run folder. Repeat the command to resume an interrupted run."""
    request = replace(
        request,
        out=out,
        architecture=arch,
        shares=options.numbers(shares),
        field_um=field_um,
        scale_note=scale_note,
        credit=credit,
        overwrite=overwrite,
    )
    say(f"Next: edgecancer convert {carry_out(request)} --int8")


def carry_out(request: "Request") -> Path:
    """Train, print the figures, and return the run folder."""
    from edgecancer.errors import require_extra
    from edgecancer.planning import plan

    require_extra("train", "Training")
    progress = TerminalProgress()
    run = plan(request, progress)
    try:
        from edgecancer.training.train import train as finish

        metrics = finish(run, progress)
    except KeyboardInterrupt:
        say(f"Stopped. Repeat the command to resume {run.folder} from its last whole epoch.")
        raise typer.Exit(130) from None
    print_run(run.folder, metrics)
    return run.folder


def print_run(folder: Path, metrics: dict[str, Any]) -> None:
    rows = [
        (side, f"{with_interval(metrics[side], 'accuracy')} of {metrics[side]['images']} images")
        for side in ("validation", "test")
        if metrics[side]
    ]
    variant = [("network", metrics["variant"])] if metrics["variant"] else []
    print_table([("run", folder), *variant, *rows, ("kept apart", metrics["kept_apart"])])
