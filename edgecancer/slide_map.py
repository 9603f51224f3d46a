"""A slide's picture: the tissue, and beside it each tile in its class's colour."""

from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgecancer.pictures import PALETTE
from edgecancer.slides import Slide, Strip

WITHHELD, GREY = "withheld", (150, 150, 150)
BENIGN_COLOURS, CANCER_COLOURS = ([PALETTE[n] for n in own] for own in ((0, 2, 5), (1, 4, 3, 7, 6)))
MAP_PX = 800
LINE_PX = 24


class SlideMap:
    """A withheld tile is hatched grey."""

    def __init__(self, slide: Slide) -> None:
        manifest, cool, warm = (
            slide.classifier.manifest,
            cycle(BENIGN_COLOURS),
            cycle(CANCER_COLOURS),
        )
        self.colours = {k: next(cool if k in manifest.benign else warm) for k in manifest.classes}
        self.colours[WITHHELD] = GREY
        self.cell = cell = int(np.clip(MAP_PX // max(slide.columns, slide.rows), 3, 64))
        self._tissue = Image.new("RGB", (slide.columns * cell, slide.rows * cell), "white")
        self._tiles: list[tuple[int, int, str]] = []

    def add(self, strip: Strip) -> None:
        top = strip.row * self.cell
        self._tissue.paste(strip.thumbnail, (strip.column * self.cell, top))
        for column, answer in strip.answers.items():
            self._tiles.append((column * self.cell, top, answer.label or WITHHELD))

    def _tinted(self) -> Image.Image:
        cell, grey = self.cell, self._tissue.convert("L").convert("RGB")
        stamps = {
            name: np.full((cell, cell, 3), rgb, np.uint8) for name, rgb in self.colours.items()
        }
        stamps[WITHHELD][np.indices((cell, cell)).sum(axis=0) % min(cell, 6) == 0] = 255
        colours = np.array(grey)
        for left, top, name in self._tiles:
            colours[top : top + cell, left : left + cell] = stamps[name]
        return Image.blend(grey, Image.fromarray(colours), 0.7)

    def picture(self, counts: dict[str, int]) -> Image.Image:
        width, height = self._tissue.size
        size = max(2 * width, 320), height + LINE_PX * len(self.colours) + 8
        sheet, font = Image.new("RGB", size, "white"), ImageFont.load_default(16)
        sheet.paste(self._tissue)
        sheet.paste(self._tinted(), (width, 0))
        pen = ImageDraw.Draw(sheet)
        for line, (name, colour) in enumerate(self.colours.items()):
            top = height + 8 + line * LINE_PX
            pen.rectangle((8, top, 26, top + 18), colour)
            pen.text((34, top), f"{name}: {counts.get(name, 0)} tiles", "black", font)
        return sheet
