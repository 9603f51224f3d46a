"""ColonNet's global-local pyramid pattern."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edgecancer.images import Pixels

# From local to global. The image is halved between one ring and the next.
RADII = (1, 2, 3)
BINS = 64


def ring(radius: int) -> list[tuple[int, int]]:
    """The 8 x radius offsets of a square ring, as row and column, clockwise from its top left."""
    run = range(-radius, radius)
    return [
        *((-radius, n) for n in run),
        *((n, radius) for n in run),
        *((radius, -n) for n in run),
        *((-n, -radius) for n in run),
    ]


def pattern(grey: Any, radius: int) -> NDArray[np.uint32]:
    """For each inner pixel, which of its ring are as bright: the larger of the two ways round."""
    height, width = (length - 2 * radius for length in grey.shape)

    def moved(row: int, column: int) -> Any:
        return grey[radius + row :, radius + column :][:height, :width]

    bits = [moved(*offset) >= moved(0, 0) for offset in ring(radius)]
    codes = np.zeros((2, height, width), np.uint32)
    for one_way, other_way in zip(bits, bits[::-1], strict=True):
        codes <<= 1
        codes[0] |= one_way
        codes[1] |= other_way
    return np.asarray(codes.max(axis=0))


def describe(tile: Pixels) -> NDArray[np.float32]:
    """The shares of each level's codes that fall in `BINS` equal ranges."""
    grey, shares = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY), []
    for radius in RADII:
        bins = pattern(grey, radius).ravel() // (2 ** (8 * radius) // BINS)
        shares.append(np.bincount(bins, minlength=BINS) / len(bins))
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.concatenate(shares, dtype=np.float32)
