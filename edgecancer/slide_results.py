"""What `slide` writes: a table, a map, a summary, and GeoJSON for QuPath."""

import json
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgecancer.cases import Case
from edgecancer.classifier import Prediction
from edgecancer.errors import EdgeCancerError
from edgecancer.files import atomic_folder, write_json
from edgecancer.pictures import PALETTE, save_png
from edgecancer.progress import SILENT, Progress
from edgecancer.slides import Slide, Tile
from edgecancer.tables import csv_line

FORMAT_VERSION = 1
FILES = TABLE, GEOJSON, MAP, SUMMARY = "tiles.csv", "tiles.geojson", "heatmap.png", "summary.json"
WITHHELD, GREY = "withheld", (150, 150, 150)
BENIGN_COLOURS, CANCER_COLOURS = ([PALETTE[n] for n in own] for own in ((0, 2, 5), (1, 4, 3, 7, 6)))
MAP_PX = 900
LINE_PX = 24


class _Map:
    """The tissue, and beside it each tile in its class's colour. A withheld tile is hatched grey."""

    def __init__(self, slide: Slide, colours: dict[str, Any]) -> None:
        self.cell = cell = int(np.clip(MAP_PX // max(slide.columns, slide.rows), 3, 64))
        self.colours = colours
        self.panels = np.full((2, slide.rows * cell, slide.columns * cell, 3), 255, np.uint8)
        self.hatch = np.indices((cell, cell)).sum(axis=0) % min(cell, 6) == 0

    def add(self, tile: Tile) -> None:
        cell = self.cell
        plain, tinted = self.panels[:, tile.row * cell :, tile.column * cell :][:, :cell, :cell]
        # Every few pixels is as good a picture at this size, for a sixteenth of the work.
        step = max(len(tile.pixels) // cell // 2, 1)
        plain[:] = Image.fromarray(tile.pixels[::step, ::step]).resize(
            (cell, cell), Image.Resampling.BOX
        )
        if tile.answer:
            tinted[:] = 0.3 * plain[..., 1:2] + 0.7 * np.array(
                self.colours[tile.answer.label or WITHHELD]
            )
            if not tile.answer.label:
                tinted[self.hatch] = 235

    def picture(self, counts: dict[str, int]) -> Image.Image:
        both = Image.fromarray(np.hstack(list(self.panels)))
        size = max(both.width, 320), both.height + LINE_PX * len(self.colours) + 8
        sheet, font = Image.new("RGB", size, "white"), ImageFont.load_default(16)
        sheet.paste(both)
        pen = ImageDraw.Draw(sheet)
        for line, (name, colour) in enumerate(self.colours.items()):
            top = both.height + 8 + line * LINE_PX
            pen.rectangle((8, top, 26, top + 18), colour)
            pen.text((34, top), f"{name}: {counts.get(name, 0)} tiles", "black", font)
        return sheet


def _feature(box: list[int], answer: Prediction, colours: dict[str, Any]) -> dict[str, Any]:
    x, y, width, height = box
    ring = [[x, y], [x + width, y], [x + width, y + height], [x, y + height], [x, y]]
    name = answer.label or WITHHELD
    properties: dict[str, Any] = {
        "objectType": "tile",
        "classification": {"name": name, "color": colours[name]},
    }
    if answer.label:
        properties["measurements"] = {f"p {k}": p for k, p in (answer.probabilities or {}).items()}
    else:
        properties["name"] = answer.status
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def check_replaceable(out: Path, overwrite: bool) -> None:
    names = {path.name for path in out.iterdir()} if out.exists() else set()
    if names - set(FILES):
        raise EdgeCancerError(f"{out} holds other files. Give an empty or new folder as --out.")
    if names and not overwrite:
        raise EdgeCancerError(
            f"{out} holds a slide's results. Give another --out, or add --overwrite."
        )


def write_results(slide: Slide, out: Path, progress: Progress = SILENT) -> dict[str, Any]:
    """Classify the slide's tissue and return the summary. The folder appears whole or not at all."""
    manifest, places = slide.classifier.manifest, slide.places()
    cool, warm = cycle(BENIGN_COLOURS), cycle(CANCER_COLOURS)
    colours = {name: next(cool if name in manifest.benign else warm) for name in manifest.classes}
    colours[WITHHELD] = GREY
    case, heat, keys = (
        Case(slide.path.name, manifest),
        _Map(slide, colours),
        ("status", "label", "confidence", "reason"),
    )
    with atomic_folder(out) as folder:
        with (
            open(folder / TABLE, "w", encoding="utf-8") as table,
            open(folder / GEOJSON, "w") as geojson,
        ):
            table.write(
                csv_line(
                    ["x", "y", "width", "height", *keys, *(f"p_{k}" for k in manifest.classes)]
                )
            )
            geojson.write('{"type": "FeatureCollection", "features": [')
            comma = ""
            for done, tile in enumerate(slide.tiles(places), 1):
                heat.add(tile)
                progress.step("Classifying tiles", done, len(places))
                if answer := tile.answer:
                    case.add(answer)
                    corner = np.array([tile.column, tile.row]) * slide.tile_px
                    size = np.minimum(slide.tile_px, slide.size - corner).tolist()
                    cells = [getattr(answer, key) for key in keys]
                    table.write(
                        csv_line(
                            [
                                *corner.tolist(),
                                *size,
                                *cells,
                                *(answer.probabilities or {}).values(),
                            ]
                        )
                    )
                    feature = _feature([*(corner - slide.origin).tolist(), *size], answer, colours)
                    geojson.write(f"{comma}\n{json.dumps(feature)}")
                    comma = ","
            geojson.write("\n]}\n")
        verdict = case.summary()
        summary = {
            "format_version": FORMAT_VERSION,
            "slide": verdict.case,
            "model": slide.classifier.digest,
            **{key: getattr(verdict, key) for key in ("status", "label", "reason", "counts")},
            "tiles": verdict.images,
            "tissue_mm2": round(verdict.images * (slide.tile_px * slide.um_per_px / 1000) ** 2, 3),
            "size_px": slide.size,
            "um_per_px": slide.um_per_px,
            "tile_px": slide.tile_px,
            "scale_note": manifest.scale_note,
        }
        save_png(folder / MAP, heat.picture({**case.labels, WITHHELD: case.withheld.total()}))
        write_json(folder / SUMMARY, summary)
    return summary
