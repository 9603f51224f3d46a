"""Whether a converted file is as good as the network that it came from."""

import math

import numpy as np
from numpy.typing import NDArray

from edgecancer.metrics import Floats

# MLPerf Inference's rule for int8.
KEPT_ACCURACY = 0.99
SIGNIFICANCE = 0.05
MAX_MOVED = 0.1
# A network that suits int8 has about 0.04.
MAX_LOGIT_ERROR = 0.25


def loses_accuracy(float_right: NDArray[np.bool_], file_right: NDArray[np.bool_]) -> bool:
    """Whether the file keeps under 99% of float accuracy, by more than chance explains.

    If the two were equally good, each image on which they differ would favour either one like a
    tossed coin. That is McNemar's exact test, one-sided.
    """
    if file_right.sum() >= KEPT_ACCURACY * float_right.sum():
        return False
    gained, differing = (
        int((file_right & ~float_right).sum()),
        int((file_right != float_right).sum()),
    )
    chance: float = sum(math.comb(differing, k) for k in range(gained + 1)) / 2**differing
    return chance < SIGNIFICANCE


def drifts(float_shares: Floats, file_shares: Floats) -> bool:
    """Whether the file's (images, classes) probabilities, or their logits, are far from the network's.

    Easy validation images stay right under an error that harder ones would not survive, and their
    probabilities hardly move. Their logits do.
    """
    moved = np.abs(float_shares - file_shares).sum(axis=1).mean() / 2
    exact, found = (np.log(shares + 1e-12) for shares in (float_shares, file_shares))
    size, error = (np.sqrt(logits.var(axis=1).mean()) for logits in (exact, found - exact))
    return bool(moved > MAX_MOVED or error > MAX_LOGIT_ERROR * max(size, 1))
