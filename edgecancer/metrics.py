"""Classification metrics. One that the data leaves undefined is None."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
PER_CLASS = ("sensitivity", "specificity", "precision", "f1", "jaccard", "auc")
CALIBRATION_BINS = 15


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def softmax(logits: ArrayLike) -> Floats:
    scores = np.asarray(logits, np.float64)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def auc(positive: NDArray[np.bool_], scores: Floats) -> float | None:
    """The chance that a positive outscores a negative, a tie counting half."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    wins = np.searchsorted(negatives, positives, "left") + np.searchsorted(
        negatives, positives, "right"
    )
    return ratio(wins.sum() / 2, len(positives) * len(negatives))


def calibration_error(truth: NDArray[np.intp], probabilities: Floats) -> float | None:
    """The expected gap between confidence and accuracy, over equal bins of confidence."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, confidence - (probabilities.argmax(axis=1) == truth))
    return ratio(np.abs(gaps).sum(), len(truth))


def _one_class(confusion: Floats, index: int) -> dict[str, float | None]:
    hits, true, called = confusion[index, index], confusion[index].sum(), confusion[:, index].sum()
    others = confusion.sum() - true
    return {
        "sensitivity": ratio(hits, true),
        "specificity": ratio(others - (called - hits), others),
        "precision": ratio(hits, called),
        "f1": ratio(2 * hits, true + called),
        "jaccard": ratio(hits, true + called - hits),
    }


def score(labels: ArrayLike, probabilities: Floats, classes: Sequence[str]) -> dict[str, Any]:
    """Metrics of the top class, from (images,) class indices and (images, classes) probabilities.

    An overall figure is the plain mean over the classes for which it is defined.
    """
    truth = np.asarray(labels, np.intp)
    confusion = np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (truth, probabilities.argmax(axis=1)), 1)
    per_class = {
        name: {**_one_class(confusion, index), "auc": auc(truth == index, probabilities[:, index])}
        for index, name in enumerate(classes)
    }
    defined = {
        key: [m for one in per_class.values() if (m := one[key]) is not None] for key in PER_CLASS
    }
    total, true, called = len(truth), confusion.sum(axis=1), confusion.sum(axis=0)
    beyond_chance = confusion.trace() * total - true @ called
    spread = math.sqrt((total**2 - true @ true) * (total**2 - called @ called))
    return {
        "images": total,
        "accuracy": ratio(confusion.trace(), total),
        **{key: ratio(sum(values), len(values)) for key, values in defined.items()},
        "mcc": ratio(beyond_chance, spread),
        "kappa": ratio(beyond_chance, total**2 - true @ called),
        "calibration_error": calibration_error(truth, probabilities),
        "classes": list(classes),
        "per_class": per_class,
        "confusion": confusion.astype(int).tolist(),
    }
