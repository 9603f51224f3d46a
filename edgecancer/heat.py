"""Heat maps over a whole image, and the one that a converted file gives without TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgecancer.images import Pixels
from edgecancer.pictures import enlarged
from edgecancer.preprocessing import Preprocessing

# The D1/D2 paper's sigmoid.
STEEPNESS, MIDPOINT = 50, 0.5
CELL_PX, TEXT_PX = 224, 20


def stitched(
    maps: Sequence[Any], pixels: Pixels, preprocessing: Preprocessing, shrink: int = 4
) -> Any:
    """The tiles' maps in their places, as one from 0 to 1. Evidence against the class is 0."""
    total, count = np.zeros((2, *(length // shrink for length in pixels.shape[:2])))
    side = preprocessing.input_px // shrink
    for (top, left), one in zip(preprocessing.corners(pixels), maps, strict=True):
        place = np.s_[top // shrink : top // shrink + side, left // shrink : left // shrink + side]
        total[place] += enlarged(one, side, side)
        count[place] += 1
    heat = np.maximum(total, 0) / np.maximum(count, 1)
    return heat / (heat.max() or 1)


def evidence(class_maps: Sequence[Any], index: int) -> list[Any]:
    """Where each tile speaks for a class more than for the average class."""
    return [one[..., index] - one.mean(axis=2) for one in class_maps]


def emphasised(heat: Any) -> Any:
    return 1 / (1 + np.exp(-STEEPNESS * (heat - MIDPOINT)))


def grid(rows: Sequence[tuple[str, Mapping[str, Image.Image]]]) -> Image.Image:
    """A captioned row an image, and a titled column a picture of it."""
    columns, font = list(rows[0][1]), ImageFont.load_default(13)
    sheet = Image.new(
        "RGB", (len(columns) * (CELL_PX + 4), TEXT_PX + len(rows) * (CELL_PX + TEXT_PX)), "white"
    )
    pen = ImageDraw.Draw(sheet)
    for column, title in enumerate(columns):
        left = column * (CELL_PX + 4)
        pen.text((left + 2, 3), title, "black", font)
        for row, (_, pictures) in enumerate(rows):
            sheet.paste(pictures[title], (left, TEXT_PX + row * (CELL_PX + TEXT_PX)))
    for row, (caption, _) in enumerate(rows):
        pen.text((2, (row + 1) * (CELL_PX + TEXT_PX) + 2), caption, "black", font)
    return sheet
