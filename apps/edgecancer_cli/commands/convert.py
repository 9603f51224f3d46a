from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import TerminalProgress, percent, plain, print_table, say


class Target(str, Enum):
    jetson = "jetson"
    mobile = "mobile"


def convert(
    run: Annotated[
        Path | None, typer.Argument(help="A run folder. Default: the newest under runs/.")
    ] = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="Full-integer TFLite and QDQ ONNX. The default.")
    ] = False,
    fp16: Annotated[bool, typer.Option("--fp16", help="Half-precision TFLite and ONNX.")] = False,
    fp32: Annotated[bool, typer.Option("--fp32", help="Float TFLite and ONNX.")] = False,
    target: Annotated[
        list[Target] | None,
        typer.Option(help="int8 ONNX for TensorRT, or int8 TFLite for phone apps."),
    ] = None,
    data: options.MovedData = None,
) -> None:
    """Turn a run into model files, and check each in its own runtime on the validation images."""
    from edgecancer import runs
    from edgecancer.errors import require_extra

    require_extra("train", "Converting")
    if run is None:
        run = runs.newest_run()
        say(f"Converting the newest run, {run}.")
    opened = runs.open_finished_run(run)
    dataset = opened.dataset(data)
    kinds = [kind for kind, asked in (("int8", int8), ("fp16", fp16), ("fp32", fp32)) if asked]
    kinds += [one.value for one in target or ()]

    from edgecancer_convert.convert import convert as write_files

    rows = [("file", "size", "accuracy", "Keras", "agreement", "labelled", "left in float")]
    try:
        for file in write_files(opened, dataset, kinds or ["int8"], TerminalProgress()):
            accuracy, keras, agreement, labelled = map(
                percent, (file.accuracy, file.float_accuracy, file.agreement, file.coverage)
            )
            size, floats = f"{file.size_bytes / 1000:.0f} kB", ", ".join(file.float_ops) or "-"
            floats = f"{file.float_part}: {floats}" if file.float_part else floats
            rows.append((str(file.path), size, accuracy, keras, agreement, labelled, floats))
    finally:
        if rows[1:]:
            images = len(dataset.only("validation").samples)
            settings = opened.settings
            about = f"{settings.title} on {images} validation images. Kept apart: {settings.kept_apart}."
            print(plain(about))
            print_table(rows)
