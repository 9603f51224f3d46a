"""Principal components of backbones' features, with handcrafted ones, into a small network."""

from typing import Any

from keras import layers

from edgecancer.architectures import Parts
from edgecancer.architectures.fitted import project
from edgecancer.architectures.marks import head, mean, vector
from edgecancer.registry import DEEP_HEAD

COMPONENTS_EACH = 455
COMPONENTS_MERGED = 740
HIDDEN = 20


def _joined(vectors: list[Any]) -> Any:
    return layers.Concatenate()(vectors) if vectors[1:] else vectors[0]


def _pooled(parts: Parts) -> list[Any]:
    return [vector(mean(features), index) for index, features in enumerate(parts.maps)]


def _network(parts: Parts, components: list[Any]) -> Any:
    if parts.descriptor is not None:
        components = [*components, project(vector(parts.descriptor, len(parts.maps)))]
    x = _joined(components)
    for _ in range(HIDDEN if parts.design.head == DEEP_HEAD else 1):
        # Orthogonal weights are what lets twenty plain layers train at all.
        x = layers.Dense(HIDDEN, "tanh", kernel_initializer="orthogonal")(x)
    return head(x, parts.classes)


def apart(parts: Parts) -> Any:
    return _network(parts, [project(one, COMPONENTS_EACH) for one in _pooled(parts)])


def together(parts: Parts) -> Any:
    return _network(parts, [project(_joined(_pooled(parts)), COMPONENTS_MERGED)])
