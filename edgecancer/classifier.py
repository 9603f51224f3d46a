"""From an image to an answer."""

import math
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edgecancer.decisions import Scores, Status, decide
from edgecancer.errors import EdgeCancerError, ImageError, UsageError
from edgecancer.images import Pixels, Source
from edgecancer.runtimes import ModelFile, Runtime


@dataclass(frozen=True)
class Prediction:
    """The fields of a `classify --format jsonl` record."""

    path: str | None
    status: Status
    label: str | None
    confidence: float | None
    probabilities: dict[str, float] | None
    reason: str | None
    model: str


def run_tile(runtime: Runtime, tile: Pixels) -> Scores:
    runtime.set_input(tile)
    runtime.invoke()
    return Scores(runtime.values("logits"), runtime.values("distances"), runtime.values("faults"))


class Classifier:
    """A model file, ready to answer. Threads may share one.

    `model` is a `.tflite` or `.onnx` file from `edgecancer convert`, or None for the bundled one.
    `provider` is "tensorrt", "cuda" or "cpu", or None for the best that loads.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | ModelFile | None = None,
        threads: int = 1,
        provider: str | None = None,
    ) -> None:
        self.file = model if isinstance(model, ModelFile) else ModelFile.read(model)
        manifest = self.file.manifest()
        self.runtime = self.file.open(threads, provider)
        if manifest is None:
            raise EdgeCancerError(
                f"{self.file.name} has no edgecancer manifest, so its classes and preprocessing are "
                "unknown. Use a file from `edgecancer convert`. `edgecancer bench` can still time it."
            )
        if not set(Scores._fields) <= set(self.runtime.outputs):
            raise EdgeCancerError(
                f"{self.file.name} is for phones. Use the run's model.int8.tflite."
            )
        self.manifest, self.threads, self.digest = manifest, threads, self.file.digest()
        self._lock = threading.Lock()

    def check_scale(self, um_per_px: float | None) -> None:
        if um_per_px is None:
            return
        if not 0 < um_per_px < math.inf:
            raise UsageError(f"--um-per-px must be above 0, not {um_per_px}.")
        if self.manifest.preprocessing.field_um is None:
            raise UsageError(
                f"{self.file.name} does not know its own scale, so --um-per-px cannot be matched "
                "to it. Leave the option out, or train with it."
            )

    def classify(self, image: Source, um_per_px: float | None = None) -> Prediction:
        """Classify a path, a Pillow image or a (height, width, 3) uint8 RGB array.

        An image that cannot be read gives the status "error". With `um_per_px`, an image larger
        than the model's field is tiled.
        """
        self.check_scale(um_per_px)
        path = os.fspath(image) if isinstance(image, str | os.PathLike) else None
        try:
            pixels = self.manifest.preprocessing.read(image, um_per_px)
        except ImageError as error:
            return Prediction(path, "error", None, None, None, str(error), self.digest)
        return self.answer(pixels, path)

    def answer(self, pixels: Pixels, path: str | None = None) -> Prediction:
        """Classify pixels that the manifest's preprocessing has read."""
        with self._lock:
            scores = [
                run_tile(self.runtime, tile) for tile in self.manifest.preprocessing.tiles(pixels)
            ]
        status, top, probabilities, reason = decide(scores, self.manifest)
        classes = self.manifest.classes
        return Prediction(
            path,
            status,
            classes[top] if status == "ok" else None,
            probabilities[top],
            dict(zip(classes, probabilities, strict=True)),
            reason,
            self.digest,
        )

    def classify_all(
        self, images: Iterable[Source], um_per_px: float | None = None
    ) -> Iterator[Prediction]:
        """Classify many images, in order. With several threads, each takes images of its own."""
        self.check_scale(um_per_px)
        if self.threads == 1:
            return (self.classify(image, um_per_px) for image in images)
        from edgecancer.parallel import in_order

        own = threading.local()

        def work(image: Source) -> Prediction:
            if not hasattr(own, "classifier"):
                # An accelerator is loaded once and shared: there the threads are for decoding.
                shared = self.runtime.provider in ("tensorrt", "cuda")
                own.classifier = self if shared else Classifier(self.file, 1, "cpu")
            prediction: Prediction = own.classifier.classify(image, um_per_px)
            return prediction

        return in_order(work, images, self.threads)
