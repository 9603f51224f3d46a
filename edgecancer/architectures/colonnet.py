"""ColonNet: residual, depthwise-separable, split-transform-merge blocks. See docs/papers.md."""

from typing import Any

from keras import layers

from edgecancer.architectures import Parts
from edgecancer.architectures.fitted import project
from edgecancer.architectures.layers import ConvNorm, Stem
from edgecancer.architectures.marks import head, mean, stage
from edgecancer.architectures.rse import block, squeeze_excite

WIDTHS = (48, 96, 144)


def split_transform_merge(x: Any, width: int) -> Any:
    """Three unlike depthwise paths, merged by the pointwise half of a separable convolution."""

    def depthwise(x: Any, size: tuple[int, int], dilation: int = 1) -> Any:
        return layers.DepthwiseConv2D(size, 1, "same", dilation_rate=dilation, use_bias=False)(x)

    square, crossed, dilated = (ConvNorm(width // 3)(x) for _ in range(3))
    paths = [
        depthwise(square, (3, 3)),
        depthwise(depthwise(crossed, (1, 5)), (5, 1)),
        depthwise(dilated, (3, 3), 2),
    ]
    return squeeze_excite(ConvNorm(width, relu=False)(layers.Concatenate()(paths)), width // 4)


def colonnet(parts: Parts) -> Any:
    x = stage(Stem(16, (4, 4), 4)(parts.image), 0)
    for index, width in enumerate(WIDTHS, 1):
        x = stage(block(ConvNorm(width, (2, 2), 2)(x), split_transform_merge, width), index)
    features = mean(x)
    if parts.descriptor is not None:
        features = layers.Concatenate()([features, project(parts.descriptor)])
    return head(features, parts.classes)
