"""How well a model file does on labelled images, counting what it withholds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from edgecancer import fingerprints, shifts
from edgecancer.classifier import Classifier, Prediction
from edgecancer.data import Dataset, benign_classes
from edgecancer.errors import EdgeCancerError, some, unknown
from edgecancer.images import Source
from edgecancer.manifest import Manifest
from edgecancer.metrics import Outcome, describe, difference

BINARY = ("benign", "malignant")


def true_classes(
    dataset: Dataset,
    manifest: Manifest,
    renames: Mapping[str, str] | None = None,
    binary: bool = False,
) -> list[str]:
    """Each image's class, by the model's name for it or else as one of `BINARY`."""
    known = {name.casefold(): name for name in manifest.classes} | {n: n for n in manifest.classes}
    for old, new in (renames or {}).items():
        if old not in dataset.classes:
            raise unknown("class of the data", old, dataset.classes)
        if new not in manifest.classes + BINARY * binary:
            raise unknown("class of the model", new, manifest.classes + BINARY * binary)
        known[old] = new
    names = {name: known.get(name) or known.get(name.casefold(), "") for name in dataset.classes}
    if binary:
        names = {name: _side(ours, name, manifest) for name, ours in names.items()}
    strangers = [name for name in names if not names[name]]
    if strangers:
        raise EdgeCancerError(
            f"The model has no class {some(strangers)}. "
            f"Its classes are {some(BINARY if binary else manifest.classes, 12)}. "
            f"Match them with --map {strangers[0]}=CLASS, or choose some with --classes."
        )
    return [names[sample.label] for sample in dataset.samples]


def _side(ours: str, theirs: str, manifest: Manifest) -> str:
    """Which of `BINARY` a class is, or "" where its name does not say."""
    if ours:
        return BINARY[ours not in (*manifest.benign, BINARY[0])]
    if benign_classes([theirs]):
        return BINARY[0]
    return (
        BINARY[1]
        if any(word in theirs.lower() for word in ("malig", "cancer", "tum", "carcin"))
        else ""
    )


def collapsed(answer: Prediction, manifest: Manifest) -> Prediction:
    """The answer as benign or malignant. What was withheld stays withheld."""
    benign = sum((answer.probabilities or {})[name] for name in manifest.benign)
    return replace(
        answer,
        label=answer.label and BINARY[answer.label not in manifest.benign],
        confidence=max(benign, 1 - benign),
        probabilities=dict(zip(BINARY, (benign, 1 - benign), strict=True)),
    )


def outcome(truth: Sequence[str], answers: Sequence[Prediction], classes: Sequence[str]) -> Outcome:
    status = np.array([answer.status for answer in answers])
    right = np.array([true == answer.label for true, answer in zip(truth, answers, strict=True)])
    labelled, every = status == "ok", np.ones(len(truth), bool)
    return Outcome(
        np.array([classes.index(name) for name in truth]),
        np.array([list((answer.probabilities or {}).values()) for answer in answers]),
        {
            "coverage": (labelled, every),
            "accuracy_when_labelled": (right, labelled),
            "labelled_right": (right, every),
            "labelled_wrong": (labelled & ~right, every),
            "uncertain": (status == "uncertain", every),
            "unfamiliar": (status == "unfamiliar", every),
        },
    )


def summarise(
    truth: Sequence[str],
    answers: Sequence[Prediction],
    manifest: Manifest,
    groups: Sequence[str] | None = None,
) -> dict[str, Any]:
    """The metrics of `evaluate --json`, for images that all decoded."""
    benign = manifest.benign
    cancers = [one.label for true, one in zip(truth, answers, strict=True) if true not in benign]
    return {
        **describe(outcome(truth, answers, manifest.classes), manifest.classes, groups),
        "cancers": len(cancers) if benign else None,
        "cancers_called_benign": sum(label in benign for label in cancers) if benign else None,
    }


class Evaluation:
    """A model's answers on every image. An unreadable one is an error: leaving it out would bias them."""

    def __init__(
        self,
        classifier: Classifier,
        dataset: Dataset,
        renames: Mapping[str, str] | None = None,
        um_per_px: float | None = None,
        binary: bool = False,
    ) -> None:
        self.classifier, self.dataset = classifier, dataset
        self.um_per_px, self.binary, self.manifest = um_per_px, binary, classifier.manifest
        if not dataset.samples:
            raise EdgeCancerError("There are no images to measure on.")
        if binary and not self.manifest.benign:
            raise EdgeCancerError(
                "The model has no benign class. Name one when training: --benign."
            )
        self.truth = true_classes(dataset, self.manifest, renames, binary)
        if binary:
            self.manifest = replace(self.manifest, classes=BINARY, benign=BINARY[:1])
        self.answers = self._answers(dataset.paths, um_per_px)
        prints = list(map(fingerprints.fingerprint, dataset.paths))
        trained_on = fingerprints.unpack(self.manifest.trained_on)
        self.in_training = sum(one in trained_on for one in prints)
        # Without groups, at least the copies of a file go together.
        self.groups = [s.group or one.hex() for s, one in zip(dataset.samples, prints, strict=True)]

    def _answers(self, images: Iterable[Source], um_per_px: float | None) -> list[Prediction]:
        answers = list(self.classifier.classify_all(images, um_per_px))
        faults = [f"{one.path} ({one.reason})" for one in answers if one.status == "error"]
        if faults:
            raise EdgeCancerError(f"Cannot read {some(faults, 20)}. Mend or remove them.")
        own = self.classifier.manifest
        return [collapsed(answer, own) for answer in answers] if self.binary else answers

    @property
    def outcome(self) -> Outcome:
        return outcome(self.truth, self.answers, self.manifest.classes)

    def figures(self) -> dict[str, Any]:
        return {
            "model": self.classifier.digest,
            "architecture": self.manifest.architecture,
            "variant": self.manifest.variant,
            "in_training": self.in_training,
            "resampled": self.dataset.grouped_by or "images",
            **summarise(self.truth, self.answers, self.manifest, self.groups),
        }

    def shifted(self, most: int | None = None) -> dict[str, Any]:
        """The figures under each shift, on all images or on at most so many, evenly spread."""
        step = -(-len(self.truth) // (most or len(self.truth)))
        large = self.manifest.preprocessing.at(shifts.FIELD_PX)
        scale = large.field_um / large.field_px if self.um_per_px and large.field_um else None
        fields = (large.read(path, self.um_per_px) for path in self.dataset.paths[::step])
        views = (s(image) for image in map(Image.fromarray, fields) for s in shifts.SHIFTS.values())
        answers = self._answers(views, scale)
        return {
            name: summarise(self.truth[::step], answers[at :: len(shifts.SHIFTS)], self.manifest)
            for at, name in enumerate(shifts.SHIFTS)
        }

    def against(self, other: "Evaluation") -> dict[str, Any]:
        """This model's figures less another's on the same images."""
        if other.manifest.classes != self.manifest.classes:
            raise EdgeCancerError(
                "The two models have different classes. Compare them with --binary."
            )
        return {
            "model": other.classifier.digest,
            "in_training": other.in_training,
            "difference": difference(self.outcome, other.outcome, self.groups),
        }


def evaluate(
    classifier: Classifier,
    dataset: Dataset,
    renames: Mapping[str, str] | None = None,
    um_per_px: float | None = None,
) -> dict[str, Any]:
    return Evaluation(classifier, dataset, renames, um_per_px).figures()


def warnings(result: dict[str, Any]) -> list[str]:
    """What a reader of these figures must know."""
    found = [
        f"{one['in_training']} of these {result['images']} images were in the training split of model "
        f"{one['model']}, so its figures are too high. For its test images alone: --test-of RUN"
        for one in (result, result.get("against"))
        if one and one["in_training"]
    ]
    if result["resampled"] == "images":
        found.append(
            "The intervals take each image as independent, and are too narrow if some share a field "
            "or a patient. Give --groups, or --find-siblings."
        )
    return found
