"""Keras networks. Each takes (batch, side, side, 3) RGB from 0 to 255 and gives logits.

Layers named `stage_*` are the feature maps that familiarity is measured on. The layer `head`
turns the last one's mean into logits, so the same weights also give a class map.
"""

import math
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from edgecancer.quiet import quiet
from edgecancer.registry import Architecture

# TensorFlow reads these once, on import. It leaves oneDNN off on CPUs without AVX-512,
# where training is nevertheless 1.3 to 1.7 times as fast with it.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
with quiet():
    import keras


def build(architecture: Architecture, classes: int) -> Any:
    """A new network with random weights."""
    module, function = architecture.builder.split(":")
    return getattr(import_module(f"{__name__}.{module}"), function)(architecture.input_px, classes)


def load(path: Path) -> Any:
    """A saved network."""
    import_module(f"{__name__}.layers")  # registers the layers that the file names
    return keras.saving.load_model(path, compile=False)


def count_parameters(network: Any) -> int:
    """The learnt numbers, as papers count them: without normalisation statistics."""
    return sum(math.prod(weight.shape) for weight in network.trainable_weights)
