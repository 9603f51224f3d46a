"""Applying the options of `train` that change a registry row, and refusing those that do not fit it."""

from dataclasses import dataclass, replace

from edgecancer.errors import UsageError, unknown
from edgecancer.preprocessing import Preprocessing
from edgecancer.pretrained import weights_source
from edgecancer.registry import (
    BALANCES,
    DEEP_HEAD,
    FITTED_HEADS,
    WHOLE_RECIPE,
    Architecture,
    Design,
    Recipe,
    fine_tuning,
)
from edgecancer.runs import Settings

STAINS = ("macenko", "none")
INPUT_PX = range(64, 768 + 1, 16)


@dataclass(frozen=True)
class Variant:
    """What is not given stays as the row has it."""

    backbones: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()
    whole: bool = False
    stain: str | None = None
    head: str | None = None
    balance: str | None = None
    repeats: tuple[tuple[str, int], ...] = ()
    input_px: int | None = None
    own_colours: float | None = None


def _design(row: Architecture, variant: Variant) -> Design:
    count = len(row.design.backbones)
    for option, given in (("--backbone", variant.backbones), ("--weights", variant.weights)):
        if given and len(given) != count:
            raise UsageError(
                f"{row.name} has {count} backbone(s), and {option} names {len(given)}."
            )
    if variant.whole and not row.whole_px:
        raise UsageError(
            f"--whole is for a backbone that can be trained, which {row.name} has not."
        )
    backbones = variant.backbones or row.design.backbones
    weights = tuple(map(weights_source, backbones, variant.weights or [None] * count))
    return replace(row.design, backbones=backbones, weights=weights, whole=variant.whole)


def _preprocessing(row: Architecture, variant: Variant) -> Preprocessing:
    if variant.stain:
        others = tuple(step for step in row.steps if step != "macenko")
        row = replace(row, steps=("macenko",) * (variant.stain == "macenko") + others)
    return (
        row.preprocessing().at(row.whole_px)
        if variant.whole and row.whole_px
        else row.preprocessing()
    )


def _resized(view: Preprocessing, row: Architecture, input_px: int | None) -> Preprocessing:
    """The same share of the same field, in more or fewer pixels."""
    if input_px is None:
        return view
    if row.design.backbones or row.descriptor:
        raise UsageError(f"{row.name} has a backbone or a descriptor, and so takes no --input-px.")
    if input_px not in INPUT_PX:
        raise UsageError(
            f"--input-px must be a multiple of {INPUT_PX.step} from {INPUT_PX[0]} to {INPUT_PX[-1]}."
        )
    return replace(
        view, input_px=input_px, field_px=round(view.field_px * input_px / view.input_px)
    )


def shape_row(
    row: Architecture, variant: Variant, parent: Settings | None = None
) -> tuple[Design, Preprocessing, Recipe]:
    """A run that is fine-tuned keeps its parent's network, all but the head."""
    deep = [DEEP_HEAD] if row.builder.startswith("fusion") and not parent else []
    for kind, value, choices in (
        ("stain normalisation", variant.stain, STAINS),
        (f"head for {row.name}", variant.head, ("dense", *FITTED_HEADS, *deep)),
        ("balance", variant.balance, BALANCES),
    ):
        if value is not None and value not in choices:
            raise unknown(kind, value, choices)
    if parent and (variant.backbones or variant.weights or variant.whole or variant.stain):
        raise UsageError("With --init, leave out --backbone, --weights, --whole and --stain.")
    design = parent.design if parent else _design(row, variant)
    recipe = WHOLE_RECIPE if design.whole else row.recipe
    recipe = replace(recipe, balance=variant.balance or recipe.balance, repeats=variant.repeats)
    if variant.own_colours is not None:
        if recipe.augmentation != "microscope":
            raise UsageError(f"{row.name}'s recipe varies no colour. Leave out --own-colours.")
        if not 0 <= variant.own_colours <= 1:
            raise UsageError("--own-colours is a share from 0 to 1.")
        recipe = replace(recipe, own_colours=variant.own_colours)
    view = parent.preprocessing if parent else _preprocessing(row, variant)
    return (
        replace(design, head=variant.head or design.head),
        _resized(view, row, variant.input_px),
        fine_tuning(recipe) if parent else recipe,
    )
