"""Dense layers on a backbone: D1, D2 and dense-EfficientNet. See docs/papers.md."""

from functools import partial
from typing import Any

import keras
from keras import layers

from edgecancer.architectures import Parts
from edgecancer.architectures.marks import head, mean, vector

L2 = 0.001
GROWTH = 4


def elu_stack(widths: tuple[int, ...], parts: Parts) -> Any:
    (features,) = parts.maps
    x = layers.Flatten()(features) if parts.design.whole else vector(mean(features), 0)
    for width in widths:
        x = layers.Dense(width, "elu", kernel_regularizer=keras.regularizers.L2(L2))(x)
        x = layers.Dropout(0.5)(x)
    return head(x, parts.classes)


d1 = partial(elu_stack, (1024, 1024, 2048))
d2 = partial(elu_stack, (1032, 1040, 2080))


def dense_efficientnet(parts: Parts) -> Any:
    x = vector(parts.maps[0], 0)
    for _ in range(4):
        x = layers.Concatenate()([x, layers.Conv2D(GROWTH, 3, 1, "same", activation="relu")(x)])
    x = mean(x)
    for width, dropped in ((720, 0.25), (360, 0.25), (360, 0.5)):
        x = layers.Dropout(dropped)(layers.Dense(width, "relu")(x))
    return head(layers.Dense(180, "relu")(x), parts.classes)
