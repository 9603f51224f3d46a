"""The options that `train` and `crossval` share, and the request that they make."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgecancer_cli import options

if TYPE_CHECKING:
    from edgecancer.planning import Request

Epochs = Annotated[int | None, typer.Option(min=0, help="Default: the architecture's own.")]
BatchSize = Annotated[int | None, typer.Option(min=1, help="Default: the architecture's own.")]
InputPx = Annotated[
    int | None, typer.Option(help="The network's input size. Default: the architecture's own.")
]
OwnColours = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        help="Training views whose colours are not varied. Default: 0.5. For other laboratories: 0.",
    ),
]
Benign = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="The classes that are not cancer. Default: by name."),
]
Init = Annotated[
    str | None, typer.Option(metavar="bundled|RUN", help="Fine-tune from these weights.")
]
Backbones = Annotated[
    str | None,
    typer.Option("--backbone", metavar="A,B", help="Other ImageNet networks than the row's own."),
]
Weights = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE|NAME", help="For each backbone, a .safetensors file or a hub name."),
]
Whole = Annotated[bool, typer.Option("--whole", help="Train the backbone too. This wants a GPU.")]
Stain = Annotated[
    str | None,
    typer.Option(metavar="macenko|none", help="Stain normalisation. Default: the row's."),
]
Head = Annotated[
    str | None,
    typer.Option(
        metavar="KIND", help="dense, svm, knn, tree, hopfield or, for a fusion row, 20-layers."
    ),
]
Balance = Annotated[
    str | None,
    typer.Option(
        metavar="weights|down|repeat",
        help="Even out classes in the loss (the default), by down-sampling or by repetition.",
    ),
]
Repeats = Annotated[
    list[str] | None,
    typer.Option("--repeat", metavar="CLASS=N", help="Show a class's images N times an epoch."),
]


def _request(
    data: options.Data,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    input_px: InputPx = None,
    own_colours: OwnColours = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    classes: options.Classes = None,
    benign: Benign = None,
    random_split: options.RandomSplit = False,
    seed: options.Seed = 0,
    init: Init = None,
    backbones: Backbones = None,
    weights: Weights = None,
    whole: Whole = False,
    stain: Stain = None,
    head: Head = None,
    balance: Balance = None,
    repeats: Repeats = None,
    window: options.Window = "",
    um_per_px: options.UmPerPx = None,
) -> "Request":
    from edgecancer.data import Source
    from edgecancer.planning import Request
    from edgecancer.variants import Variant

    times = options.pairs(repeats, "--repeat", "MUS=3")
    if not all(n.isdecimal() and 0 < int(n) <= 1000 for n in times.values()):
        raise typer.BadParameter("N must be from 1 to 1000", param_hint="--repeat")
    return Request(
        Source(data, labels, groups, label_column, group_column, options.names(classes)),
        epochs=epochs,
        batch_size=batch_size,
        variant=Variant(
            backbones=options.names(backbones),
            weights=tuple(weights or ()),
            whole=whole,
            stain=stain,
            head=head,
            balance=balance,
            repeats=tuple((name, int(n)) for name, n in times.items()),
            input_px=input_px,
            own_colours=own_colours,
        ),
        window_hu=options.numbers(window),
        seed=seed,
        random_split=random_split,
        benign=options.names(benign),
        init=init,
        um_per_px=um_per_px,
    )


def with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options, which reach it as its first argument, a `Request`."""
    data, *shared = signature(_request).parameters.values()
    _, *own = signature(command).parameters.values()

    @wraps(command)
    def call(**given: Any) -> None:
        command(_request(**{one.name: given.pop(one.name) for one in (data, *shared)}), **given)

    # Typer has no option groups, and reads a command's options from these two.
    every = [data, *own, *shared]
    call.__signature__ = Signature(every)  # type: ignore[attr-defined]
    call.__annotations__ = {one.name: one.annotation for one in every}
    return call
