"""Layers whose tensors are fitted, not found by descent. See `training.heads` for the fitting.

Saved networks name these classes, so their names and tensors are part of the run format.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

PREFIX = "fitted_"
NEIGHBOURS = 5
# A feature that hardly varied in training would otherwise swamp the rest when it does.
MAX_DEVIATIONS = 6.0


class Fitted(keras.layers.Layer):
    """Holds tensors of the given shapes, by name."""

    def __init__(self, shapes: dict[str, list[int]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tensors = {
            key: self.add_weight(tuple(shapes[key]), "zeros", trainable=False, name=PREFIX + key)
            for key in sorted(shapes)
        }

    @classmethod
    def holding(cls, arrays: dict[str, Any], **kwargs: Any) -> "Fitted":
        layer = cls({key: list(np.shape(array)) for key, array in arrays.items()}, **kwargs)
        layer.hold(arrays)
        return layer

    def hold(self, arrays: dict[str, Any]) -> None:
        for key, array in arrays.items():
            self.tensors[key].assign(np.asarray(array, np.float32))

    def call(self, x: Any) -> Any:
        tensors = {key: variable.value for key, variable in self.tensors.items()}
        standard = (x - tensors.pop("mean")) * tensors.pop("gain")
        return self.answer(tf.clip_by_value(standard, -MAX_DEVIATIONS, MAX_DEVIATIONS), **tensors)

    @staticmethod
    def answer(x: Any, *args: Any, **tensors: Any) -> Any:
        """What the layer makes of standardised features."""
        raise NotImplementedError


def _squared_distances(x: Any, points: Any) -> Any:
    own = tf.reduce_sum(x * x, axis=1, keepdims=True)
    return own + (x @ (-2 * points) + tf.reduce_sum(points * points, axis=0))


@keras.saving.register_keras_serializable("edgecancer")
class Projection(Fitted):
    """Standardises, then takes principal components if it has a `basis`."""

    @staticmethod
    def answer(x: Any, basis: Any = None) -> Any:
        return x if basis is None else x @ basis


def project(x: Any, components: int | None = None) -> Any:
    width = x.shape[-1]
    basis = {"basis": [width, components]} if components else {}
    return Projection({"mean": [width], "gain": [width], **basis})(x)


@keras.saving.register_keras_serializable("edgecancer")
class SupportVectors(Fitted):
    """One Gaussian-kernel machine a class. `points` is (features, support vectors)."""

    @staticmethod
    def answer(x: Any, points: Any, weights: Any, bias: Any) -> Any:
        return tf.exp(_squared_distances(x, points) / -x.shape[-1]) @ weights + bias


@keras.saving.register_keras_serializable("edgecancer")
class Neighbours(Fitted):
    """The log of the nearest points' votes, with a tenth of a vote added so that it is finite."""

    @staticmethod
    def answer(x: Any, points: Any, labels: Any) -> Any:
        nearest = tf.math.top_k(-_squared_distances(x, points), min(NEIGHBOURS, labels.shape[0]))
        return tf.math.log(tf.reduce_sum(tf.gather(labels, nearest.indices), axis=1) + 0.1)


@keras.saving.register_keras_serializable("edgecancer")
class Tree(Fitted):
    """A decision tree as three products: every test, then every path, then the leaf reached.

    `paths` is (tests, leaves): 1 where a leaf needs a test to hold, -1 where it needs it to fail.
    """

    @staticmethod
    def answer(x: Any, features: Any, limits: Any, paths: Any, leaves: Any) -> Any:
        holds = tf.cast(x @ features > limits, tf.float32)
        needed = tf.reduce_sum(tf.maximum(paths, 0), axis=0)
        return tf.cast(holds @ paths > needed - 0.5, tf.float32) @ leaves


def _bipolar(on: Any) -> Any:
    return tf.cast(on, tf.float32) * 2 - 1


def recall(state: Any, patterns: Any, thresholds: Any) -> Any:
    """A discrete Hopfield network's state after a step for each threshold.

    `patterns` is (neurons, patterns) of ±1. The weights are the sum of their outer products over
    the number of neurons, with no self-connections. All neurons step together.
    """
    neurons = patterns.shape[0]
    weights = tf.matmul(patterns, patterns, transpose_b=True) * (1 - tf.eye(neurons)) / neurons
    for step in range(thresholds.shape[0]):
        state = _bipolar(state @ weights >= thresholds[step])
    return state


@keras.saving.register_keras_serializable("edgecancer")
class Hopfield(Fitted):
    """Each class's overlap with the recalled state, and with the first one.

    Recall alone ends on one pattern however doubtful the image was, which would give no confidence.
    """

    @staticmethod
    def answer(x: Any, features: Any, cut: Any, patterns: Any, thresholds: Any) -> Any:
        first = _bipolar(x @ features > cut)
        return (recall(first, patterns, thresholds) + 3 * first) @ (patterns / patterns.shape[0])
