"""How a model sees an image: which fields it is cut into, and what each input of the graph gets."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from numpy.typing import NDArray

from edgecancer.errors import UsageError
from edgecancer.images import LUNG_WINDOW, Pixels, Source, Window, read_pixels

Inputs: TypeAlias = tuple[NDArray[Any], ...]
# An image up to this much longer than a whole number of fields gets no further tile.
OVERHANG = 0.05
DESCRIPTOR_SIZES = {"glpp": 192, "handcrafted": 244}


@dataclass(frozen=True)
class Feed:
    """One input of a graph: a tile after some steps, or a descriptor of that."""

    steps: tuple[str, ...] = ()
    descriptor: str | None = None
    # For a member of an ensemble that sees the field at another size: its input_px and field_px.
    sizes: tuple[int, ...] = ()

    @cached_property
    def name(self) -> str:
        """The input's name, which tells the user of a stock runtime what it must be given."""
        after = ("after", *self.steps) if self.steps else ()
        size = (f"{self.sizes[0]}of{self.sizes[1]}px",) if self.sizes else ()
        return "_".join((self.descriptor or "image", *after, *size))

    def shape(self, tile_px: int) -> tuple[int, ...]:
        side = self.sizes[0] if self.sizes else tile_px
        return (DESCRIPTOR_SIZES[self.descriptor],) if self.descriptor else (side, side, 3)

    def make(self, tile: Pixels) -> NDArray[Any]:
        if self.sizes:
            own = Preprocessing(self.sizes[0], self.sizes[1])
            (tile,) = own.tiles(own.read(tile))
        if not self.steps and not self.descriptor:
            return tile
        from edgecancer.features import DESCRIPTORS, STEPS

        for step in self.steps:
            tile = STEPS[step](tile)
        return DESCRIPTORS[self.descriptor](tile) if self.descriptor else tile


PLAIN = (Feed(),)


@dataclass(frozen=True)
class Preprocessing:
    """A field is scaled to `field_px`, its middle is the tile, and the feeds are made from that."""

    input_px: int
    field_px: int
    field_um: float | None = None
    window_hu: Window = LUNG_WINDOW
    feeds: tuple[Feed, ...] = PLAIN

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Preprocessing":
        feeds = tuple(Feed(**feed) for feed in record.get("feeds", ())) or PLAIN
        return replace(cls(**record), feeds=feeds)

    @property
    def extra(self) -> str | None:
        """The extra that a device needs for the steps outside the graph."""
        return "features" if any(feed.steps or feed.descriptor for feed in self.feeds) else None

    def check_scale(self, um_per_px: float | None) -> None:
        if um_per_px is None:
            return
        if not 0 < um_per_px < math.inf:
            raise UsageError(f"--um-per-px must be above 0, not {um_per_px}.")
        if self.field_um is None:
            raise UsageError(
                "The model does not know its own scale, so --um-per-px cannot be matched to it. "
                "Leave the option out, or train with it."
            )

    def zoom(self, um_per_px: float | None) -> float | None:
        """Model pixels per image pixel, or None where an image counts as one field."""
        if um_per_px is None or self.field_um is None:
            return None
        return self.field_px * um_per_px / self.field_um

    def at(self, field_px: int) -> "Preprocessing":
        """The same fields, whole, at another size."""
        return replace(self, input_px=field_px, field_px=field_px)

    def read(self, source: Source, um_per_px: float | None = None) -> Pixels:
        return read_pixels(source, self.field_px, self.zoom(um_per_px), self.window_hu)

    def corners(self, pixels: Pixels) -> list[tuple[int, int]]:
        """The top and left of tiles that cover the pixels evenly, row by row."""
        margin = (self.field_px - self.input_px) // 2
        return [
            (top + margin, left + margin)
            for top in _starts(pixels.shape[0], self.field_px)
            for left in _starts(pixels.shape[1], self.field_px)
        ]

    def tiles(self, pixels: Pixels) -> list[Pixels]:
        """Views of (input_px, input_px, 3)."""
        side = self.input_px
        return [pixels[top : top + side, left : left + side] for top, left in self.corners(pixels)]

    def inputs(self, tile: Pixels) -> Inputs:
        return tuple(feed.make(tile) for feed in self.feeds)


def _starts(length: int, side: int) -> list[int]:
    count = math.ceil(length / side - OVERHANG)
    if count <= 1:
        return [(length - side) // 2]
    return [round(index * (length - side) / (count - 1)) for index in range(count)]
