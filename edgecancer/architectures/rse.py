"""The residual-1D squeeze-and-excitation network and its relatives: see docs/architectures.md."""

from collections.abc import Callable
from functools import partial
from typing import Any

from keras import layers

from edgecancer.architectures import Parts
from edgecancer.architectures.layers import ConvNorm, Residual1D, Stem
from edgecancer.architectures.marks import head, mean, stage

Branch = Callable[[Any, int], Any]
WIDTHS = (32, 64, 128, 256)
BLOCKS_23 = (6, 6, 8, 1)
BLOCKS_44 = (12, 12, 16, 2)


def squeeze_excite(x: Any, hidden: int) -> Any:
    summary = layers.GlobalAveragePooling2D(keepdims=True)(x)
    summary = layers.Conv2D(hidden, 1, activation="relu")(summary)
    return x * layers.Conv2D(x.shape[-1], 1, activation="sigmoid")(summary)


def rse_branch(x: Any, width: int, size: tuple[int, int] = (1, 3)) -> Any:
    narrow = ConvNorm(width // 2)(x)
    mixed = squeeze_excite(Residual1D(width // 2, size)(narrow), width // 8)
    return squeeze_excite(layers.Concatenate()([narrow, mixed]), width // 4)


def reduced_cnn_branch(x: Any, width: int) -> Any:
    narrow = ConvNorm(width // 2)(x)
    mixed = squeeze_excite(Residual1D(width // 2, (1, 3))(narrow), width * 5 // 8)
    return layers.Concatenate()([narrow, mixed])


def sec_branch(x: Any, width: int) -> Any:
    x = Residual1D(width // 2, (1, 3))(ConvNorm(width // 2)(x))
    return ConvNorm(width, relu=False)(squeeze_excite(x, width * 5 // 32))


def rcn_branch(x: Any, width: int) -> Any:
    narrow = width * 19 // 32
    x = Residual1D(narrow, (3, 1))(ConvNorm(narrow)(x))
    return ConvNorm(width, relu=False)(Residual1D(narrow, (1, 3))(x))


def squeezenext_branch(x: Any, width: int) -> Any:
    x = ConvNorm(width // 4)(ConvNorm(width // 2)(x))
    x = ConvNorm(width // 2, (3, 1))(ConvNorm(width // 2, (1, 3))(x))
    return ConvNorm(width, relu=False)(x)


def block(x: Any, branch: Branch, width: int) -> Any:
    shortcut = x if x.shape[-1] == width else ConvNorm(width, relu=False)(x)
    return layers.ReLU()(shortcut + branch(x, width))


def squeezenext_body(branch: Branch, blocks: tuple[int, ...], parts: Parts, pool: int = 3) -> Any:
    """Stages begin with a max pool of stride 2. A `pool` of 1 is SqueezeNext's own plain stride."""
    x = stage(layers.MaxPooling2D(3, 2)(Stem(64, (7, 7), 2)(parts.image)), 0)
    for index, (width, count) in enumerate(zip(WIDTHS, blocks, strict=True)):
        if index:
            x = layers.MaxPooling2D(pool, 2, "same")(x)
        for _ in range(count):
            x = block(x, branch, width)
        if index < len(WIDTHS) - 1:
            x = stage(x, index + 1)
    return head(mean(stage(ConvNorm(192)(x), len(WIDTHS))), parts.classes)


rse = partial(squeezenext_body, rse_branch, BLOCKS_23)
rse_44 = partial(squeezenext_body, rse_branch, BLOCKS_44)
rcn = partial(squeezenext_body, rcn_branch, BLOCKS_23)
sec = partial(squeezenext_body, sec_branch, BLOCKS_23)
reduced_cnn = partial(squeezenext_body, reduced_cnn_branch, BLOCKS_23)
squeezenext = partial(squeezenext_body, squeezenext_branch, BLOCKS_23, pool=1)


def rse_edge(parts: Parts) -> Any:
    """A 4 x 4 patch stem, then stages of a 2 x 2 convolution of stride 2 and one block."""
    x = stage(Stem(16, (4, 4), 4)(parts.image), 0)
    for index, width in enumerate((32, 64, 96), 1):
        x = block(ConvNorm(width, (2, 2), 2)(x), partial(rse_branch, size=(1, 5)), width)
        x = stage(x, index)
    return head(mean(x), parts.classes)
