"""The graph that is deployed: a tile's feeds in, and every score out."""

from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from edgecancer.architectures import has_class_map, marked, model, packed
from edgecancer.classifier import CLASS_MAP
from edgecancer.decisions import Scores
from edgecancer.preprocessing import Preprocessing
from edgecancer_convert.familiarity import Familiarity

# The last is absent from a network that has no class map.
OUTPUTS = (*Scores._fields, CLASS_MAP)
# int8 is calibrated on good images, whose fault scores are all negative. Left to that range, a
# score could never pass its limit, so it is given this one on either side of zero.
FAULT_RANGE = 64.0


def scorer(network: Any, familiarity: Familiarity) -> Any:
    """A function from a batch of one of each input to `OUTPUTS`."""
    features = model(network.inputs, [network.output, *marked(network, "stage")])
    linear = network.get_layer("head").get_weights() if has_class_map(network) else None

    def scores(*inputs: Any) -> tuple[Any, ...]:
        logits, *maps = features(packed(inputs))
        means = [tf.reduce_mean(one, (1, 2), keepdims=True) for one in maps]
        scaled = [mean * scale for mean, scale in zip(means, familiarity.stage_scales, strict=True)]
        summary = tf.concat([tf.reshape(one, (1, -1)) for one in scaled], axis=1)
        gaps = (summary @ familiarity.whitening + familiarity.offset) - familiarity.centres
        # In int8 the squares share one scale, which the few largest would make too coarse.
        squares = tf.nn.relu6(gaps * (gaps / 6))
        distances = tf.reshape(squares @ (6 * familiarity.shares[:, None]), (1, -1))
        faults = summary @ familiarity.fault_weights + familiarity.fault_bias
        if linear is None:
            return logits, distances, faults
        kernel, bias = linear
        class_map = tf.nn.bias_add(tf.nn.conv2d(maps[-1], kernel[None, None], 1, "VALID"), bias)
        # The same logits, from the mean that is already there.
        return tf.reshape(means[-1], (1, -1)) @ kernel + bias, distances, faults, class_map

    return scores


def deployed_graph(scores: Any, preprocessing: Preprocessing) -> Any:
    specs = [
        tf.TensorSpec((1, *feed.shape(preprocessing.input_px)), name=feed.name)
        for feed in preprocessing.feeds
    ]
    return freeze(scores, specs)


def freeze(function: Any, inputs: list[Any]) -> Any:
    traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
    return convert_variables_to_constants_v2(traced)


def input_names(graph: Any) -> list[str]:
    return [tensor.op.name for tensor in graph.inputs]
