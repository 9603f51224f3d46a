"""The architectures, one row each. Listing them needs no TensorFlow."""

from dataclasses import dataclass, replace
from typing import Literal

from edgecancer.errors import unknown

DEFAULT = "rse-edge"


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. The rate rises linearly, then falls along a cosine."""

    optimizer: Literal["sgd", "muon"]
    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    warmup_share: float
    augmentation: Literal["crop", "microscope"]
    label_smoothing: float = 0.0
    # A smaller training set is repeated, so that it still gets enough steps.
    min_epoch_images: int = 0


@dataclass(frozen=True)
class Architecture:
    """A row. The counts are for five classes, and a test holds them to the built graph."""

    name: str
    builder: str  # "module:function" under edgecancer.architectures
    input_px: int
    field_px: int
    recipe: Recipe
    paper: str
    parameters: int
    macs: int


PAPER_RECIPE = Recipe("sgd", 0.05, 5e-4, 64, 120, 10 / 120, "crop")
EDGE_RECIPE = Recipe("muon", 0.01, 0.15, 32, 70, 0.05, "microscope", 0.05, 512)
RSE_PAPER = "Lung and Colon Cancer Detection Using a Deep AI Model (2024)"


def _paper_row(name: str, builder: str, parameters: int, macs: int) -> Architecture:
    return Architecture(name, f"rse:{builder}", 224, 256, PAPER_RECIPE, RSE_PAPER, parameters, macs)


ARCHITECTURES = (
    Architecture(
        "rse-edge", "rse:rse_edge", 192, 192, EDGE_RECIPE, f"after {RSE_PAPER}", 66_757, 6_284_896
    ),
    _paper_row("rse", "rse", 350_781, 158_091_200),
    _paper_row("rse-44", "rse_44", 616_501, 192_179_456),
    _paper_row("rcn", "rcn", 368_013, 204_464_024),
    _paper_row("sec", "sec", 359_335, 190_351_232),
    _paper_row("reduced-cnn", "reduced_cnn", 349_389, 158_091_200),
    _paper_row("squeezenext", "squeezenext", 606_757, 269_652_608),
)


def find_architecture(name: str) -> Architecture:
    for row in ARCHITECTURES:
        if row.name == name:
            return row
    names = (row.name for row in ARCHITECTURES)
    raise unknown("architecture", name, names, "See: edgecancer models")


def fine_tuning(recipe: Recipe) -> Recipe:
    """The recipe for starting from trained weights: shorter and gentler."""
    return replace(recipe, learning_rate=recipe.learning_rate / 2, epochs=50)
