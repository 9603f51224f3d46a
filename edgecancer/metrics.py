"""Classification metrics. One that the data leaves undefined is None.

Each is computed for many weightings of the images at once, so the figure and its resamples share
their code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgecancer.intervals import Figures, interval, resampled

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
PER_CLASS = ("sensitivity", "specificity", "precision", "f1", "jaccard", "auc")
CALIBRATION_BINS = 15


def softmax(logits: ArrayLike) -> Floats:
    scores = np.asarray(logits, np.float64)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _ratio(part: Any, whole: Any) -> Any:
    return part / np.where(whole > 0, whole, np.nan)


def _auc(positive: Flags, scores: Floats, weights: Floats) -> Any:
    """The chance that a positive outscores a negative, a tie counting half."""
    negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
    below = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
    wins = sum(
        below[:, np.searchsorted(scores[negatives], scores[positive], side)]
        for side in ("left", "right")
    )
    own = weights[:, positive]
    return _ratio((own * wins).sum(axis=1) / 2, own.sum(axis=1) * below[:, -1])


def reliability(truth: NDArray[np.intp], probabilities: Floats) -> tuple[Floats, Floats, Floats]:
    """The images, mean confidence and accuracy of each equal bin of confidence that has any."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    images, sure, hits = (
        np.bincount(bins, each)[np.unique(bins)] for each in (None, confidence, right)
    )
    return images.astype(float), sure / images, hits / images


def calibration_error(truth: NDArray[np.intp], probabilities: Floats) -> float:
    """The expected gap between confidence and accuracy."""
    images, confidence, accuracy = reliability(truth, probabilities)
    return float(np.average(np.abs(confidence - accuracy), weights=images))


@dataclass(frozen=True)
class Outcome:
    """(images,) true class indices, (images, classes) probabilities, and any further shares."""

    truth: NDArray[np.intp]
    probabilities: Floats
    # For each share, which images count, and out of which.
    shares: Mapping[str, tuple[Flags, Flags]] = field(default_factory=dict)

    def figures(self, weights: Floats) -> Figures:
        """From (weightings, images): each overall metric, and each class's as `metric index`."""
        classes = np.arange(self.probabilities.shape[1])
        is_true, is_top = (
            one[:, None] == classes for one in (self.truth, self.probabilities.argmax(1))
        )
        hits, true, called = (
            weights @ flags.astype(float) for flags in (is_true & is_top, is_true, is_top)
        )
        total, right, chance = true.sum(axis=1), hits.sum(axis=1), (true * called).sum(axis=1)
        others = total[:, None] - true
        each = {
            "sensitivity": _ratio(hits, true),
            "specificity": _ratio(others - (called - hits), others),
            "precision": _ratio(hits, called),
            "f1": _ratio(2 * hits, true + called),
            "jaccard": _ratio(hits, true + called - hits),
            "auc": np.stack(
                [_auc(is_true[:, k], self.probabilities[:, k], weights) for k in classes], 1
            ),
        }
        spreads = [total**2 - (counts**2).sum(axis=1) for counts in (true, called)]
        return {
            "accuracy": _ratio(right, total),
            # A plain mean, over the classes for which the metric is defined.
            **{
                key: _ratio(np.nansum(v, axis=1), np.isfinite(v).sum(axis=1))
                for key, v in each.items()
            },
            "mcc": _ratio(right * total - chance, np.sqrt(spreads[0] * spreads[1])),
            "kappa": _ratio(right * total - chance, total**2 - chance),
            **{key: _ratio(weights @ (a & b), weights @ b) for key, (a, b) in self.shares.items()},
            **{f"{key} {k}": values[:, k] for key, values in each.items() for k in classes},
        }

    def values(self) -> dict[str, float | None]:
        figures = self.figures(np.ones((1, len(self.truth))))
        return {key: None if np.isnan(one[0]) else float(one[0]) for key, one in figures.items()}


def _nested(flat: dict[str, Any], classes: Sequence[str]) -> dict[str, Any]:
    per_class = {
        name: {key: flat[f"{key} {k}"] for key in PER_CLASS} for k, name in enumerate(classes)
    }
    return {key: value for key, value in flat.items() if " " not in key} | {"per_class": per_class}


def describe(
    outcome: Outcome, classes: Sequence[str], groups: Sequence[str] | None
) -> dict[str, Any]:
    """Every metric and, given each image's group, its 95% interval."""
    truth, values = outcome.truth, outcome.values()
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truth, outcome.probabilities.argmax(axis=1)), 1)
    result = {
        "images": len(truth),
        **_nested(values, classes),
        "calibration_error": calibration_error(truth, outcome.probabilities),
        "classes": list(classes),
        "confusion": confusion.tolist(),
    }
    if groups is None:
        return result
    names, draws = np.asarray(groups), resampled(outcome.figures, groups)
    units = {str(k): len(np.unique(names[truth == k])) for k in range(len(classes))}
    units[""] = len(np.unique(names))
    ranges = {
        key: interval(value, draws[key], units[key.partition(" ")[2]] or units[""])
        for key, value in values.items()
    }
    return result | {"groups": units[""], "intervals": _nested(ranges, classes)}


def score(
    labels: ArrayLike,
    probabilities: Floats,
    classes: Sequence[str],
    groups: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Metrics of the top class, from (images,) class indices and (images, classes) probabilities."""
    return describe(Outcome(np.asarray(labels, np.intp), probabilities), classes, groups)


def difference(one: Outcome, other: Outcome, groups: Sequence[str]) -> dict[str, Any]:
    """Each overall metric of `one` less `other`'s on the same images, with a 95% interval."""

    def gaps(weights: Floats) -> Figures:
        ours, theirs = one.figures(weights), other.figures(weights)
        return {key: ours[key] - theirs[key] for key in ours if " " not in key}

    draws, found = resampled(gaps, groups), gaps(np.ones((1, len(groups))))
    return {
        key: None if np.isnan(gap) else {"value": float(gap), "interval": interval(gap, draws[key])}
        for key, (gap,) in found.items()
    }
