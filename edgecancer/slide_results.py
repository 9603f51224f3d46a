"""What `slide` writes: a table, a map, a summary, and GeoJSON for QuPath."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgecancer.cases import Case
from edgecancer.classifier import Prediction
from edgecancer.errors import EdgeCancerError
from edgecancer.files import atomic_folder, write_json
from edgecancer.pictures import save_png
from edgecancer.progress import SILENT, Progress
from edgecancer.slide_map import WITHHELD, SlideMap
from edgecancer.slides import Slide
from edgecancer.tables import csv_line

FORMAT_VERSION = 1
FILES = TABLE, GEOJSON, MAP, SUMMARY = "tiles.csv", "tiles.geojson", "heatmap.png", "summary.json"
BOX, ANSWER = ("x", "y", "width", "height"), ("status", "label", "confidence", "reason")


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


def _tiles(slide: Slide, heat: SlideMap, progress: Progress) -> Iterator[tuple[Any, Prediction]]:
    """Each tissue tile's `BOX` and answer, drawn on the map as it comes."""
    blocks, side, (width, height) = slide.blocks(), slide.tile_px, slide.size
    for done, strips in enumerate(slide.look(blocks, heat.cell), 1):
        progress.step("Classifying the slide", done, len(blocks))
        for strip in strips:
            heat.add(strip)
            for column, answer in strip.answers.items():
                x, y = column * side, strip.row * side
                yield (x, y, min(side, width - x), min(side, height - y)), answer


def write_results(slide: Slide, out: Path, progress: Progress = SILENT) -> dict[str, Any]:
    """Classify the slide's tissue and return the summary. The folder appears whole or not at all."""
    manifest, (left, top) = slide.classifier.manifest, slide.origin
    case, heat = Case(slide.path.name, manifest), SlideMap(slide)
    with atomic_folder(out) as folder:
        with (
            open(folder / TABLE, "w", encoding="utf-8") as table,
            open(folder / GEOJSON, "w") as geojson,
        ):
            table.write(csv_line([*BOX, *ANSWER, *(f"p_{name}" for name in manifest.classes)]))
            geojson.write('{"type": "FeatureCollection", "features": [')
            for index, ((x, y, *size), answer) in enumerate(_tiles(slide, heat, progress)):
                case.add(answer)
                cells, shares = (getattr(answer, key) for key in ANSWER), answer.probabilities or {}
                table.write(csv_line([x, y, *size, *cells, *shares.values()]))
                feature = _feature([x - left, y - top, *size], answer, heat.colours)
                geojson.write(f"{',' if index else ''}\n{json.dumps(feature)}")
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
