"""Cutting a whole slide into fields of tissue at a model's scale."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openslide
from PIL import Image

from edgecancer.classifier import Classifier, Prediction
from edgecancer.errors import EdgeCancerError, UsageError
from edgecancer.images import MIN_SIDE_PX, Pixels, scale

# A TIFF that was saved at 72 dpi claims 353 µm a pixel.
PLAUSIBLE_UM_PER_PX = (0.05, 20)
MAX_READ_PX = 4096
# A tile may be this far from the model's scale if it then shrinks by a whole number, which is quicker.
SLACK = 0.05
# A level of the pyramid up to this size shows where tissue may be, so that the rest is not read.
MAX_OVERVIEW_PIXELS = 16_000_000
LEAST_TISSUE = 0.2


class Tile(NamedTuple):
    column: int
    row: int
    pixels: Pixels
    answer: Prediction | None  # None for glass


def tissue(pixels: Any) -> Any:
    """Which pixels are stained or dense. Glass is pale and grey, and what was not scanned is black."""
    red, green, blue = (pixels[..., channel] for channel in range(3))
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    return (high > 30) & ((high - low > 15) | (high < 190))


class Slide:
    """A grid of square tiles, `tile_px` apart at full resolution."""

    def __init__(self, path: Path, classifier: Classifier, um_per_px: float | None = None) -> None:
        self.path, self.classifier = path, classifier
        preprocessing = classifier.manifest.preprocessing
        if preprocessing.field_um is None:
            raise UsageError(
                f"{classifier.file.name} does not know its own scale, so a slide cannot be cut to it. "
                "Train with --um-per-px or --field-um."
            )
        if not path.is_file():
            raise EdgeCancerError(f"{path} is not a file.")
        try:
            self._slide = openslide.OpenSlide(path)
        except openslide.OpenSlideError:
            raise EdgeCancerError(
                f"OpenSlide cannot open {path}: it is truncated, or not a slide. "
                "For an ordinary image: edgecancer classify --um-per-px N"
            ) from None
        self.um_per_px = um_per_px or self._stated_scale()
        side, span_px = preprocessing.field_px, preprocessing.field_um / self.um_per_px
        self._level = self._slide.get_best_level_for_downsample(span_px / side * (1 + SLACK))
        shrink = self._slide.level_downsamples[self._level]
        whole = side * round(span_px / shrink / side)
        near = math.isclose(whole, span_px / shrink, rel_tol=SLACK)
        self._read_px = whole if near else round(span_px / shrink)
        self.size, self.tile_px = self._slide.dimensions, round(self._read_px * shrink)
        if not MIN_SIDE_PX <= self._read_px <= MAX_READ_PX:
            raise UsageError(
                f"At {self.um_per_px} µm/px a field is {self.tile_px} px. Check the scale."
            )
        self.columns, self.rows = (math.ceil(length / self.tile_px) for length in self.size)
        # Where the scanned part begins, which QuPath counts from.
        self.origin = [
            int(self._slide.properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy"
        ]

    def _stated_scale(self) -> float:
        x, y = (float(self._slide.properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        if not (
            PLAUSIBLE_UM_PER_PX[0] <= x <= PLAUSIBLE_UM_PER_PX[1]
            and math.isclose(x, y, rel_tol=0.05)
        ):
            raise UsageError(
                f"{self.path} does not state a usable scale. Give it with --um-per-px: "
                "a 20x scan is about 0.5, and a 40x scan about 0.25."
            )
        return x

    def _read(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image:
        try:
            return self._slide.read_region(corner, level, size)
        except openslide.OpenSlideError as error:
            raise EdgeCancerError(f"{self.path} is damaged near {corner}: {error}") from None

    def places(self) -> list[tuple[int, int]]:
        """The column and row of each tile that may hold tissue, row by row."""
        level = self._slide.level_count - 1
        size, maybe = self._slide.level_dimensions[level], np.ones((self.rows, self.columns))
        step = self.tile_px / self._slide.level_downsamples[level]
        if level > self._level and size[0] * size[1] <= MAX_OVERVIEW_PIXELS and step >= 2:
            found = tissue(scale(self._read((0, 0), level, size), min(size)))
            for axis, count in enumerate(maybe.shape):
                starts = np.minimum(np.arange(count) * step, found.shape[axis] - 1).astype(int)
                found = np.add.reduceat(found, starts, axis, np.int32)
            maybe = found >= LEAST_TISSUE / 2 * step**2
        return [(column, row) for row, column in np.argwhere(maybe).tolist()]

    def region(self, column: int, row: int) -> Image.Image:
        return self._read(
            (column * self.tile_px, row * self.tile_px), self._level, (self._read_px,) * 2
        )

    def tiles(self, places: list[tuple[int, int]]) -> Iterator[Tile]:
        def look(classifier: Classifier, place: tuple[int, int]) -> Tile:
            pixels = classifier.manifest.preprocessing.read(self.region(*place))
            enough = tissue(pixels[::4, ::4]).mean() >= LEAST_TISSUE
            return Tile(*place, pixels, classifier.answer(pixels) if enough else None)

        return self.classifier.each(look, places)
