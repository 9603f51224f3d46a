"""Backbone weights that need no download."""

from safetensors.numpy import save_file

from benchmarks.backbone_probes import made_up
from edgecancer.architectures import graph_inputs
from edgecancer.architectures.backbones import backbone
from edgecancer.architectures.weights import Weights
from edgecancer.preprocessing import Preprocessing


class MadeUp(Weights):
    """Whatever a builder asks for: at full size or, if `small`, narrow and one block deep."""

    def __init__(self, small=False):
        self.small, self.tensors, self.given = small, {}, {}

    def take(self, name, shape):
        if self.small and len(shape) == 4 and not name.endswith(("dw.weight", "expand.weight")):
            shape = (max(shape[0] // 16, 8), *shape[1:])
        # EfficientNet's gates halve the signal in every block, until only the biases are left.
        self.given[name] = made_up(name, shape) * (3 if name.endswith("dw.weight") else 1)
        return self.given[name].copy()

    def repeats(self, prefix, usual):
        return 1 if self.small else usual


def write_weights(name, folder, small=True):
    weights, (image,) = MadeUp(small), graph_inputs(Preprocessing(224, 224))
    backbone(name, image, weights)
    save_file(weights.given, folder / f"{name}.safetensors")
    return str(folder / f"{name}.safetensors")
