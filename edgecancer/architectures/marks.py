"""Naming the layers that the rest of the program looks for."""

from collections.abc import Callable
from typing import Any

from keras import layers

Mark = Callable[[Any], Any]


def stage(x: Any, index: int) -> Any:
    return layers.Identity(name=f"stage_{index}")(x)


def vector(x: Any, index: int) -> Any:
    return layers.Identity(name=f"vector_{index}")(x)


def head(features: Any, classes: int) -> Any:
    return layers.Dense(classes, name="head")(features)


def mean(feature_map: Any) -> Any:
    return layers.GlobalAveragePooling2D()(feature_map)
