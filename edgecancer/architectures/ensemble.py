"""Several trained networks as one."""

from collections.abc import Sequence
from typing import Any

import keras

from edgecancer.architectures import graph_inputs, model, packed
from edgecancer.preprocessing import Feed, Preprocessing


def _copy(network: Any, inputs: list[Any], number: int, members: int) -> Any:
    """The network's logits on other inputs, through layers whose names are its own."""

    def renamed(layer: Any) -> Any:
        kind, _, index = layer.name.partition("_")
        name = f"stage_{int(index) * members + number}" if kind == "stage" else None
        config = layer.get_config() | {"name": name or f"member{number}_{layer.name}"}
        return type(layer).from_config(config)

    copy = keras.models.clone_model(network, packed(inputs), renamed)
    copy.set_weights(network.get_weights())
    return copy.output


def combine(members: Sequence[tuple[Any, Sequence[Feed]]], preprocessing: Preprocessing) -> Any:
    """The log of the members' mean probabilities. Each names its feeds among the ensemble's."""
    inputs = dict(zip(preprocessing.feeds, graph_inputs(preprocessing), strict=True))
    shares = [
        keras.ops.softmax(_copy(network, [inputs[feed] for feed in feeds], number, len(members)))
        for number, (network, feeds) in enumerate(members)
    ]
    total = keras.layers.Add()(shares)
    return model(list(inputs.values()), keras.ops.log(total / len(members) + 1e-6))
