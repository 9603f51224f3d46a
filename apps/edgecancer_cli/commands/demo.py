from pathlib import Path
from typing import Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.commands.bench import print_entries
from edgecancer_cli.commands.classify import classify
from edgecancer_cli.commands.convert import convert
from edgecancer_cli.commands.train import carry_out
from edgecancer_cli.terminal import say

SYNTHETIC = (
    "These tiles are synthetic: drawn by a program. Their figures say nothing about real tissue."
)
# What keeps the demo brief on data of any size.
IMAGES = 1200
EPOCHS = 20


def demo(
    data: Annotated[
        Path | None, typer.Argument(help="Labelled images. Default: synthetic tiles.")
    ] = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
) -> None:
    """Train briefly, convert to int8, classify and time: the whole path in one go."""
    from edgecancer import runs, synthetic
    from edgecancer.data import Source
    from edgecancer.errors import require_extra
    from edgecancer.planning import Request
    from edgecancer.timing import Job, measure_apart

    require_extra("train", "The demo")
    folder = data or runs.RUNS / "synthetic-tiles"
    if data is None:
        say(f"{SYNTHETIC} Writing them to {folder}.")
        synthetic.write_tiles(folder, each=80)
    say("1/4 Train")
    run = carry_out(
        Request(Source(folder, labels, groups, most=IMAGES), epochs=EPOCHS if data else EPOCHS // 2)
    )
    say("2/4 Convert")
    convert(run)
    say("3/4 Classify a test image of each class")
    test, model = runs.open_run(run).dataset().only("test"), run / "model.int8.tflite"
    classify(list({one.label: str(folder / one.path) for one in test.samples}.values()), model)
    say("4/4 Time")
    models = [model, model.with_suffix(".onnx")]
    print_entries(
        [measure_apart(Job(file, test.paths, test, data is None, seconds=2)) for file in models]
    )
    print(
        SYNTHETIC
        if data is None
        else f"This was a brief run. For a full one: edgecancer train {data}"
    )
