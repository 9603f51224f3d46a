"""Convolutions that train with batch normalisation and run as a single op.

Saved networks name these classes, so their names, settings and weights are part of the run format.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

EPSILON = 1e-3
MAX_MOMENTUM = 0.95


@keras.saving.register_keras_serializable("edgecancer")
class ConvNorm(keras.layers.Layer):
    """Convolution, batch normalisation and, if asked, ReLU."""

    padding = "SAME"

    def __init__(
        self,
        filters: int,
        size: tuple[int, int] = (1, 1),
        stride: int = 1,
        relu: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.size, self.stride, self.relu = filters, tuple(size), stride, relu

    def kernel_shape(self, channels: int) -> tuple[int, ...]:
        return (*self.size, channels, self.filters)

    def build(self, shape: tuple[int, ...]) -> None:
        each = (self.filters,)
        self.kernel = self.add_weight(self.kernel_shape(shape[-1]), "he_normal", name="kernel")
        self.gamma = self.add_weight(each, "ones", name="gamma")
        self.beta = self.add_weight(each, "zeros", name="beta")
        self.mean = self.add_weight(each, "zeros", trainable=False, name="mean")
        self.variance = self.add_weight(each, "ones", trainable=False, name="variance")
        self.batches = self.add_weight((), "zeros", trainable=False, name="batches")

    def call(self, x: Any, training: bool = False) -> Any:
        if training:
            y = self.train(x)
        else:
            gain = self.gamma * tf.math.rsqrt(self.variance + EPSILON)
            y = self.infer(x, gain, self.beta - gain * self.mean)
        return tf.nn.relu(y) if self.relu else y

    def convolve(self, x: Any, kernel: Any) -> Any:
        return tf.nn.conv2d(x, kernel, self.stride, self.padding)

    def train(self, x: Any) -> Any:
        return self.normalise(self.convolve(x, self.kernel.value))

    def normalise(self, x: Any, offset: Any = 0.0) -> Any:
        """Batch normalisation of `x - offset`. Only the recorded mean depends on the offset."""
        # Keras's own layer is a dozen separate ops, which on a CPU cost more than the convolution.
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            x, self.gamma.value, self.beta.value, epsilon=EPSILON
        )
        # A plain average at first, so that the statistics are right after a single batch.
        share = tf.maximum(1 / (self.batches + 1), 1 - MAX_MOMENTUM)
        self.mean.assign_add(share * (mean - offset - self.mean))
        self.variance.assign_add(share * (variance - self.variance))
        self.batches.assign_add(1.0)
        return y

    def infer(self, x: Any, gain: Any, bias: Any) -> Any:
        return tf.nn.bias_add(self.convolve(x, self.kernel * gain), bias)


@keras.saving.register_keras_serializable("edgecancer")
class Residual1D(ConvNorm):
    """The input plus its normalised depthwise convolution along one axis."""

    def kernel_shape(self, channels: int) -> tuple[int, ...]:
        return (*self.size, channels, 1)

    def convolve(self, x: Any, kernel: Any) -> Any:
        return tf.nn.depthwise_conv2d(x, kernel, (1, 1, 1, 1), "SAME")

    def train(self, x: Any) -> Any:
        return x + super().train(x)

    def infer(self, x: Any, gain: Any, bias: Any) -> Any:
        # Adding 1 to the middle tap is the skip connection, with no op of its own.
        skip = np.zeros(self.kernel.shape, np.float32)
        skip[self.size[0] // 2, self.size[1] // 2] = 1
        return tf.nn.bias_add(self.convolve(x, self.kernel * gain[:, None] + skip), bias)


@keras.saving.register_keras_serializable("edgecancer")
class Stem(ConvNorm):
    """Mean/std normalisation and the first convolution. With no padding, the two fold exactly."""

    padding = "VALID"

    def build(self, shape: tuple[int, ...]) -> None:
        super().build(shape)
        self.pixel_mean = self.add_weight((3,), "zeros", trainable=False, name="pixel_mean")
        self.pixel_std = self.add_weight((3,), "ones", trainable=False, name="pixel_std")

    def folded(self, kernel: Any) -> tuple[Any, Any]:
        """The kernel for pixels as they come, and what it makes of their mean."""
        kernel = kernel / self.pixel_std[:, None]
        return kernel, tf.reduce_sum(kernel * self.pixel_mean[:, None], (0, 1, 2))

    def train(self, x: Any) -> Any:
        kernel, offset = self.folded(self.kernel)
        return self.normalise(self.convolve(x, kernel), offset)

    def infer(self, x: Any, gain: Any, bias: Any) -> Any:
        kernel, offset = self.folded(self.kernel * gain)
        bias -= offset
        side = self.stride
        if self.size != (side, side):
            return tf.nn.bias_add(self.convolve(x, kernel), bias)
        # int8 kernels take channels eight at a time, so three waste most of the work. A patch's
        # row lies together in memory: reading it as channels is the same sum, and moves nothing.
        rows = tf.reshape(x, (-1, x.shape[1], x.shape[2] // side, side * 3))
        kernel = tf.reshape(kernel, (side, 1, side * 3, self.filters))
        return tf.nn.bias_add(tf.nn.conv2d(rows, kernel, (side, 1), "VALID"), bias)
