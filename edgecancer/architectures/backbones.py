"""ImageNet networks without their classifiers, under timm's and torchvision's tensor names.

Each gives its last feature map, and passes the end of each stage through `mark`.
"""

from itertools import count
from typing import Any

import numpy as np
from keras import layers

from edgecancer.architectures.inception import googlenet, inception_v3
from edgecancer.architectures.marks import Mark, stage
from edgecancer.architectures.weights import Weights, rescale
from edgecancer.pretrained import BACKBONES


def _stem(x: Any, w: Weights, name: str, norm: str) -> Any:
    # After a ReLU, zeros are as good a padding as minus infinity.
    return layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(w.conv(x, name, norm, 64, 7, 2)))


def resnet50(x: Any, w: Weights, mark: Mark) -> Any:
    x = _stem(x, w, "conv1", "bn1")
    for level, (width, usual) in enumerate(((64, 3), (128, 4), (256, 6), (512, 3)), 1):
        for block in range(w.repeats(f"layer{level}.", usual)):
            at, stride = f"layer{level}.{block}.", 2 if level > 1 and not block else 1
            y = w.conv(x, f"{at}conv1", f"{at}bn1", width)
            y = w.conv(y, f"{at}conv2", f"{at}bn2", width, 3, stride)
            y = w.conv(y, f"{at}conv3", f"{at}bn3", 4 * width, activation=None)
            if not block:
                x = w.conv(x, f"{at}downsample.0", f"{at}downsample.1", 4 * width, 1, stride, None)
            x = layers.ReLU()(x + y)
        x = mark(x)
    return x


def densenet201(x: Any, w: Weights, mark: Mark) -> Any:
    def activated(x: Any, norm: str) -> Any:
        return rescale(x, *w.norm(norm, x.shape[-1]), "relu")

    def linear(x: Any, name: str, filters: int, size: int) -> Any:
        return w.conv(x, name, None, filters, size, activation=None, biased=False)

    x = _stem(x, w, "features.conv0", "features.norm0")
    for level, usual in enumerate((6, 12, 48, 32), 1):
        prefix = f"features.denseblock{level}.denselayer"
        for layer in range(1, w.repeats(prefix, usual) + 1):
            at = f"{prefix}{layer}."
            y = w.conv(activated(x, f"{at}norm1"), f"{at}conv1", f"{at}norm2", 128)
            x = layers.Concatenate()([x, linear(y, f"{at}conv2", 32, 3)])
        if level < 4:
            at = f"features.transition{level}."
            # The source pools after the 1 x 1 convolution. Before it is the same, and a quarter the work.
            x = layers.AveragePooling2D(2)(activated(x, f"{at}norm"))
            x = mark(x)
            x = linear(x, f"{at}conv", x.shape[-1] // 2, 1)
    return mark(activated(x, "features.norm5"))


def vgg19(x: Any, w: Weights, mark: Mark) -> Any:
    position = 0
    for width, convolutions in ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4)):
        for _ in range(convolutions):
            x = w.conv(x, f"features.{position}", None, width, 3)
            position += 2
        x = layers.MaxPooling2D(2)(x)
        position += 1
        x = mark(x)
    return x


# Width, blocks, kernel size and stride.
EFFICIENT_LEVELS = (
    (16, 1, 3, 1),
    (24, 2, 3, 2),
    (40, 2, 5, 2),
    (80, 3, 3, 2),
    (112, 3, 5, 1),
    (192, 4, 5, 2),
    (320, 1, 3, 1),
)


def _inverted_block(x: Any, w: Weights, at: str, width: int, size: int, stride: int) -> Any:
    y, norms, widens = x, (f"{at}bn{n}" for n in (1, 2, 3)), not at.startswith("blocks.0.")
    if widens:
        y = w.conv(y, f"{at}conv_pw", next(norms), 6 * x.shape[-1], activation="silu")
    y = w.conv(y, f"{at}conv_dw", next(norms), None, size, stride, "silu")
    gate = layers.GlobalAveragePooling2D(keepdims=True)(y)
    gate = w.conv(gate, f"{at}se.conv_reduce", None, max(x.shape[-1] // 4, 1), activation="silu")
    y = y * w.conv(gate, f"{at}se.conv_expand", None, y.shape[-1], activation="sigmoid")
    y = w.conv(y, f"{at}conv_pw{'l' * widens}", next(norms), width, activation=None)
    return x + y if x.shape == y.shape else y


def efficientnet_b0(x: Any, w: Weights, mark: Mark) -> Any:
    x = w.conv(x, "conv_stem", "bn1", 32, 3, 2, "silu")
    for level, (width, usual, size, stride) in enumerate(EFFICIENT_LEVELS):
        for block in range(w.repeats(f"blocks.{level}.", usual)):
            x = _inverted_block(
                x, w, f"blocks.{level}.{block}.", width, size, 1 if block else stride
            )
        if level in (1, 2, 4):
            x = mark(x)
    return mark(w.conv(x, "conv_head", "bn2", 1280, activation="silu"))


BUILDERS = {
    builder.__name__: builder
    for builder in (resnet50, densenet201, vgg19, efficientnet_b0, googlenet, inception_v3)
}


def backbone(name: str, image: Any, weights: Weights, first_stage: int = 0) -> Any:
    """A backbone's last feature map, from RGB of 0 to 255."""
    mean, deviation = np.array(BACKBONES[name].statistics)
    weights.epsilon, numbers = BACKBONES[name].epsilon, count(first_stage)
    normalised = rescale(image, 1 / 255 / deviation, -mean / deviation)
    last = BUILDERS[name](normalised, weights, lambda x: stage(x, next(numbers)))
    weights.finish()
    return last
