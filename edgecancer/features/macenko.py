"""Stain normalisation after Macenko et al. (2009)."""

from typing import Any, cast

import cv2
import numpy as np

from edgecancer.images import Pixels

DENSITY = -np.log(np.maximum(np.arange(256, dtype=np.float32), 1) / 255)
# The target that implementations of the method share: haematoxylin and eosin as rows of optical
# density, and the 99th percentile of each one's amount.
TARGET_STAINS = np.array([[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]])
TARGET_AMOUNTS = np.array([1.9705, 1.0308])
GLASS_DENSITY = 0.15
PERCENTILES = (1, 99)
FEWEST_PIXELS = 64
# Closer than this, the two extremes are noise round a single stain.
LEAST_ANGLE = np.radians(6)
MAX_GAIN = 4


def find_stains(densities: Any) -> Any:
    """Unit rows of haematoxylin and eosin among (pixels, 3) densities, or None without two stains."""
    tissue = densities[np.linalg.norm(densities, axis=1) > GLASS_DENSITY * 3**0.5]
    if len(tissue) < FEWEST_PIXELS:
        return None
    main, second = np.linalg.eigh(tissue.T @ tissue)[1].T[:0:-1]
    main = main * np.sign(main.sum())
    angles = np.percentile(np.arctan2(tissue @ second, tissue @ main), PERCENTILES)
    if angles[1] - angles[0] < LEAST_ANGLE:
        return None
    stains = np.outer(np.cos(angles), main) + np.outer(np.sin(angles), second)
    # Haematoxylin absorbs more red.
    return stains[np.argsort(-stains[:, 0])]


def normalise(tile: Pixels) -> Pixels:
    """The tile in the target's stains. A blank, grey or single-stain tile is left as it is."""
    densities = cv2.LUT(tile, DENSITY)
    sample = densities[::2, ::2].reshape(-1, 3)
    stains = find_stains(sample)
    if stains is None:
        return tile
    unmix = np.linalg.pinv(stains)
    amounts = np.percentile(sample @ unmix, PERCENTILES[1], axis=0)
    gains = TARGET_AMOUNTS / np.maximum(amounts, TARGET_AMOUNTS / MAX_GAIN)
    light = cv2.exp(cv2.transform(densities, -(unmix * gains @ TARGET_STAINS).T))
    return cast(Pixels, cv2.convertScaleAbs(light, alpha=255))
