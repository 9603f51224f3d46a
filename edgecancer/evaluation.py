"""How well a model file does on labelled images, counting what it withholds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from edgecancer import shifts
from edgecancer.classifier import Classifier, Prediction
from edgecancer.data import Dataset, read_all
from edgecancer.errors import EdgeCancerError, some, unknown
from edgecancer.manifest import Manifest
from edgecancer.metrics import ratio, score


def true_classes(
    dataset: Dataset, manifest: Manifest, renames: Mapping[str, str] | None = None
) -> list[str]:
    """Each image's class, by the model's name for it."""
    known = {name.casefold(): name for name in manifest.classes} | {n: n for n in manifest.classes}
    for old, new in (renames or {}).items():
        if old not in dataset.classes:
            raise unknown("class of the data", old, dataset.classes)
        if new not in manifest.classes:
            raise unknown("class of the model", new, manifest.classes)
        known[old] = new
    names = {name: known.get(name) or known.get(name.casefold(), "") for name in dataset.classes}
    strangers = [name for name in names if not names[name]]
    if strangers:
        raise EdgeCancerError(
            f"The model has no class {some(strangers)}. Its classes are {some(manifest.classes, 12)}. "
            f"Match them with --map {strangers[0]}=CLASS, or choose some with --classes."
        )
    return [names[sample.label] for sample in dataset.samples]


def summarise(
    truth: Sequence[str], answers: Sequence[Prediction], manifest: Manifest
) -> dict[str, Any]:
    """The metrics of `evaluate --json`, for images that all decoded."""
    classes, benign = manifest.classes, manifest.benign
    probabilities = np.array([list((answer.probabilities or {}).values()) for answer in answers])
    labelled = [(true, one.label) for true, one in zip(truth, answers, strict=True) if one.label]
    right = sum(true == label for true, label in labelled)
    missed = sum(true not in benign and label in benign for true, label in labelled)
    statuses = Counter(answer.status for answer in answers)
    return {
        **score([classes.index(name) for name in truth], probabilities, classes),
        "coverage": ratio(len(labelled), len(truth)),
        "accuracy_when_labelled": ratio(right, len(labelled)),
        "labelled_right": ratio(right, len(truth)),
        "labelled_wrong": ratio(len(labelled) - right, len(truth)),
        "uncertain": ratio(statuses["uncertain"], len(truth)),
        "unfamiliar": ratio(statuses["unfamiliar"], len(truth)),
        "cancers": sum(true not in benign for true in truth) if benign else None,
        "cancers_called_benign": missed if benign else None,
    }


def evaluate(
    classifier: Classifier,
    dataset: Dataset,
    renames: Mapping[str, str] | None = None,
    um_per_px: float | None = None,
    shifted: bool = False,
) -> dict[str, Any]:
    """Metrics on every image. An unreadable one is an error, since leaving it out would bias them."""
    if not dataset.samples:
        raise EdgeCancerError("There are no images to measure on.")
    manifest = classifier.manifest
    truth = true_classes(dataset, manifest, renames)
    classifier.check_scale(um_per_px)
    large = manifest.preprocessing.at(shifts.FIELD_PX)
    large_scale = large.field_um / large.field_px if um_per_px and large.field_um else None

    def answers(path: Path) -> list[Prediction]:
        found = [classifier.answer(manifest.preprocessing.read(path, um_per_px))]
        if shifted:
            image = Image.fromarray(large.read(path, um_per_px))
            found += [
                classifier.classify(shift(image), large_scale) for shift in shifts.SHIFTS.values()
            ]
        return found

    clean, *others = zip(*read_all(dataset.paths, answers), strict=True)
    result = {"model": classifier.digest, **summarise(truth, clean, manifest)}
    if shifted:
        result["shifts"] = {
            name: summarise(truth, found, manifest)
            for name, found in zip(shifts.SHIFTS, others, strict=True)
        }
    return result
