"""Random views of a training image."""

import math
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
import simplejpeg
from numpy.random import Generator

from edgecancer.features.macenko import DENSITY
from edgecancer.images import Pixels
from edgecancer.training.store import PixelStore

# Optical densities of haematoxylin and eosin (Ruifrok and Johnston 2001), and their normal.
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])
UNMIX = np.linalg.inv(STAINS)
LUMA = np.array([[0.299, 0.587, 0.114]] * 3)
# How often each change of colour is made, and how often a view is resampled or refocused.
# Most views keep their own scale and sharpness: both are evidence, and accuracy falls without them.
CHANCE = 0.45
RESAMPLED = 0.35
REFOCUSED = 0.35


@dataclass(frozen=True)
class Views:
    """Draws (input_px, input_px, 3) uint8 views of stored images."""

    store: PixelStore
    augmentation: str
    own_colours: float = 0.0

    def draw(self, index: int, rng: Generator) -> Pixels:
        pixels, side, grey = self.store[index], self.store.preprocessing.input_px, self.store.grey
        if self.augmentation == "crop":
            return _turn(np.ascontiguousarray(_crop(pixels, side, rng)), grey, rng)
        if rng.random() < RESAMPLED:
            pixels = _place(pixels, side, grey, rng)
        else:
            slack = side // 16
            pixels = _crop(_mirror_edges(pixels, slack, slack, slack, slack), side, rng)
        pixels = _turn(pixels, grey, rng)
        if rng.random() < REFOCUSED:
            pixels = _optics(pixels, rng)
        kept = self.own_colours and rng.random() < self.own_colours
        return pixels if kept else _colour(pixels, grey, rng)


def _spread(rng: Generator, low: float, high: float, chance: float = CHANCE) -> float:
    """A log-uniform factor, or 1."""
    return math.exp(rng.uniform(math.log(low), math.log(high))) if rng.random() < chance else 1.0


def _crop(pixels: Pixels, side: int, rng: Generator) -> Pixels:
    top, left = (rng.integers(length - side + 1) for length in pixels.shape[:2])
    return pixels[top : top + side, left : left + side]


def _mirror_edges(pixels: Pixels, top: int, bottom: int, left: int, right: int) -> Pixels:
    return cast(
        Pixels, cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_REFLECT_101)
    )


def _turn(pixels: Pixels, grey: bool, rng: Generator) -> Pixels:
    """Any of a square's eight symmetries. A grey scan has an up, and is only mirrored."""
    image: Any = pixels
    if rng.random() < 0.5:
        image = cv2.flip(image, 1)
    if not grey and (quarters := int(rng.integers(4))):
        image = cv2.rotate(image, quarters - 1)
    return cast(Pixels, image)


def _place(pixels: Pixels, side: int, grey: bool, rng: Generator) -> Pixels:
    """One field at a random place, angle and magnification."""
    if grey:
        # A scan has an up, and its finding may be anywhere, so little of it may be cut off.
        angle, span, wander = rng.uniform(-0.15, 0.15), _spread(rng, 0.85, 1.1, 1), 0.04
    else:
        angle, span, wander = rng.uniform(0, 2 * math.pi), _spread(rng, 0.6, 1.7, 0.8), 0.1
    stretch = _spread(rng, 0.87, 1.15)
    cos, sin = math.cos(angle), math.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * [stretch, 1 / stretch]
    linear *= span
    size = np.array(pixels.shape[1::-1])
    room = np.maximum(size - side * min(span, 1), 0) / 2 + wander * side
    centre = size / 2 + rng.uniform(-room, room)
    # Mirroring the edges beforehand takes half the time that warpAffine's own mirroring does.
    reach = np.abs(linear).sum(axis=1) * side / 2 + 2
    (left, top), (right, bottom) = (
        np.ceil([reach - centre, centre + reach - size]).clip(0).astype(int)
    )
    padded = _mirror_edges(pixels, top, bottom, left, right)
    matrix = np.column_stack(
        [linear, centre + np.array([left, top]) - linear.sum(axis=1) * side / 2]
    )
    placed = cv2.warpAffine(
        padded, matrix, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    return cast(Pixels, placed)


def _optics(pixels: Pixels, rng: Generator) -> Pixels:
    """Softer or sharper focus, compression, or both."""
    image: Any = pixels
    choice = rng.random()
    if choice < 0.75:
        blur, soft = rng.uniform(-0.6, 1), cv2.GaussianBlur(image, (5, 5), 1.1)
        image = cv2.addWeighted(image, 1 - blur, soft, blur, 0)
    if choice > 0.6:
        image = simplejpeg.decode_jpeg(
            simplejpeg.encode_jpeg(
                np.ascontiguousarray(image), int(rng.integers(25, 80)), colorsubsampling="420"
            )
        )
    return cast(Pixels, image)


def _colour(pixels: Pixels, grey: bool, rng: Generator) -> Pixels:
    """Stain, in optical density; then the lamp and the camera, in RGB."""
    stain = np.eye(3) * _spread(rng, 0.6, 1.65)
    camera = np.eye(3) * _spread(rng, 0.62, 1.2)
    if not grey:
        amounts = np.diag([_spread(rng, 0.75, 1.33), _spread(rng, 0.6, 1.6), 1])
        hues = STAINS + rng.normal(0, 0.07, (3, 3)) * (rng.random() < CHANCE)
        stain = (UNMIX @ amounts @ hues).T @ stain
        balance = np.diag(np.exp(rng.uniform(-0.16, 0.16, 3) * (rng.random() < CHANCE)))
        camera = (LUMA + _spread(rng, 0.58, 1.4) * (np.eye(3) - LUMA)) @ balance @ camera
    light = cv2.exp(cv2.transform(cv2.LUT(pixels, DENSITY), -stain))
    return cast(Pixels, cv2.convertScaleAbs(cv2.max(cv2.transform(light, camera), 0), alpha=255))
