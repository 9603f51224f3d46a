"""Whether a converted file is as good as the network that it came from."""

import math

import numpy as np
from numpy.typing import NDArray

from edgecancer.metrics import Floats

# MLPerf Inference's rule for int8.
KEPT_ACCURACY = 0.99
SIGNIFICANCE = 0.05
MAX_DRIFT = 0.1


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
    """Whether, on the average image, over a tenth of the probability has moved to other classes."""
    return bool(np.abs(float_shares - file_shares).sum(axis=1).mean() / 2 > MAX_DRIFT)
