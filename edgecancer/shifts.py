"""Eight changes that another lamp, stain or camera would make to an image."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

# The strengths are defined on a field of this size.
FIELD_PX = 224
LEVELS = np.arange(256) / 255
Shift = Callable[[Image.Image], Image.Image]


def _tone(gains: tuple[float, float, float] = (1, 1, 1), density: float = 1) -> Shift:
    """Scale each channel's light, and the optical density of all."""
    table = np.clip(np.rint(255 * np.outer(gains, LEVELS**density)), 0, 255).astype(int)
    return lambda image: image.point(table.ravel().tolist())


def _compressed(image: Image.Image) -> Image.Image:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=40)
    return Image.open(stream)


SHIFTS: dict[str, Shift] = {
    "dim": _tone((0.75, 0.75, 0.75)),
    "warm": _tone((1.08, 1, 0.88)),
    "cool": _tone((0.9, 1, 1.08)),
    "pale": _tone(density=0.7),
    "dense": _tone(density=1.4),
    "desaturated": lambda image: ImageEnhance.Color(image).enhance(0.7),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(0.8)),
    "compressed": _compressed,
}
