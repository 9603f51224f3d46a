"""Making Keras layers from tensors that are named and laid out as PyTorch has them."""

from pathlib import Path
from typing import Any

import numpy as np
from keras import layers
from safetensors import SafetensorError
from safetensors.numpy import load_file

from edgecancer.errors import EdgeCancerError, some

Size = int | tuple[int, int]
# The ImageNet classifiers, which a backbone leaves off.
UNUSED = ("fc.", "classifier.", "head.", "pre_logits.", "aux", "AuxLogits.")


class Weights:
    """A file's tensors. Its own widths and depths hold, so DenseNet121 loads as DenseNet201 does."""

    epsilon = 0.0

    def __init__(self, path: Path) -> None:
        try:
            self.path, self.tensors = path, load_file(path)
        except (SafetensorError, TypeError):
            raise EdgeCancerError(
                f"{path} is not a whole .safetensors file of float weights. See docs/papers.md."
            ) from None

    def take(self, name: str, shape: tuple[int, ...]) -> Any:
        """A tensor that has this shape, but for its number of filters."""
        tensor = self.tensors.pop(name, None)
        if tensor is None or tensor.shape[1:] != shape[1:]:
            raise EdgeCancerError(
                f"{self.path} has no {name} of shape {shape}, so it is for another --backbone."
            )
        return tensor.astype(np.float32)

    def repeats(self, prefix: str, usual: int) -> int:
        """How many numbered blocks begin with the prefix."""
        numbers = {n[len(prefix) :].partition(".")[0] for n in self.tensors if n.startswith(prefix)}
        return len(numbers) or usual

    def finish(self) -> None:
        """Refuse a file with tensors that went nowhere: the network would not be its own."""
        left = [n for n in self.tensors if not n.startswith(UNUSED) and not n.endswith("_tracked")]
        if left:
            raise EdgeCancerError(f"{self.path} is for another --backbone: it has {some(left, 3)}.")

    def norm(self, name: str, channels: int) -> tuple[Any, Any]:
        """A batch normalisation as a gain and a bias."""
        gamma, beta, mean, variance = (
            self.take(f"{name}.{part}", (channels,))
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gamma / np.sqrt(variance + self.epsilon)
        return gain, beta - gain * mean

    def conv(
        self,
        x: Any,
        name: str,
        norm: str | None,
        filters: int | None,
        size: Size = 1,
        stride: int = 1,
        activation: str | None = "relu",
        pad: bool = True,
        biased: bool = True,
    ) -> Any:
        """A convolution with its normalisation folded in. With no `filters`, a depthwise one."""
        size, channels = (size, size) if isinstance(size, int) else size, x.shape[-1]
        shape = (filters, channels, *size) if filters else (channels, 1, *size)
        kernel = self.take(f"{name}.weight", shape)
        if norm:
            gain, bias = self.norm(norm, len(kernel))
            kernel *= gain[:, None, None, None]
        else:
            bias = self.take(f"{name}.bias", (len(kernel),)) if biased else np.zeros(len(kernel))
        # At a stride of 2 TensorFlow's "same" pads one side, where PyTorch pads both.
        if pad and stride > 1 and size != (1, 1):
            x = layers.ZeroPadding2D(size[0] // 2)(x)
        options = {"padding": "same" if pad and stride == 1 else "valid", "activation": activation}
        if filters:
            layer = layers.Conv2D(len(kernel), size, stride, kernel_initializer="zeros", **options)
            return _holding(layer, x, kernel.transpose(2, 3, 1, 0), bias)
        layer = layers.DepthwiseConv2D(size, stride, depthwise_initializer="zeros", **options)
        return _holding(layer, x, kernel.transpose(2, 3, 0, 1), bias)


def rescale(x: Any, gain: Any, bias: Any, activation: str | None = None) -> Any:
    """Each channel times its gain, plus its bias. As a convolution, each gets its own int8 scale."""
    layer = layers.DepthwiseConv2D(1, activation=activation, depthwise_initializer="zeros")
    return _holding(layer, x, gain.reshape(1, 1, -1, 1), bias)


def _holding(layer: Any, x: Any, kernel: Any, bias: Any) -> Any:
    y = layer(x)
    layer.set_weights([kernel, bias])
    return y
