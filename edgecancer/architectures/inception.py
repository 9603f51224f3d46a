"""GoogLeNet and Inception v3, under torchvision's tensor names."""

from typing import Any

from keras import layers

from edgecancer.architectures.marks import Mark
from edgecancer.architectures.weights import Weights

# For each module: the 1 x 1 branch, both layers of the two others, and the pooling branch.
GOOGLENET = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}
ROW, COLUMN = (1, 7), (7, 1)


def _chain(x: Any, w: Weights, prefix: str, *steps: Any) -> Any:
    """A step is its name's ending, filters, size and, for one that is not padded, stride."""
    for ending, filters, size, *stride in steps:
        name = prefix + ending
        x = w.conv(
            x, f"{name}.conv", f"{name}.bn", filters, size, max([1, *stride]), pad=not stride
        )
    return x


def _join(*branches: Any) -> Any:
    return layers.Concatenate()(list(branches))


def googlenet(x: Any, w: Weights, mark: Mark) -> Any:
    def pool(x: Any, size: int = 3, stride: int = 2) -> Any:
        return layers.MaxPooling2D(size, stride, "same")(x)

    x = pool(w.conv(x, "conv1.conv", "conv1.bn", 64, 7, 2))
    x = mark(pool(_chain(x, w, "conv", ("2", 64, 1), ("3", 192, 3))))
    for module, (one, narrow, wide, narrower, wider, pooled) in GOOGLENET.items():
        at = f"inception{module}.branch"
        x = _join(
            _chain(x, w, at, ("1", one, 1)),
            _chain(x, w, at, ("2.0", narrow, 1), ("2.1", wide, 3)),
            # 5 x 5 in GoogLeNet's paper, but torchvision's weights have 3 x 3.
            _chain(x, w, at, ("3.0", narrower, 1), ("3.1", wider, 3)),
            _chain(pool(x, stride=1), w, at, ("4.1", pooled, 1)),
        )
        if module in ("3b", "4e"):
            x = mark(pool(x, 3 if module == "3b" else 2))
    return mark(x)


def _module(x: Any, w: Weights, at: str, single: int, pooled: int, *middle: Any) -> Any:
    # PyTorch counts the padding in an average, and TensorFlow's "same" does not.
    averaged = layers.AveragePooling2D(3, 1)(layers.ZeroPadding2D(1)(x))
    return _join(
        _chain(x, w, at, ("1x1", single, 1)), *middle, _chain(averaged, w, at, ("_pool", pooled, 1))
    )


def _numbered(x: Any, w: Weights, prefix: str, *steps: Any) -> Any:
    return _chain(x, w, prefix, *((f"_{n}", *step) for n, step in enumerate(steps, 1)))


def _forked(x: Any, w: Weights, prefix: str) -> Any:
    return _join(_chain(x, w, prefix, ("a", 384, (1, 3))), _chain(x, w, prefix, ("b", 384, (3, 1))))


def inception_v3(x: Any, w: Weights, mark: Mark) -> Any:
    def pool(x: Any) -> Any:
        return layers.MaxPooling2D(3, 2)(x)

    x = _chain(x, w, "Conv2d_", ("1a_3x3", 32, 3, 2), ("2a_3x3", 32, 3, 1), ("2b_3x3", 64, 3))
    x = mark(pool(_chain(pool(x), w, "Conv2d_", ("3b_1x1", 80, 1), ("4a_3x3", 192, 3, 1))))
    for module, pooled in (("5b", 32), ("5c", 64), ("5d", 64)):
        at = f"Mixed_{module}.branch"
        five = _numbered(x, w, f"{at}5x5", (48, 1), (64, 5))
        double = _numbered(x, w, f"{at}3x3dbl", (64, 1), (96, 3), (96, 3))
        x = _module(x, w, at, 64, pooled, five, double)
    x, at = mark(x), "Mixed_6a.branch3x3"
    double = _numbered(x, w, f"{at}dbl", (64, 1), (96, 3), (96, 3, 2))
    x = _join(_chain(x, w, at, ("", 384, 3, 2)), double, pool(x))
    for module, n in (("6b", 128), ("6c", 160), ("6d", 160), ("6e", 192)):
        at = f"Mixed_{module}.branch"
        seven = _numbered(x, w, f"{at}7x7", (n, 1), (n, ROW), (192, COLUMN))
        steps = (n, 1), (n, COLUMN), (n, ROW), (n, COLUMN), (192, ROW)
        x = _module(x, w, at, 192, 192, seven, _numbered(x, w, f"{at}7x7dbl", *steps))
    x, at = mark(x), "Mixed_7a.branch"
    seven = _numbered(x, w, f"{at}7x7x3", (192, 1), (192, ROW), (192, COLUMN), (192, 3, 2))
    x = _join(_numbered(x, w, f"{at}3x3", (192, 1), (320, 3, 2)), seven, pool(x))
    for module in ("7b", "7c"):
        at = f"Mixed_{module}.branch"
        three = _forked(_numbered(x, w, f"{at}3x3", (384, 1)), w, f"{at}3x3_2")
        double = _forked(_numbered(x, w, f"{at}3x3dbl", (448, 1), (384, 3)), w, f"{at}3x3dbl_3")
        x = _module(x, w, at, 320, 192, three, double)
    return mark(x)
