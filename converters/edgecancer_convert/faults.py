"""Spoiled images, made from good ones, for a model to learn what it must not label."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from edgecancer.images import Pixels


def _smooth_noise(side: int, cells: int, channels: int, rng: Generator) -> Any:
    coarse = rng.standard_normal((cells, cells, channels), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC).reshape(side, side, -1)


def _blank(view: Pixels, rng: Generator) -> Any:
    side = len(view)
    # Most often it is bright glass, which a camera may clip to white.
    colour = rng.uniform(rng.choice((60, 220)), 280) + rng.normal(0, rng.choice((0, 10, 40)), 3)
    shading = _smooth_noise(side, 2, 1, rng) * rng.uniform(0, 8)
    return colour + shading + _smooth_noise(side, side, 3, rng) * rng.uniform(0, 3)


def _dark(view: Pixels, rng: Generator) -> Any:
    return view * rng.uniform(0, 0.25) + _smooth_noise(len(view), len(view), 3, rng) * rng.uniform(
        0, 2
    )


def _defocused(view: Pixels, rng: Generator) -> Any:
    return cv2.GaussianBlur(view, (0, 0), len(view) * rng.uniform(0.018, 0.05))


def _foreign(view: Pixels, rng: Generator) -> Any:
    """Noise, flat shapes, or the view in colours that its own kind never has."""
    side, kind = len(view), rng.integers(4)
    colour = view.mean((0, 1)) if rng.random() < 0.5 else rng.uniform(40, 220, 3)
    if kind == 0:
        cells = rng.choice((side, side // 2, side // 4, side // 10), 2)
        noise = sum(_smooth_noise(side, n, int(rng.choice((1, 3))), rng) for n in cells)
        return colour + noise * rng.uniform(8, 50)
    if kind == 1:
        canvas = np.full(view.shape, colour, np.float32)
        for corners in rng.integers(
            -side // 4, side * 5 // 4, (rng.integers(3, 30), 4, 2), np.int32
        ):
            cv2.fillPoly(
                canvas, [corners], (colour + rng.normal(0, 50) + rng.normal(0, 25, 3)).tolist()
            )
        return canvas + _smooth_noise(side, side // 2, 1, rng) * rng.uniform(0, 10)
    grey = view.mean(axis=2, keepdims=True).astype(np.float32)
    if np.ptp(view, axis=2).mean() < 1:
        return grey + rng.normal(0, 30, 3) + _smooth_noise(side, side // 8, 3, rng) * 15
    if kind == 2:
        return np.repeat(
            (grey - grey.mean()) * rng.uniform(0.7, 2) + rng.uniform(60, 200), 3, axis=2
        )
    hsv = cv2.cvtColor(view, cv2.COLOR_RGB2HSV_FULL)
    hsv[..., 0] += np.uint8(rng.integers(96, 160))
    hsv[..., 1] = np.maximum(hsv[..., 1], 60)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


SPOILERS: dict[str, Callable[[Pixels, Generator], Any]] = {
    "blank": _blank,
    "dark": _dark,
    "defocused": _defocused,
    "foreign": _foreign,
}


def spoil(view: Pixels, fault: str, rng: Generator) -> Pixels:
    """A (side, side, 3) uint8 image with one of `manifest.FAULTS`."""
    return np.asarray(np.clip(SPOILERS[fault](view, rng), 0, 255), np.uint8)
