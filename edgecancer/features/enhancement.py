"""The fusion paper's three enhancements."""

from typing import cast

import cv2
import numpy as np

from edgecancer.images import Pixels

# A 4 x 4 window without the pixel itself.
NEIGHBOURS = np.where(np.arange(16) == 10, 0, 1 / 15).reshape(4, 4).astype(np.float32)
CLIP_LIMIT = 2.0
GRID = (8, 8)


def colour_constancy(tile: Pixels) -> Pixels:
    """Grey world: each channel is scaled to the mean of all three."""
    means = np.maximum(cv2.mean(tile)[:3], 1)
    return cast(Pixels, cv2.transform(tile, np.diag(means.mean() / means)))


def average(tile: Pixels) -> Pixels:
    return cast(Pixels, cv2.filter2D(tile, -1, NEIGHBOURS))


def clahe(tile: Pixels) -> Pixels:
    """Contrast-limited adaptive equalisation of the luma alone, so that hues stay."""
    luma, *chroma = cv2.split(cv2.cvtColor(tile, cv2.COLOR_RGB2YCrCb))
    equalised = cv2.createCLAHE(CLIP_LIMIT, GRID).apply(luma)
    return cast(Pixels, cv2.cvtColor(cv2.merge([equalised, *chroma]), cv2.COLOR_YCrCb2RGB))
