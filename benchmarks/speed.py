"""Times edgecancer beside its peers, interleaved in one run. Run nothing else meanwhile.

Usage: python -m benchmarks.speed DATA
"""

import compileall
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import peers
from benchmarks.places import COMMAND, PEERS, ROOT, save
from benchmarks.timers import ROUNDS, Contender, processes, race
from edgecancer import Classifier
from edgecancer.images import read_pixels
from edgecancer.manifest import BUNDLED
from edgecancer.runtimes import ModelFile, image_px

IMPORTS = "import numpy, PIL.Image, typer, ai_edge_litert.interpreter"


def model_alone(file: Path, paths: list[str]) -> Contender:
    runtime = ModelFile.read(file).open(provider="cpu")

    def work(pixels: Any) -> list[float]:
        runtime.set_input(pixels)
        runtime.invoke()
        return runtime.values("logits")

    return work, [read_pixels(path, image_px(runtime, file.name)[0]) for path in paths]


def folders(paths: list[str], scratch: Path, classifier: Classifier) -> dict[str, Any]:
    for count in (200, 2000):
        (scratch / str(count)).mkdir()
        for number, path in enumerate(islice(cycle(paths), count)):
            shutil.copy(path, scratch / f"{count}/{number:04}.jpg")
    figures, outputs = processes(
        {
            f"{count} files, {threads} threads": [
                COMMAND,
                "classify",
                scratch / str(count),
                "--format",
                "jsonl",
                "--threads",
                threads,
            ]
            for count, threads in ((2000, 1), (2000, 2), (200, 2))
        },
        rounds=7,
    )
    known = [classifier.classify(path).probabilities for path in paths]
    for name, output in outputs.items():
        answers = [json.loads(line)["probabilities"] for line in output.splitlines()]
        assert answers == list(islice(cycle(known), int(name.split()[0]))), (
            f"{name} gave other answers"
        )
    return figures


def other_inputs(paths: list[str], scratch: Path, classifier: Classifier) -> dict[str, float]:
    images = [Image.open(path).convert("RGB") for path in paths[::10]]
    # Tiled, not enlarged, so that they have a camera's amount of detail to decode.
    large = [Image.fromarray(np.tile(image, (4, 6, 1))[:3000, :4000]) for image in images[:3]]

    def saved(pictures: list[Any], name: str, **options: Any) -> list[Path]:
        files = [scratch / f"{number}-{name}" for number in range(len(pictures))]
        for picture, file in zip(pictures, files, strict=True):
            picture.save(file, **options)
        return files

    inputs = {
        "224 px JPEG": saved(
            [image.resize((224, 224)) for image in images], "small.jpg", quality=90
        ),
        "768 px PNG": saved(images, "a.png"),
        "768 px TIFF": saved(images, "a.tif"),
        "768 px TIFF, LZW": saved(images, "lzw.tif", compression="tiff_lzw"),
        "12-megapixel JPEG": saved(large, "camera.jpg", quality=92),
        "192 px array": [read_pixels(image, 192) for image in images],
        "768 px array": [np.asarray(image) for image in images],
        "1280 x 720 array": [np.asarray(image.crop((0, 0, 1280, 720))) for image in large],
        "768 px Pillow image": images,
    }
    return race({name: (classifier.classify, items) for name, items in inputs.items()})


def main(data: Path) -> None:
    paths = [str(path) for path in sorted((data / "lc25000_768").glob("*/*"))]
    # As pip does for an installed package.
    for package in ("edgecancer", "apps"):
        compileall.compile_dir(ROOT / package, quiet=1)
    ours = Classifier()
    answers = [(ours.classify(path).label, Path(path).parent.name) for path in paths]
    right = sum(label == true for label, true in answers)
    labelled = sum(label is not None for label, _ in answers)
    assert right >= 0.97 * labelled > 0.75 * len(paths), (
        "the timed model does not classify these images"
    )
    whole: dict[str, Callable[[str], Any]] = {
        "edgecancer": ours.classify,
        "edgecancer, ONNX": Classifier(BUNDLED / "model.int8.onnx", provider="cpu").classify,
        "expert fp32": peers.expert("fp32"),
        "expert int8": peers.expert("int8"),
        "ultralytics": peers.ultralytics(),
        **{f"decode {name}": decode for name, decode in peers.DECODERS.items()},
    }
    files = [*BUNDLED.glob("model.int8.*"), *PEERS.glob("model.fp32.*"), *PEERS.glob("mobilenet.*")]
    result: dict[str, Any] = {
        "versions": {
            name: version(name)
            for name in ("ai-edge-litert", "onnxruntime", "pillow", "ultralytics")
        },
        "images": len(paths),
        "labelled_right": right,
        "queries": ROUNDS * len(paths),
        "file_to_answer_ms": race({name: (work, paths) for name, work in whole.items()}),
        "model_ms": race({file.name: model_alone(file, paths) for file in sorted(files)}),
    }
    with tempfile.TemporaryDirectory() as scratch:
        result["other_inputs_ms"] = other_inputs(paths, Path(scratch), ours)
        result["folders"] = folders(paths, Path(scratch), ours)
    commands = {
        "classify": [COMMAND, "classify", paths[0], "--format", "jsonl"],
        "imports": [sys.executable, "-c", IMPORTS],
    }
    result["one_file"], outputs = processes(commands, rounds=25)
    assert json.loads(outputs["classify"])["label"] == answers[0][0]
    save("speed", result)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
