"""Export, set thresholds, verify, write."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgecancer import architectures, fingerprints, runs
from edgecancer.classifier import prediction, run_tile
from edgecancer.data import Dataset
from edgecancer.decisions import Scores
from edgecancer.errors import EdgeCancerError, some
from edgecancer.evaluation import summarise
from edgecancer.files import write_bytes
from edgecancer.images import Pixels
from edgecancer.manifest import Manifest, Thresholds
from edgecancer.metrics import softmax
from edgecancer.preprocessing import PLAIN
from edgecancer.progress import SILENT, Progress
from edgecancer.quiet import quietly
from edgecancer.registry import FITTED_HEADS
from edgecancer.runs import Run
from edgecancer.runtimes import ModelFile, Runtime, count
from edgecancer.training.examples import batched, inference, predict, stack
from edgecancer.training.train import label_indices, stored
from edgecancer_convert import mobile, to_onnx, to_tflite
from edgecancer_convert.examples import write_examples
from edgecancer_convert.familiarity import balanced, fit_familiarity
from edgecancer_convert.graph import deployed_graph, scorer
from edgecancer_convert.thresholds import fit_thresholds
from edgecancer_convert.verification import drifts, loses_accuracy

WRITERS: dict[str, Any] = {"tflite": to_tflite, "onnx": to_onnx}
# Each kind of file: its precision, and the formats that it comes in.
KINDS = {
    "int8": ("int8", ("tflite", "onnx")),
    "fp16": ("fp16", ("tflite", "onnx")),
    "fp32": ("fp32", ("tflite", "onnx")),
    "jetson": ("jetson", ("onnx",)),
    "mobile": ("int8", ("tflite",)),
}
# For each use of random views: the fewest and the most that are drawn. Between those, a network gets
# `VIEWS_EACH` an image, or as many as it can run in `VIEW_MACS` times the most.
FAMILIARITY_VIEWS = (192, 6000)
THRESHOLD_VIEWS = (64, 2000)
CALIBRATION_VIEWS = (24, 256)
VIEWS_EACH = 16
VIEW_MACS = 200e6
# A smaller validation set cannot show that int8 fails, so views make up this number of trials.
FEWEST_TRIALS = 256
MEASURED = ("images", "accuracy", "coverage", "accuracy_when_labelled", "cancers_called_benign")


@dataclass(frozen=True)
class Converted:
    """A written file, and how it did on the validation images."""

    path: Path
    size_bytes: int
    accuracy: float
    float_accuracy: float
    agreement: float
    coverage: float
    float_part: str | None
    float_ops: list[str]


class _Conversion:
    """All that the files of one run share."""

    def __init__(self, run: Run, dataset: Dataset, files: ExitStack) -> None:
        self.run, settings = run, run.settings
        self.network = architectures.load(run.folder / runs.NETWORK)
        self.macs = architectures.count_macs(self.network)
        self.held = {name: dataset.only(name) for name in ("validation", "test")}
        self.images = {
            name: files.enter_context(stored(run, part)) for name, part in self.held.items()
        }
        self.trained_on = fingerprints.pack(dataset.only("train").paths)
        rng = np.random.default_rng(settings.seed)
        self._prepare_graph(dataset.only("train"), rng)
        self._prepare_trials(rng)

    def _number(self, limits: tuple[int, int], images: int) -> int:
        fewest, most = limits
        return max(min(VIEWS_EACH * images, round(most * min(VIEW_MACS / self.macs, 1))), fewest)

    def _prepare_graph(self, training: Dataset, rng: np.random.Generator) -> None:
        settings, images = self.run.settings, len(training.samples)
        number = self._number(FAMILIARITY_VIEWS, images)
        # No more images are decoded than will be looked at.
        chosen = np.unique(balanced(label_indices(training, settings), number, rng))
        training = replace(training, samples=tuple(training.samples[index] for index in chosen))
        labels = label_indices(training, settings)
        with stored(self.run, training) as seen:
            familiarity = fit_familiarity(self.network, seen.views, labels, number, settings.seed)
            chosen = balanced(labels, self._number(CALIBRATION_VIEWS, images // 4), rng)
            self.calibration = [tuple(map(np.copy, seen.draw(index, rng))) for index in chosen]
        for part in self.calibration[0]:
            if part.ndim == 3:
                # With both extremes seen, an int8 input is exactly the pixel minus 128.
                part[0, :2] = [[0], [255]]
        self.scorer = scorer(self.network, familiarity)
        self.graph = deployed_graph(self.scorer, settings.preprocessing)

    def _prepare_trials(self, rng: np.random.Generator) -> None:
        """Draw the varied validation views, and find what the Keras model makes of the images."""
        validation, infer = self.images["validation"], inference(self.network)
        self.truth = label_indices(self.held["validation"], self.run.settings)
        chosen = balanced(self.truth, self._number(THRESHOLD_VIEWS, len(self.truth)), rng)
        self.varied = [(validation.views.draw(index, rng), self.truth[index]) for index in chosen]
        self.further = self.varied[: max(FEWEST_TRIALS - len(self.truth), 0)]
        batches = batched(validation.preprocessing.inputs(view) for view, _ in self.further)
        self.float_shares = np.vstack(
            [predict(infer, validation), *(softmax(infer(stack(batch))) for batch in batches)]
        )

    def _scores(self, runtime: Runtime, side: str) -> list[list[Scores]]:
        images = self.images[side]
        return [
            [run_tile(runtime, images.preprocessing, tile) for tile in images.tiles(index)]
            for index in range(len(images))
        ]

    def _manifest(self, thresholds: Thresholds, precision: str, macs: int) -> Manifest:
        settings = self.run.settings
        return Manifest(
            architecture=settings.architecture,
            precision=precision,
            classes=settings.classes,
            benign=settings.benign,
            preprocessing=settings.preprocessing,
            thresholds=thresholds,
            parameters=architectures.count_parameters(self.network),
            macs=macs,
            kept_apart=settings.kept_apart,
            recipe=asdict(settings.recipe)
            | {"seed": settings.seed, "fine_tuned": bool(settings.init)},
            scale_note=settings.scale_note,
            credit=settings.credit,
            variant=settings.variant,
            extra=settings.preprocessing.extra,
            trained_on=self.trained_on,
        )

    def _varied_scores(self, runtime: Runtime, views: list[tuple[Pixels, int]]) -> list[Scores]:
        return [run_tile(runtime, self.run.settings.preprocessing, view) for view, _ in views]

    def _thresholds(self, plain: list[list[Scores]], varied: list[Scores]) -> Thresholds:
        """From what a file itself computes, in its own runtime."""
        settings = self.run.settings
        labels = [label for tiles, label in zip(plain, self.truth, strict=True) for _ in tiles]
        return fit_thresholds(
            [scores for tiles in plain for scores in tiles],
            varied,
            labels + [label for _, label in self.varied],
            [settings.classes.index(name) for name in settings.benign],
        )

    def _figures(self, side: str, scores: list[list[Scores]], manifest: Manifest) -> dict[str, Any]:
        truth = [sample.label for sample in self.held[side].samples]
        summary = summarise(truth, [prediction(tiles, manifest) for tiles in scores], manifest)
        return {key: summary[key] for key in MEASURED}

    def write(self, kind: str, ending: str, progress: Progress) -> Converted | str:
        """The file's figures or, if it is not good enough to write, why not."""
        path, writer = self.run.folder / f"model.{kind}.{ending}", WRITERS[ending]
        settings, precision, images = self.run.settings, KINDS[kind][0], len(self.truth)
        truth = np.array(self.truth + [label for _, label in self.further])
        float_top = self.float_shares.argmax(axis=1)
        # Comparisons, ranks and logarithms have no int8 form, and a descriptor has no one scale.
        float_head = (
            settings.design.head in FITTED_HEADS
            or bool(settings.members)
            or any(feed.descriptor for feed in settings.preprocessing.feeds)
        )
        files = writer.exports(self.graph, precision, self.calibration, float_head=float_head)
        for float_part, bare in quietly(files):
            if float_part:
                progress.note(f"Keeping {float_part} in float.")
            runtime = ModelFile(str(path), bare).open(provider="cpu")
            plain, varied = (
                self._scores(runtime, "validation"),
                self._varied_scores(runtime, self.further),
            )
            trials = plain + [[scores] for scores in varied]
            shares = np.array([softmax([s.logits for s in tiles]).mean(axis=0) for tiles in trials])
            top = shares.argmax(axis=1)
            if not (
                loses_accuracy(float_top == truth, top == truth)
                or drifts(self.float_shares, shares)
            ):
                break
        float_right, right = (found[:images] == self.truth for found in (float_top, top))
        if loses_accuracy(float_right, right):
            return (
                f"{path.name} scores {right.mean():.1%} against {float_right.mean():.1%} in float"
            )
        varied += self._varied_scores(runtime, self.varied[len(varied) :])
        manifest = self._manifest(self._thresholds(plain, varied), precision, count(runtime)[1])
        figures = self._figures("validation", plain, manifest)
        measured = {"validation": figures}
        if self.held["test"].samples:
            measured["test"] = self._figures("test", self._scores(runtime, "test"), manifest)
        manifest = replace(manifest, measured=measured, float_part=float_part)
        if kind == "mobile":
            content = mobile.package(bare, manifest)
            write_examples(self.run.folder / runs.EXAMPLES, content, manifest, self.scorer)
        else:
            content = writer.with_manifest(bare, manifest)
        write_bytes(path, content)
        return Converted(
            path,
            len(content),
            figures["accuracy"],
            float(float_right.mean()),
            float((top == float_top)[:images].mean()),
            figures["coverage"],
            float_part,
            [] if precision.startswith("fp") else writer.float_ops(bare),
        )


def convert(
    run: Run,
    dataset: Dataset,
    kinds: Sequence[str] = ("int8",),
    progress: Progress = SILENT,
    endings: Sequence[str] = tuple(WRITERS),
) -> Iterator[Converted]:
    """Write and yield each file of the given `KINDS`. Those that fail are named at the end."""
    failures, feeds = [], run.settings.preprocessing.feeds
    if "mobile" in kinds and feeds != PLAIN:
        raise EdgeCancerError(
            f"{run.folder} needs steps outside its graph ({some(feed.name for feed in feeds)}), which a "
            "phone would not have. For --target mobile, train one that takes a plain image."
        )
    with ExitStack() as files:
        progress.note("Fitting the familiarity score on training images.")
        conversion = _Conversion(run, dataset, files)
        for kind in kinds:
            for ending in (one for one in KINDS[kind][1] if one in endings):
                progress.note(f"Converting and checking model.{kind}.{ending}.")
                result = conversion.write(kind, ending, progress)
                if isinstance(result, str):
                    failures.append(result)
                else:
                    yield result
    if failures:
        raise EdgeCancerError(
            f"Not written, for keeping under 99% of float accuracy: {'; '.join(failures)}. "
            "Try --fp16 or --fp32, or train for more epochs."
        )
