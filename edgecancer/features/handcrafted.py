"""The fusion paper's 244 features: wavelet 12, binary pattern 203, colour 16, co-occurrence 13."""

from itertools import product
from typing import Any

import cv2
import numpy as np
import pywt
from numpy.typing import NDArray
from skimage.feature import graycomatrix, local_binary_pattern

from edgecancer.images import Pixels

LBP_NEIGHBOURS = 15
LBP_RADIUS = 2
LBP_CODES = LBP_NEIGHBOURS * (LBP_NEIGHBOURS - 1) + 3
LBP_BINS = 203
# Both stains absorb most in green, so it gets four levels where red and blue get two.
COLOURS = np.array(list(product((80, 208), (32, 96, 160, 224), (80, 208))))
CELLS = np.array(list(product(np.arange(16) * 16 + 7.5, repeat=3)))
# Each cell's fuzzy c-means membership of each colour, with a fuzzifier of 2.
NEARNESS = 1 / np.square(CELLS[:, None] - COLOURS).sum(axis=2)
MEMBERSHIP = NEARNESS / NEARNESS.sum(axis=1, keepdims=True)
GREY_LEVELS = 32


def wavelet(grey: Any) -> Any:
    """Mean, variance and deviation of the four bands of a Haar transform."""
    low, details = pywt.dwt2(grey / 255, "haar")
    return np.ravel([(band.mean(), band.var(), band.std()) for band in (low, *details)])


def binary_patterns(grey: Any) -> Any:
    """The shares of the 213 uniform patterns, in the paper's 203 equal bins."""
    codes = local_binary_pattern(grey, LBP_NEIGHBOURS, LBP_RADIUS, "nri_uniform")  # type: ignore[no-untyped-call]
    bins = codes.astype(np.intp).ravel() * LBP_BINS // LBP_CODES
    return np.bincount(bins, minlength=LBP_BINS) / len(bins)


def fuzzy_colours(tile: Pixels) -> Any:
    counts = cv2.calcHist([tile], [0, 1, 2], None, [16] * 3, [0, 256] * 3).ravel()
    return counts @ MEMBERSHIP / counts.sum()


def _entropy(shares: Any) -> float:
    return float(-(shares[shares > 0] * np.log2(shares[shares > 0])).sum())


def cooccurrence(grey: Any) -> Any:
    """Haralick's first 13 features, in his order, of neighbours in all four directions together."""
    angles = np.radians([0, 45, 90, 135])
    counts = graycomatrix(grey // (256 // GREY_LEVELS), [1], angles, GREY_LEVELS, symmetric=True)  # type: ignore[no-untyped-call]
    joint = counts.sum(axis=(2, 3)) / counts.sum()
    rows, columns = np.indices(joint.shape)
    single = joint.sum(axis=0)
    sums, gaps = (
        np.bincount(key.ravel(), joint.ravel()) for key in (rows + columns, abs(rows - columns))
    )

    def moments(shares: Any) -> tuple[float, float]:
        mean = shares @ np.arange(len(shares))
        return mean, shares @ np.square(np.arange(len(shares)) - mean)

    mean, variance = moments(single)
    covariance = (joint * (rows - mean) * (columns - mean)).sum()
    # The matrix is symmetric, so independent levels would have twice one side's entropy.
    shared = max(2 * _entropy(single) - _entropy(joint), 0)
    return np.array(
        [
            np.square(joint).sum(),
            (joint * np.square(rows - columns)).sum(),
            covariance / variance if variance else 1,
            variance,
            (joint / (1 + np.square(rows - columns))).sum(),
            *moments(sums),
            _entropy(sums),
            _entropy(joint),
            moments(gaps)[1],
            _entropy(gaps),
            -shared / _entropy(single) if variance else 0,
            np.sqrt(1 - 2 ** (-2 * shared)),
        ]
    )


def describe(tile: Pixels) -> NDArray[np.float32]:
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
    parts = wavelet(grey), binary_patterns(grey), fuzzy_colours(tile), cooccurrence(grey)
    return np.concatenate(parts, dtype=np.float32)
