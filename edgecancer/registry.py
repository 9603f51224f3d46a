"""The architectures, one row each. Listing them needs no TensorFlow."""

from dataclasses import dataclass, replace
from typing import Literal

from edgecancer.errors import unknown
from edgecancer.preprocessing import Feed, Preprocessing

DEFAULT = "rse-edge"
# Heads that are fitted to a trained network's last features, in place of its last dense layer.
FITTED_HEADS = ("svm", "knn", "tree", "hopfield")
DEEP_HEAD = "20-layers"
BALANCES = ("weights", "down", "repeat")


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. Adam's rate is constant. The others' rises, then follows a cosine."""

    optimizer: Literal["sgd", "muon", "adam"]
    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    warmup_share: float
    augmentation: Literal["crop", "microscope"]
    label_smoothing: float = 0.0
    # A smaller training set is repeated, so that it still gets enough steps.
    min_epoch_images: int = 0
    # Training stops after this many epochs with no new low in validation loss. 0 never stops it.
    patience: int = 0
    balance: str = BALANCES[0]
    # Pairs of a class and how many times its images are repeated, after balancing.
    repeats: tuple[tuple[str, int], ...] = ()
    # The share of "microscope" training views that keep their own colours.
    own_colours: float = 0.0


@dataclass(frozen=True)
class Design:
    """The parts of a network that options can change."""

    backbones: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()  # for each backbone, a hub name or a file
    whole: bool = False  # whether the backbones are trained too
    head: str = "dense"

    @property
    def frozen(self) -> bool:
        return bool(self.backbones) and not self.whole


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
    design: Design = Design()
    steps: tuple[str, ...] = ()
    descriptor: str | None = None
    # The input size when the backbone is trained too. None where it cannot be.
    whole_px: int | None = None

    def preprocessing(self) -> Preprocessing:
        described = (Feed(self.steps, self.descriptor),) if self.descriptor else ()
        return Preprocessing(self.input_px, self.field_px, feeds=(Feed(self.steps), *described))


PAPER_RECIPE = Recipe("sgd", 0.05, 1.5e-3, 64, 120, 10 / 120, "crop", 0.05)
EDGE_RECIPE = Recipe("muon", 0.01, 0.15, 32, 100, 0.05, "microscope", 0.05, 512, own_colours=0.5)
COLONNET_RECIPE = replace(EDGE_RECIPE, epochs=25, augmentation="crop", own_colours=0)
DENSE_RECIPE = Recipe("adam", 1e-5, 0, 64, 40, 0, "crop", min_epoch_images=1024, patience=5)
HEAD_RECIPE = replace(DENSE_RECIPE, learning_rate=1e-3)
WHOLE_RECIPE = replace(DENSE_RECIPE, batch_size=16, epochs=120, min_epoch_images=0)
RSE_PAPER = "Lung and Colon Cancer Detection Using a Deep AI Model (2024)"
DENSE_PAPER = "Colon and Lung Cancer Classification from Multi-Modal Images"
COLONNET_PAPER = "A Novel Heteromorphous Convolutional Neural Network"
SMADTL_PAPER = "Optimal Deep Transfer Learning Based Colorectal Cancer Detection"
FUSION_PAPER = "Hybrid Systems with Fused Features"
ENHANCEMENT = ("constancy", "average", "clahe")


def _rse(name: str, parameters: int, macs: int) -> Architecture:
    builder = f"rse:{name.replace('-', '_')}"
    return Architecture(name, builder, 224, 256, PAPER_RECIPE, RSE_PAPER, parameters, macs)


def _dense(name: str, parameters: int, macs: int) -> Architecture:
    row = Architecture(name, f"dense:{name}", 224, 224, DENSE_RECIPE, DENSE_PAPER, parameters, macs)
    return replace(row, design=Design(("densenet201",)), whole_px=256)


def _colonnet(name: str, parameters: int, macs: int, descriptor: str | None = None) -> Architecture:
    builder = "colonnet:colonnet"
    row = Architecture(name, builder, 192, 192, COLONNET_RECIPE, COLONNET_PAPER, parameters, macs)
    return replace(row, steps=("macenko",), descriptor=descriptor)


def _efficient(name: str, head: str, parameters: int, macs: int) -> Architecture:
    builder = "dense:dense_efficientnet"
    row = Architecture(name, builder, 150, 150, HEAD_RECIPE, SMADTL_PAPER, parameters, macs)
    return replace(row, design=Design(("efficientnet_b0",), head=head), whole_px=150)


def _fusion(kind: str, parameters: int, macs: int) -> Architecture:
    """`kind` names one backbone, or says when the features of both are merged."""
    name, builder = f"fusion-{kind}", "fusion:together" if kind == "before-pca" else "fusion:apart"
    backbones = ("googlenet", "vgg19") if kind.endswith("pca") else (kind.partition("-")[0],)
    descriptor = "handcrafted" if kind.endswith("handcrafted") else None
    row = Architecture(name, builder, 224, 224, HEAD_RECIPE, FUSION_PAPER, parameters, macs)
    return replace(row, design=Design(backbones), steps=ENHANCEMENT, descriptor=descriptor)


ARCHITECTURES = (
    Architecture(
        "rse-edge", "rse:rse_edge", 192, 192, EDGE_RECIPE, f"after {RSE_PAPER}", 53_837, 5_856_416
    ),
    _rse("rse", 350_781, 158_091_200),
    _rse("rse-44", 616_501, 192_179_456),
    _rse("rcn", 368_013, 204_464_024),
    _rse("sec", 359_335, 190_351_232),
    _rse("reduced-cnn", 349_389, 158_091_200),
    _rse("squeezenext", 606_757, 269_652_608),
    _dense("d1", 23_210_891, 3_923_434_880),
    _dense("d2", 23_317_219, 3_923_541_152),
    _colonnet("colonnet", 163_741, 15_437_520),
    _colonnet("colonnet-glpp", 165_085, 15_438_480, "glpp"),
    _efficient("dense-efficientnet", "dense", 5_560_991, 196_067_088),
    _efficient("smadtl", "hopfield", 5_560_991, 196_067_088),
    _fusion("googlenet", 6_069_823, 1_497_977_840),
    _fusion("vgg19", 20_267_599, 19_508_821_488),
    _fusion("after-pca", 26_337_297, 21_006_799_228),
    _fusion("before-pca", 26_771_657, 21_007_233_588),
    _fusion("googlenet-handcrafted", 6_075_191, 1_497_982_720),
    _fusion("vgg19-handcrafted", 20_272_967, 19_508_826_368),
)


def find_architecture(name: str) -> Architecture:
    for row in ARCHITECTURES:
        if row.name == name:
            return row
    names = (row.name for row in ARCHITECTURES)
    raise unknown("architecture", name, names, "See: edgecancer models")


def fine_tuning(recipe: Recipe) -> Recipe:
    """The recipe for starting from trained weights: shorter and gentler."""
    return replace(recipe, learning_rate=recipe.learning_rate / 2, epochs=min(recipe.epochs, 50))
