"""Turning an image's heat maps into the pictures that `explain` writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from edgecancer import heat
from edgecancer.classifier import CLASS_MAP, Classifier
from edgecancer.errors import EdgeCancerError, unknown
from edgecancer.images import Pixels
from edgecancer.metrics import softmax
from edgecancer.pictures import overlay, save_png
from edgecancer.preprocessing import Preprocessing

SHOWN_PX = 384


class Explanation(NamedTuple):
    caption: str
    maps: dict[str, Any]  # by method, from 0 to 1


def _target(classes: Sequence[str], chosen: str | None, shares: Sequence[float]) -> int:
    if chosen is not None and chosen not in classes:
        raise unknown("class", chosen, classes)
    return classes.index(chosen) if chosen else list(shares).index(max(shares))


def from_file(classifier: Classifier, pixels: Pixels, chosen: str | None = None) -> Explanation:
    """The class activation map that a converted file computes beside its answer."""
    if CLASS_MAP not in classifier.runtime.outputs:
        raise EdgeCancerError(
            f"{classifier.file.name} has no class map. Explain its run: --run RUN"
        )
    manifest, maps = classifier.manifest, list[Any]()
    answer = classifier.conclude(classifier.score(pixels, maps))
    shares = list((answer.probabilities or {}).values())
    index = _target(manifest.classes, chosen, shares)
    withheld = f", withheld as {answer.status}" if answer.label is None else ""
    found = heat.stitched(heat.evidence(maps, index), pixels, manifest.preprocessing)
    return Explanation(f"{manifest.classes[index]} {shares[index]:.0%}{withheld}", {"cam": found})


def from_network(
    saliency: Any,
    classes: Sequence[str],
    pixels: Pixels,
    methods: Sequence[str],
    chosen: str | None = None,
) -> Explanation:
    """Maps by a `training.saliency.Saliency`: by the named methods, or by all that the network allows."""
    for method in set(methods) - set(saliency.methods):
        raise unknown("method", method, saliency.methods)
    methods = methods or [m for m in saliency.methods if saliency.has_gradient or "grad" not in m]
    tiles = saliency.preprocessing.tiles(pixels)
    shares = softmax(saliency.logits(tiles)).mean(axis=0)
    index = _target(classes, chosen, shares.tolist())
    maps = {
        method: heat.stitched(
            [saliency.methods[method](tile, index) for tile in tiles],
            pixels,
            saliency.preprocessing,
        )
        for method in methods
    }
    return Explanation(f"{classes[index]} {shares[index]:.0%}, uncalibrated", maps)


def write_overlays(
    path: str, explanation: Explanation, preprocessing: Preprocessing, stem: Path, in_grid: bool
) -> dict[str, Image.Image]:
    """Write each map over the image, plain and emphasised, and return small ones for the grid."""
    shown = preprocessing.at(SHOWN_PX).read(path)
    pictures = {}
    for method, found in explanation.maps.items():
        pictures[method] = overlay(shown, found)
        pictures[f"{method}-emphasised"] = overlay(shown, heat.emphasised(found))
    for title, picture in pictures.items():
        save_png(stem.with_name(f"{stem.name}.{title}.png"), picture)
    if not in_grid:
        return {}
    return {
        title: ImageOps.pad(picture, (heat.CELL_PX,) * 2, color="white")
        for title, picture in ({"image": Image.fromarray(shown)} | pictures).items()
    }
