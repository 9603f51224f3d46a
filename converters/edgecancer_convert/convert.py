"""Export, set thresholds, verify, write."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgecancer import architectures, runs
from edgecancer.classifier import Classifier, run_tile
from edgecancer.data import Dataset
from edgecancer.errors import EdgeCancerError
from edgecancer.evaluation import summarise
from edgecancer.files import write_bytes
from edgecancer.images import Pixels
from edgecancer.manifest import Manifest
from edgecancer.progress import SILENT, Progress
from edgecancer.quiet import quiet
from edgecancer.runs import Run
from edgecancer.runtimes import ModelFile, count
from edgecancer.training.augment import Views
from edgecancer.training.train import inference, label_indices, predict, stored
from edgecancer_convert import mobile, to_onnx, to_tflite
from edgecancer_convert.examples import write_examples
from edgecancer_convert.familiarity import balanced, fit_familiarity
from edgecancer_convert.graph import deployed_graph, scorer
from edgecancer_convert.thresholds import fit_thresholds
from edgecancer_convert.verification import loses_accuracy

WRITERS: dict[str, Any] = {"tflite": to_tflite, "onnx": to_onnx}
# Each kind of file: its precision, and the formats that it comes in.
KINDS = {
    "int8": ("int8", ("tflite", "onnx")),
    "fp16": ("fp16", ("tflite", "onnx")),
    "fp32": ("fp32", ("tflite", "onnx")),
    "jetson": ("jetson", ("onnx",)),
    "mobile": ("int8", ("tflite",)),
}
# Random views drawn for each image, and the fewest and most in all.
VIEWS_EACH = 16
FEWEST_VIEWS = 256
FAMILIARITY_VIEWS = 6000
THRESHOLD_VIEWS = 2000
CALIBRATION_VIEWS = 256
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
    float_ops: list[str]


class _Conversion:
    """All that the files of one run share."""

    def __init__(self, run: Run, dataset: Dataset, stack: ExitStack) -> None:
        self.run, settings = run, run.settings
        self.network = architectures.load(run.folder / runs.NETWORK)
        self.held = {name: dataset.only(name) for name in ("validation", "test")}
        self.stores = {
            name: stack.enter_context(stored(run, part)) for name, part in self.held.items()
        }
        self.truth = label_indices(self.held["validation"], settings)
        self.float_top = predict(inference(self.network), self.stores["validation"]).argmax(axis=1)
        self.views = Views(self.stores["validation"], settings.recipe.augmentation)
        rng = np.random.default_rng(settings.seed)
        training = dataset.only("train")
        # No more images are decoded than will be looked at.
        chosen = np.unique(balanced(label_indices(training, settings), FAMILIARITY_VIEWS, rng))
        training = replace(training, samples=tuple(training.samples[index] for index in chosen))
        labels = label_indices(training, settings)
        number = min(max(VIEWS_EACH * len(labels), FEWEST_VIEWS), FAMILIARITY_VIEWS)
        with stored(run, training) as store:
            views = Views(store, settings.recipe.augmentation)
            familiarity = fit_familiarity(self.network, views, labels, number, settings.seed)
            chosen = balanced(labels, min(4 * len(labels), CALIBRATION_VIEWS), rng)
            self.calibration = [views.draw(index, rng).copy() for index in chosen]
        # With both extremes seen, an int8 input is exactly the pixel minus 128.
        self.calibration[0][0, :2] = [[0], [255]]
        self.scorer = scorer(self.network, familiarity)
        self.graph = deployed_graph(self.scorer, settings.preprocessing.input_px)

    def _varied(self) -> Iterator[tuple[Pixels, int]]:
        rng = np.random.default_rng(self.run.settings.seed)
        for index in balanced(self.truth, min(VIEWS_EACH * len(self.truth), THRESHOLD_VIEWS), rng):
            yield self.views.draw(index, rng), self.truth[index]

    def manifest(self, file: ModelFile, precision: str) -> Manifest:
        """Thresholds from what the file itself computes, in its own runtime."""
        settings, runtime, store = (
            self.run.settings,
            file.open(provider="cpu"),
            self.stores["validation"],
        )
        plain = [
            (run_tile(runtime, tile), label)
            for index, label in enumerate(self.truth)
            for tile in settings.preprocessing.tiles(store[index])
        ]
        varied = [(run_tile(runtime, view), label) for view, label in self._varied()]
        thresholds = fit_thresholds(
            [scores for scores, _ in plain],
            [scores for scores, _ in varied],
            [label for _, label in plain + varied],
            [settings.classes.index(name) for name in settings.benign],
        )
        return Manifest(
            architecture=settings.architecture,
            precision=precision,
            classes=settings.classes,
            benign=settings.benign,
            preprocessing=settings.preprocessing,
            thresholds=thresholds,
            parameters=architectures.count_parameters(self.network),
            macs=count(runtime)[1],
            kept_apart=settings.kept_apart,
            recipe=asdict(settings.recipe)
            | {"seed": settings.seed, "fine_tuned": bool(settings.init)},
            scale_note=settings.scale_note,
            credit=settings.credit,
        )

    def measure(self, classifier: Classifier, side: str) -> tuple[dict[str, Any], Any]:
        """The file's figures on one side of the split, and its top class for each image."""
        store, truth = self.stores[side], [sample.label for sample in self.held[side].samples]
        answers = [classifier.answer(store[index]) for index in range(len(store))]
        summary = summarise(truth, answers, classifier.manifest)
        top = np.argmax([list((answer.probabilities or {}).values()) for answer in answers], axis=1)
        return {key: summary[key] for key in MEASURED}, top

    def write(self, kind: str, ending: str) -> Converted | str:
        """The file's figures or, if it is not good enough to write, why not."""
        path, writer, precision = (
            self.run.folder / f"model.{kind}.{ending}",
            WRITERS[ending],
            KINDS[kind][0],
        )
        with quiet():
            bare = writer.export(self.graph, precision, self.calibration)
        manifest = self.manifest(ModelFile(str(path), bare), precision)
        classifier = Classifier(
            ModelFile(str(path), writer.with_manifest(bare, manifest)), provider="cpu"
        )
        figures, top = self.measure(classifier, "validation")
        float_right = self.float_top == self.truth
        if loses_accuracy(float_right, top == self.truth):
            return f"{path.name} scores {figures['accuracy']:.1%} against {float_right.mean():.1%} in float"
        measured = {"validation": figures}
        if self.held["test"].samples:
            measured["test"] = self.measure(classifier, "test")[0]
        manifest = replace(manifest, measured=measured)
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
            float((top == self.float_top).mean()),
            figures["coverage"],
            [] if precision.startswith("fp") else writer.float_ops(bare),
        )


def convert(
    run: Run, dataset: Dataset, kinds: Sequence[str] = ("int8",), progress: Progress = SILENT
) -> Iterator[Converted]:
    """Write and yield each file of the given `KINDS`. Those that fail are named at the end."""
    failures = []
    with ExitStack() as stack:
        progress.note("Fitting the familiarity score on training images.")
        conversion = _Conversion(run, dataset, stack)
        for kind in kinds:
            for ending in KINDS[kind][1]:
                progress.note(f"Converting and checking model.{kind}.{ending}.")
                result = conversion.write(kind, ending)
                if isinstance(result, str):
                    failures.append(result)
                else:
                    yield result
    if failures:
        raise EdgeCancerError(
            f"Not written, for keeping under 99% of float accuracy: {'; '.join(failures)}. "
            "Try --fp16 or --fp32, or train for more epochs."
        )
