"""The ImageNet backbones, and where their weights come from."""

from dataclasses import dataclass
from pathlib import Path

from edgecancer.errors import EdgeCancerError, unknown

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
HALVES = ((0.5,) * 3, (0.5,) * 3)


@dataclass(frozen=True)
class Backbone:
    hub_name: str | None
    # Of pixels from 0 to 1: each channel's mean, then its deviation.
    statistics: tuple[tuple[float, ...], ...]
    # What its batch normalisation adds to a variance.
    epsilon: float = 1e-5


BACKBONES = {
    "densenet201": Backbone("timm/densenet201.tv_in1k", IMAGENET),
    "resnet50": Backbone("timm/resnet50.a1_in1k", IMAGENET),
    "efficientnet_b0": Backbone("timm/efficientnet_b0.ra_in1k", IMAGENET),
    "inception_v3": Backbone("timm/inception_v3.tv_in1k", HALVES, 1e-3),
    "vgg19": Backbone("timm/vgg19.tv_in1k", IMAGENET),
    # torchvision publishes these only as a pickle.
    "googlenet": Backbone(None, HALVES, 1e-3),
}
OTHERWISE = "Give a .safetensors file with --weights, or another --backbone. See docs/papers.md."


def weights_source(backbone: str, given: str | None) -> str:
    """The file or hub name that was given, or else the backbone's own hub name."""
    if backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    source = given or BACKBONES[backbone].hub_name
    if source is None:
        raise EdgeCancerError(f"No hub is known to have weights for {backbone}. {OTHERWISE}")
    return source


def is_file_name(source: str) -> bool:
    return Path(source).exists() or source.count("/") != 1 or source.endswith(".safetensors")


def fetch(source: str) -> Path:
    """The weights as a local file. A hub name is downloaded once, into the hub's own cache."""
    if is_file_name(source):
        if not Path(source).is_file():
            raise EdgeCancerError(f"The weights {source} are not a file. {OTHERWISE}")
        return Path(source)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except (OSError, ValueError):
        raise EdgeCancerError(
            f"Cannot download the weights {source} from Hugging Face. {OTHERWISE}"
        ) from None
