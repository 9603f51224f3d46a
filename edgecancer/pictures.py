"""Drawing heat over an image, and saving pictures."""

from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from edgecancer.files import atomic
from edgecancer.images import Pixels

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
PALETTE = (
    (0, 114, 178),
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
    (0, 0, 0),
    (240, 228, 66),
)
# Dark blue through green to yellow: no stain has these, and they brighten steadily.
HEAT_STOPS = np.array([(20, 20, 90), (30, 110, 150), (50, 180, 110), (250, 230, 35)])
HEAT = np.stack(
    [np.interp(range(256), np.linspace(0, 255, len(own)), own) for own in HEAT_STOPS.T], -1
).astype(np.uint8)


def jpeg(pixels: Pixels) -> bytes:
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), 80, colorsubsampling="420"))


def save_png(path: Path, image: Image.Image) -> None:
    with atomic(path) as partial:
        image.save(partial, "PNG", compress_level=1)


def enlarged(values: Any, height: int, width: int) -> Any:
    small = Image.fromarray(np.asarray(values, np.float32))
    return np.asarray(small.resize((width, height), Image.Resampling.BILINEAR))


def heat_colours(heat: Any) -> Pixels:
    """RGB for values from 0 to 1."""
    return np.asarray(HEAT.take((heat * 255).astype(np.intp), axis=0, mode="clip"))


def overlay(pixels: Pixels, heat: Any) -> Image.Image:
    """The image in grey, under a map of values from 0 to 1."""
    grey = Image.fromarray(pixels).convert("L").convert("RGB")
    return Image.blend(grey, Image.fromarray(heat_colours(enlarged(heat, *pixels.shape[:2]))), 0.55)
