"""The network that a run starts from, and the parts of it that are fitted."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from edgecancer import architectures, runs
from edgecancer.architectures import marked, model
from edgecancer.architectures.fitted import Projection
from edgecancer.architectures.marks import head
from edgecancer.architectures.weights import Weights
from edgecancer.planning import parent_run
from edgecancer.pretrained import fetch
from edgecancer.registry import find_architecture
from edgecancer.runs import Settings
from edgecancer.training.examples import Examples, inference, outputs
from edgecancer.training.heads import Labelled, fit_head, fit_projection


def starting_network(settings: Settings) -> Any:
    keras.utils.set_random_seed(settings.seed)
    classes, design = settings.classes, settings.design
    if not settings.init:
        weights = [Weights(fetch(source)) for source in design.weights]
        row = find_architecture(settings.architecture)
        return architectures.build(row, len(classes), weights, design, settings.preprocessing)
    parent = parent_run(settings.init)
    source = architectures.load(parent.folder / runs.NETWORK)
    if settings.preprocessing.input_px != parent.settings.preprocessing.input_px:
        source = architectures.resized(source, settings.preprocessing)
    old = source.get_layer("head")
    network = model(source.inputs, head(old.input, len(classes)))
    kernel, bias = network.get_layer("head").get_weights()
    for index, name in enumerate(classes):
        if name in parent.settings.classes and isinstance(old, keras.layers.Dense):
            known = parent.settings.classes.index(name)
            kernel[:, index], bias[index] = old.kernel.numpy()[:, known], old.bias.numpy()[known]
    network.get_layer("head").set_weights([kernel, bias])
    return network


def learning_part(network: Any, settings: Settings, output: Any = None) -> Any:
    """The network from its vectors on, if all before them is frozen. It ends at `output` if given."""
    inputs = marked(network, "vector") if settings.design.frozen else network.inputs
    return model(inputs, network.output if output is None else output)


def _features(network: Any, settings: Settings, layer: Any, examples: Examples) -> Any:
    """Each tile's image, and what reaches a layer from it."""
    # An Identity, since a model may not consist of its input alone.
    reached = keras.layers.Identity()(layer.input)
    return outputs(inference(learning_part(network, settings, reached)), examples)


def fit_projections(network: Any, settings: Settings, training: Examples) -> None:
    for layer in network.layers:
        if isinstance(layer, Projection):
            fit_projection(layer, _features(network, settings, layer, training)[1], settings.seed)


def with_fitted_head(
    network: Any, settings: Settings, sides: Sequence[tuple[Examples, Sequence[int]]]
) -> Any:
    """The network with the design's head in place of its own, from training and validation sides."""
    old, labelled = network.get_layer("head"), []
    for examples, labels in sides:
        owners, features = _features(network, settings, old, examples)
        labelled.append(Labelled(features, np.asarray(labels)[owners]))
    training, validation = labelled
    new = fit_head(settings.design.head, training, validation, len(settings.classes), settings.seed)
    return model(network.inputs, new(old.input))
