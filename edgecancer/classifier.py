"""From an image to an answer."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from edgecancer.decisions import Scores, Status, decide
from edgecancer.errors import EdgeCancerError, ImageError, UsageError, require_extra, some
from edgecancer.images import Pixels, Source
from edgecancer.manifest import Manifest
from edgecancer.preprocessing import Preprocessing
from edgecancer.runtimes import ModelFile, Runtime

T = TypeVar("T")
U = TypeVar("U")
CLASS_MAP = "class_map"
FLAT_LEVELS = 2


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

    @property
    def top_class(self) -> str | None:
        """The likeliest class, withheld or not. None for an image that did not decode."""
        shares = self.probabilities or {}
        return max(shares, key=shares.__getitem__, default=None)


def run_tile(runtime: Runtime, preprocessing: Preprocessing, tile: Pixels) -> Scores:
    for feed in preprocessing.feeds:
        runtime.set_input(feed.make(tile), feed.name)
    runtime.invoke()
    return Scores(runtime.values("logits"), runtime.values("distances"), runtime.values("faults"))


def _is_flat(tile: Pixels) -> bool:
    # A few pixels settle it for nearly every tile.
    few = tile[::48, ::48, 1].tobytes()
    return max(few) - min(few) <= FLAT_LEVELS and bool(np.ptp(tile[..., 1]) <= FLAT_LEVELS)


def prediction(
    scores: Sequence[Scores],
    manifest: Manifest,
    barred: Collection[int] = (),
    path: str | None = None,
    digest: str = "",
) -> Prediction:
    status, top, probabilities, reason = decide(scores, manifest, barred)
    label = manifest.classes[top] if status == "ok" else None
    shares = dict(zip(manifest.classes, probabilities, strict=True))
    return Prediction(path, status, label, probabilities[top], shares, reason, digest)


class Classifier:
    """A model file, ready to answer. Threads may share one.

    `model` is a `.tflite` or `.onnx` file from `edgecancer convert`, or None for the bundled one.
    `provider` is "tensorrt", "cuda" or "cpu", or None for the best that loads.
    `organ`, such as "lung" or "colon", limits the labels to the classes that are named for it.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | ModelFile | None = None,
        threads: int = 1,
        provider: str | None = None,
        organ: str | None = None,
    ) -> None:
        self.file = model if isinstance(model, ModelFile) else ModelFile.read(model)
        manifest = self.file.manifest()
        if manifest is None:
            raise EdgeCancerError(
                f"{self.file.name} has no edgecancer manifest: it is truncated, or another tool made it. "
                "Use a file from `edgecancer convert`. `edgecancer bench` can time a stock model."
            )
        self.runtime = self.file.open(threads, provider)
        if not set(Scores._fields) <= set(self.runtime.outputs):
            raise EdgeCancerError(
                f"{self.file.name} is for phones. Use the run's model.int8.tflite."
            )
        if manifest.extra:
            require_extra(manifest.extra, f"Running {self.file.name}")
        self.organ = organ
        self._barred = {
            k
            for k, name in enumerate(manifest.classes)
            if organ and organ.lower() not in name.lower()
        }
        if len(manifest.classes) - len(self._barred) < 2:
            raise UsageError(
                f"The model has no two classes that are named for '{organ}': {some(manifest.classes, 12)}."
            )
        self.manifest, self.threads, self.digest = manifest, threads, self.file.digest()
        self._lock = threading.Lock()

    def classify(self, image: Source, um_per_px: float | None = None) -> Prediction:
        """Classify a path, a Pillow image or a (height, width, 3) uint8 RGB array.

        An image that cannot be read gives the status "error". With `um_per_px`, an image larger
        than the model's field is tiled.
        """
        self.manifest.preprocessing.check_scale(um_per_px)
        path = os.fspath(image) if isinstance(image, str | os.PathLike) else None
        try:
            pixels = self.manifest.preprocessing.read(image, um_per_px)
        except ImageError as error:
            return Prediction(path, "error", None, None, None, str(error), self.digest)
        return self.answer(pixels, path)

    def score(self, pixels: Pixels, class_maps: list[Any] | None = None) -> list[Scores]:
        """The graph's scores for each tile. Each one's class map is added to a list, if one is given."""
        preprocessing, scores = self.manifest.preprocessing, []
        with self._lock:
            for tile in preprocessing.tiles(pixels):
                scores.append(run_tile(self.runtime, preprocessing, tile))
                if _is_flat(tile):
                    # Blank, whatever a poorly trained network makes of it.
                    faults = scores[-1].faults
                    faults[0] = max(faults[0], self.manifest.thresholds.faults[0] + 1)
                if class_maps is not None and CLASS_MAP in self.runtime.outputs:
                    class_maps.append(self.runtime.array(CLASS_MAP)[0])
        return scores

    def conclude(self, scores: Sequence[Scores], path: str | None = None) -> Prediction:
        return prediction(scores, self.manifest, self._barred, path, self.digest)

    def answer(self, pixels: Pixels, path: str | None = None) -> Prediction:
        """Classify pixels that the manifest's preprocessing has read."""
        return self.conclude(self.score(pixels), path)

    def classify_all(
        self, images: Iterable[Source], um_per_px: float | None = None
    ) -> Iterator[Prediction]:
        """Classify many images, in order. With several threads, each takes images of its own."""
        self.manifest.preprocessing.check_scale(um_per_px)
        return self.each(lambda own, image: own.classify(image, um_per_px), images)

    def each(
        self, work: Callable[["Classifier", T], U], items: Iterable[T], **options: int
    ) -> Iterator[U]:
        """Do some work on every item, in order, handing each thread a classifier of its own."""
        if self.threads == 1:
            return (work(self, item) for item in items)
        from edgecancer.parallel import in_order

        own = threading.local()

        def with_own(item: T) -> U:
            if not hasattr(own, "classifier"):
                # An accelerator is loaded once and shared: there the threads are for decoding.
                shared = self.runtime.provider in ("tensorrt", "cuda")
                own.classifier = self if shared else Classifier(self.file, 1, "cpu", self.organ)
            return work(own.classifier, item)

        return in_order(with_own, items, self.threads, **options)
