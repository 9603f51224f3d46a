"""Arguments and options that several commands share."""

import math
from pathlib import Path
from typing import Annotated

import typer


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be above 0")
    return value


def names(text: str | None) -> tuple[str, ...]:
    """The names in a comma-separated list."""
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


def numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, names(text)))
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a list of numbers, such as 70,15,15") from None


def pairs(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    if not all("=" in text for text in texts or ()):
        raise typer.BadParameter(f"write it as in {example}", param_hint=option)
    return dict(text.rsplit("=", 1) for text in texts or ())


Data = Annotated[
    Path, typer.Argument(help="A folder a class, at any depth, or one folder with --labels.")
]
Labels = Annotated[Path | None, typer.Option(metavar="CSV", help="A table of file and label.")]
Groups = Annotated[
    Path | None,
    typer.Option(
        metavar="CSV", help="A table of file and group, such as patient. A group is never parted."
    ),
]
LabelColumn = Annotated[
    str | None, typer.Option(help="The heading of the labels, if it is not plain.")
]
GroupColumn = Annotated[
    str | None, typer.Option(help="The heading of the groups, if it is not plain.")
]
Classes = Annotated[str | None, typer.Option(metavar="A,B", help="Use only these classes.")]
Shares = Annotated[str, typer.Option(help="The train, validation and test shares.")]
RandomSplit = Annotated[
    bool,
    typer.Option(
        "--random-split", help="Split image by image. Siblings then leak, and inflate every figure."
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="Decides the split and the training.")
]
Model = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A .tflite or .onnx file. Default: the bundled model."),
]
Threads = Annotated[int, typer.Option(min=1, max=256, help="CPU threads to use.")]
AllThreads = Annotated[
    int | None, typer.Option("--threads", min=1, max=256, help="Default: a thread a core, up to 8.")
]
MovedData = Annotated[
    Path | None, typer.Option("--data", help="Where the run's images are now, if they have moved.")
]
Window = Annotated[
    str,
    typer.Option(metavar="CENTRE,WIDTH", help="For DICOM, in HU. Default: -600,1500, for lungs."),
]
Provider = Annotated[
    str | None,
    typer.Option(
        metavar="tensorrt|cuda|cpu",
        help="Where an ONNX model must run. Default: the best that loads.",
    ),
]
UmPerPx = Annotated[
    float | None,
    typer.Option(
        callback=positive, help="The images' scale in µm per pixel. Large images are then tiled."
    ),
]
Organ = Annotated[
    str | None, typer.Option(metavar="lung|colon", help="Give only this organ's labels.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
