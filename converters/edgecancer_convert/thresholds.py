"""Setting a file's temperature and limits from its own outputs on validation images."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from edgecancer.decisions import Scores
from edgecancer.manifest import Thresholds
from edgecancer.metrics import Floats, softmax

# The confidence limit is the lowest in this range at which labels are this often right.
WANTED_ACCURACY = 0.995
CONFIDENCE_RANGE = (0.7, 0.9)
# A benign label may have only this share of the doubt that another label may.
BENIGN_DOUBT = 0.25
MAX_BENIGN_CONFIDENCE = 0.995
# The shares of plain validation images, and of varied views of them, that must count as familiar.
FAMILIAR_PLAIN = 0.99
FAMILIAR_VARIED = 0.9


def fit_temperature(logits: Floats, truth: NDArray[np.intp]) -> float:
    """The temperature with the least cross-entropy.

    The targets allow for one mistake more than was seen, as in Platt scaling: without that, a
    validation set with no mistake in it would drive the temperature to zero.
    """
    classes, doubt = logits.shape[1], 1 / (len(truth) + 2)
    targets = np.where(np.eye(classes)[truth], 1 - doubt, doubt / (classes - 1))
    candidates = np.geomspace(0.1, 10, 200)
    losses = [-(targets * np.log(softmax(logits / t) + 1e-300)).sum() for t in candidates]
    return float(candidates[np.argmin(losses)])


def confidence_limit(confidence: Floats, right: NDArray[np.bool_]) -> float:
    for limit in np.linspace(*CONFIDENCE_RANGE, 21):
        kept = right[confidence >= limit]
        # One further mistake is assumed, so that a few images cannot prove a low limit safe.
        if kept.sum() >= WANTED_ACCURACY * (len(kept) + 1):
            break
    return float(limit)


def fit_thresholds(
    plain: Sequence[Scores],
    varied: Sequence[Scores],
    labels: Sequence[int],
    benign: Collection[int],
) -> Thresholds:
    """`labels` holds the class of each plain field, then of each varied one."""
    logits, distances, faults = (np.array(part) for part in zip(*plain, *varied, strict=True))
    truth, top = np.asarray(labels), logits.argmax(axis=1)
    classes, is_plain = range(logits.shape[1]), np.arange(len(truth)) < len(plain)
    temperature = fit_temperature(logits, truth)
    confidence = softmax(logits / temperature).max(axis=1)
    usual = confidence_limit(confidence, top == truth)
    missed = confidence[is_plain & np.isin(top, list(benign)) & ~np.isin(truth, list(benign))]
    strict = min(max([1 - (1 - usual) * BENIGN_DOUBT, *(missed + 1e-3)]), MAX_BENIGN_CONFIDENCE)
    # Classes differ in spread, but each has too few images for a tail quantile of its own.
    own = distances[np.arange(len(truth)), truth]
    typical = np.array([max(np.median(own[truth == k]), 1e-6) for k in classes])
    relative = distances[np.arange(len(truth)), top] / typical[top]
    reach = max(
        np.quantile(relative[is_plain], FAMILIAR_PLAIN),
        np.quantile(relative[~is_plain], FAMILIAR_VARIED),
    )
    return Thresholds(
        temperature,
        tuple(float(strict if k in benign else usual) for k in classes),
        tuple((reach * typical).tolist()),
        # At 0 a fault is as likely as not. The limit rises only if good images would fail it.
        tuple(np.maximum(np.quantile(faults[is_plain], 0.998, axis=0), 0).tolist()),
    )
