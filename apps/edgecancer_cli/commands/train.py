from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import TerminalProgress, print_table, say, with_interval

if TYPE_CHECKING:
    from edgecancer.planning import Request


def train(
    data: options.Data,
    arch: Annotated[
        str | None, typer.Option(help="See `edgecancer models`. Default: rse-edge.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Default: a new folder under runs/.")
    ] = None,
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
    shares: options.Shares = "70,15,15",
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
    from edgecancer.data import Source
    from edgecancer.planning import Request

    request = Request(
        Source(data, labels, groups, label_column, group_column, options.names(classes)),
        out=out,
        architecture=arch,
        epochs=epochs,
        batch_size=batch_size,
        variant=options.variant(
            backbones, weights, whole, stain, head, balance, repeats, input_px, own_colours
        ),
        window_hu=options.numbers(window),
        seed=seed,
        shares=options.numbers(shares),
        random_split=random_split,
        benign=options.names(benign),
        init=init,
        um_per_px=um_per_px,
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
