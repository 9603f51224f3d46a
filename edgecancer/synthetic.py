"""Drawn tiles that look a little like stained tissue. They say nothing about real tissue."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

# Each class's number of nuclei, their radius as a share of the side, and their elongation.
CLASSES = {
    "synthetic_benign": (45, 0.018, 1.0),
    "synthetic_crowded": (150, 0.028, 1.2),
    "synthetic_spindle": (60, 0.016, 4.0),
}


def draw_tile(name: str, rng: np.random.Generator, side_px: int = 192) -> Image.Image:
    count, radius, elongation = CLASSES[name]
    stroma = rng.normal((228, 178, 208), 6) + rng.normal(0, 9, (24, 24, 1))
    tile = Image.fromarray(np.clip(stroma, 0, 255).astype(np.uint8))
    tile = tile.resize((side_px, side_px), Image.Resampling.BICUBIC)
    canvas = ImageDraw.Draw(tile)
    ring = np.exp(2j * np.pi * np.arange(16) / 16)
    for _ in range(count):
        outline = (ring.real * elongation + 1j * ring.imag) * np.exp(2j * np.pi * rng.random())
        points = (outline * radius * rng.uniform(0.7, 1.3) + complex(*rng.random(2))) * side_px
        colour = np.clip(rng.normal((95, 60, 150), 6) + rng.normal(0, 15), 0, 255).astype(int)
        canvas.polygon([(point.real, point.imag) for point in points], tuple(colour.tolist()))
    grain = rng.normal(0, 4, (side_px, side_px, 1))
    soft = np.asarray(tile.filter(ImageFilter.GaussianBlur(0.7)))
    return Image.fromarray(np.clip(soft + grain, 0, 255).astype(np.uint8))


def write_tiles(folder: Path, each: int, side_px: int = 192, seed: int = 0) -> None:
    """Write `each` JPEG tiles of every class, a folder a class."""
    rng = np.random.default_rng(seed)
    for name in CLASSES:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(each):
            draw_tile(name, rng, side_px).save(folder / name / f"{name}_{number}.jpg", quality=90)
