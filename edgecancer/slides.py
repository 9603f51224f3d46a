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
BLOCK_PX = 1536
MAX_OVERVIEW_PIXELS = 16_000_000
# Tissue is sought at this many pixels a tile, and measured at twice as many.
GLANCE_PX = 16
LEAST_TISSUE = 0.2


class Block(NamedTuple):
    columns: range
    rows: range

    def size(self, tile_px: int) -> tuple[int, int]:
        return len(self.columns) * tile_px, len(self.rows) * tile_px


class Strip(NamedTuple):
    """Neighbouring tiles of one row."""

    column: int
    row: int
    thumbnail: Image.Image
    answers: dict[int, Prediction]  # by column; glass has none


def _runs(flags: Any) -> Any:
    """The start and stop of each stretch of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2).tolist()


def _sample(image: Image.Image, block: Block, tile_px: int) -> Pixels:
    """A block's image at `tile_px` a tile, by picking pixels: it costs next to nothing."""
    size = block.size(tile_px)
    return scale(image.resize(size, Image.Resampling.NEAREST), min(size))


def _tissue_shares(pixels: Pixels, tile_px: int) -> Any:
    """How much of each tile is stained or dense. Glass is pale and grey; what was not scanned is black."""
    grid = pixels.reshape(len(pixels) // tile_px, tile_px, -1, tile_px, 3)
    red, green, blue = (grid[..., channel] for channel in range(3))
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    return ((high > 30) & ((high - low > 15) | (high < 190))).mean(axis=(1, 3))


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

    def blocks(self) -> list[Block]:
        """Patches of the grid, each small enough for its part of the file to stay in OpenSlide's cache."""
        across = max(BLOCK_PX // self._read_px, 1)
        down = max(across // 2, 1)
        return [
            Block(range(self.columns)[left : left + across], range(self.rows)[top : top + down])
            for top in range(0, self.rows, down)
            for left in range(0, self.columns, across)
        ]

    def _read(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image:
        try:
            return self._slide.read_region(corner, level, size)
        except openslide.OpenSlideError as error:
            raise EdgeCancerError(f"{self.path} is damaged near {corner}: {error}") from None

    def _promising(self) -> Any:
        """Which tiles may hold tissue, by a small and much coarser level. Without one, any may."""
        grid = Block(range(self.columns), range(self.rows))
        finest = self._slide.get_best_level_for_downsample(self.tile_px / GLANCE_PX)
        for level in range(finest, self._slide.level_count):
            step = self.tile_px / self._slide.level_downsamples[level]
            size = round(self.columns * step), round(self.rows * step)
            if 2 <= step <= self._read_px / 3 and math.prod(size) <= MAX_OVERVIEW_PIXELS:
                # In one piece: from any other corner, OpenSlide may have to resample the level.
                tile_px = min(int(step), GLANCE_PX)
                glance = _sample(self._read((0, 0), level, size), grid, tile_px)
                return _tissue_shares(glance, tile_px) >= LEAST_TISSUE / 2
        return np.ones((self.rows, self.columns), bool)

    def _strip(self, classifier: Classifier, run: Block, thumbnail_px: int) -> Strip:
        """Neighbours are read and scaled together, which is quicker. Glass is not scaled at all."""
        corner, wide = (run.columns[0] * self.tile_px, run.rows[0] * self.tile_px), self._read_px
        image = self._read(corner, self._level, run.size(wide))
        side, answers = classifier.manifest.preprocessing.field_px, {}
        glance = _sample(image, run, 2 * GLANCE_PX)
        for start, stop in _runs(_tissue_shares(glance, 2 * GLANCE_PX)[0] >= LEAST_TISSUE):
            pixels = scale(image.crop((start * wide, 0, stop * wide, wide)), side)
            for at, column in enumerate(run.columns[start:stop]):
                answers[column] = classifier.answer(pixels[:, at * side : (at + 1) * side])
        thumbnail = Image.fromarray(_sample(image, run, 2 * thumbnail_px)).reduce(2)
        return Strip(run.columns[0], run.rows[0], thumbnail, answers)

    def look(self, blocks: list[Block], thumbnail_px: int) -> Iterator[list[Strip]]:
        """What is in each block, with thumbnails of `thumbnail_px` a tile."""
        promising = self._promising()

        def strips(classifier: Classifier, block: Block) -> list[Strip]:
            return [
                self._strip(
                    classifier, Block(block.columns[a:b], range(row, row + 1)), thumbnail_px
                )
                for row in block.rows
                for a, b in _runs(promising[row, block.columns])
            ]

        return self.classifier.each(strips, blocks, most_at_once=1)
