"""The graph that is deployed: one image in, and every score out."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from edgecancer_convert.familiarity import Familiarity, stages

INPUT = "image"
OUTPUTS = ("logits", "distances", "faults", "class_map")
# int8 is calibrated on good images, whose fault scores are all negative. Left to that range, a
# score could never pass its limit, so it is given this one on either side of zero.
FAULT_RANGE = 64.0


def scorer(network: Any, familiarity: Familiarity) -> Any:
    """A function from (1, side, side, 3) RGB, 0 to 255, to `OUTPUTS`."""
    features = keras.Model(network.input, stages(network))
    kernel, bias = network.get_layer("head").get_weights()
    width = familiarity.centres.shape[1]
    average = np.full((width, 1), 1 / width, np.float32)

    def scores(image: Any) -> tuple[Any, ...]:
        maps = features(image)
        means = [tf.reduce_mean(one, (1, 2), keepdims=True) for one in maps]
        scaled = [mean * scale for mean, scale in zip(means, familiarity.stage_scales, strict=True)]
        summary = tf.concat([tf.reshape(one, (1, -1)) for one in scaled], axis=1)
        gaps = (summary @ familiarity.whitening + familiarity.offset) - familiarity.centres
        # In int8 the squares share one scale, which the few largest would make too coarse.
        squares = tf.nn.relu6(gaps * (gaps / 6))
        return (
            tf.reshape(means[-1], (1, -1)) @ kernel + bias,
            tf.reshape(squares @ (6 * average), (1, -1)),
            summary @ familiarity.fault_weights + familiarity.fault_bias,
            tf.nn.bias_add(tf.nn.conv2d(maps[-1], kernel[None, None], 1, "VALID"), bias),
        )

    return scores


def deployed_graph(scores: Any, side: int) -> Any:
    return freeze(scores, [tf.TensorSpec((1, side, side, 3), tf.float32, name=INPUT)])


def freeze(function: Any, inputs: list[Any]) -> Any:
    traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
    return convert_variables_to_constants_v2(traced)
