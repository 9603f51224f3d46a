"""Keras networks. Each takes RGB from 0 to 255, perhaps a descriptor too, and gives logits.

The rest of the program finds its way by three kinds of layer name. `stage_*` are the feature maps
that familiarity is measured on. `vector_*` are what a frozen backbone or a descriptor hands to the
layers that are trained. `head` turns the last features into logits.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from edgecancer.preprocessing import Preprocessing
from edgecancer.quiet import quiet
from edgecancer.registry import Architecture, Design

# TensorFlow reads these once, on import. It leaves oneDNN off on CPUs without AVX-512,
# where training is nevertheless 1.3 to 1.7 times as fast with it.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
with quiet():
    import keras

    # Importing these registers the layers that saved networks name.
    from edgecancer.architectures import fitted, layers  # noqa: F401


@dataclass(frozen=True)
class Parts:
    """What a builder makes logits from."""

    image: Any
    descriptor: Any  # None for a row that has none
    maps: list[Any]  # each backbone's last feature map
    classes: int
    design: Design


def graph_inputs(preprocessing: Preprocessing) -> list[Any]:
    return [
        keras.Input(feed.shape(preprocessing.input_px), name=feed.name)
        for feed in preprocessing.feeds
    ]


def build(
    row: Architecture,
    classes: int,
    weights: Sequence[Any] = (),
    design: Design | None = None,
    preprocessing: Preprocessing | None = None,
) -> Any:
    """A new network. It is random but for its backbones, which need a `Weights` each."""
    from edgecancer.architectures.backbones import backbone

    design, inputs = design or row.design, graph_inputs(preprocessing or row.preprocessing())
    maps: list[Any] = []
    for name, source in zip(design.backbones, weights, strict=True):
        maps.append(backbone(name, inputs[0], source, first_stage=10 * len(maps)))
    module, function = row.builder.split(":")
    parts = Parts(inputs[0], inputs[1] if inputs[1:] else None, maps, classes, design)
    return model(inputs, getattr(import_module(f"{__name__}.{module}"), function)(parts))


def resized(network: Any, preprocessing: Preprocessing) -> Any:
    """A copy of a network that ends in a mean, with its weights, for tiles of another size."""
    copy = keras.models.clone_model(network, packed(graph_inputs(preprocessing)))
    copy.set_weights(network.get_weights())
    return copy


def model(inputs: Sequence[Any], outputs: Any) -> Any:
    return keras.Model(packed(inputs), outputs)


def packed(inputs: Sequence[Any]) -> Any:
    """Inputs as Keras wants them: a lone one by itself."""
    return list(inputs) if inputs[1:] else inputs[0]


def marked(network: Any, kind: str) -> list[Any]:
    """The outputs of the `stage` or `vector` layers, in the order of their numbers."""
    found = [layer for layer in network.layers if layer.name.startswith(f"{kind}_")]
    return [layer.output for layer in sorted(found, key=lambda one: int(one.name[len(kind) + 1 :]))]


def has_class_map(network: Any) -> bool:
    """Whether the logits are a dense layer on the last stage's mean, and so have a map."""
    pool, head = network.layers[-2:]
    return (
        isinstance(head, keras.layers.Dense)
        and isinstance(pool, keras.layers.GlobalAveragePooling2D)
        and pool.input is marked(network, "stage")[-1]
    )


def load(path: Path) -> Any:
    """A saved network."""
    return keras.saving.load_model(path, compile=False)


def count_parameters(network: Any) -> int:
    """The learnt and the fitted numbers, as papers count them: without normalisation statistics."""
    learnt = [w for w in network.weights if w.trainable or w.name.startswith(fitted.PREFIX)]
    return sum(math.prod(weight.shape) for weight in learnt)


def count_macs(network: Any) -> int:
    """The multiply-accumulates of its convolutions, dense layers and projections, for one tile."""
    return sum(
        math.prod(weight.shape) * math.prod(layer.output.shape[1:-1])
        for layer in network.layers
        for weight in layer.weights
        if len(weight.shape) > 1
    )
