"""What a network is shown: images, or the vectors that its frozen parts make of them."""

import hashlib
import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np
import tensorflow as tf
from numpy.random import Generator
from numpy.typing import NDArray

from edgecancer import __version__
from edgecancer.architectures import marked, model, packed
from edgecancer.errors import EdgeCancerError
from edgecancer.files import cache_folder
from edgecancer.images import Pixels
from edgecancer.metrics import Floats, softmax
from edgecancer.preprocessing import Feed, Inputs, Preprocessing
from edgecancer.progress import SILENT, Progress
from edgecancer.training.augment import Views

BATCH = 32
MOST_VIEWS = 8


class Examples(Protocol):
    def __len__(self) -> int:
        """The number of images."""

    def __iter__(self) -> Iterator[tuple[int, Inputs]]:
        """Every tile as a device would see it, with the index of its image."""

    def draw(self, index: int, rng: Generator) -> Inputs:
        """A random view of an image."""


def stack(inputs: Iterable[Inputs]) -> list[NDArray[Any]]:
    return [np.stack(column) for column in zip(*inputs, strict=True)]


def forward(network: Any, batch: Any, training: bool = False) -> Any:
    return network(packed([tf.cast(part, tf.float32) for part in batch]), training=training)


def at_least_two(batch: NDArray[Any]) -> NDArray[Any]:
    """With a batch of one, oneDNN can take a thousand times as long over a convolution."""
    return batch.repeat(2, axis=0) if len(batch) == 1 else batch


def inference(network: Any) -> Any:
    """The network as a graph that takes a batch of any size, as a list of its inputs."""
    signature = [tf.TensorSpec(one.shape) for one in network.inputs]
    graph = tf.function(partial(forward, network), [signature], autograph=False)

    def infer(batch: list[NDArray[Any]]) -> Any:
        found = graph([at_least_two(part).astype(np.float32) for part in batch])
        return tf.nest.map_structure(lambda output: output[: len(batch[0])], found)

    return infer


def batched(items: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, BATCH)), [])


def outputs(infer: Any, examples: Examples) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """For every tile, the index of its image and the network's output."""
    owners, found = [], []
    for batch in batched(examples):
        owners += [index for index, _ in batch]
        found.append(infer(stack(inputs for _, inputs in batch)))
    return np.array(owners), np.concatenate(found)


def predict(infer: Any, examples: Examples) -> Floats:
    """(images, classes) probabilities: for each image, the mean over its tiles."""
    owners, logits = outputs(infer, examples)
    sums = np.zeros((len(examples), logits.shape[1]))
    np.add.at(sums, owners, softmax(logits))
    return np.asarray(sums / sums.sum(axis=1, keepdims=True))


class Images:
    def __init__(self, views: Views) -> None:
        self.views, self.preprocessing = views, views.store.preprocessing

    def __len__(self) -> int:
        return len(self.views.store)

    def tiles(self, index: int) -> list[Pixels]:
        return self.preprocessing.tiles(self.views.store[index])

    def __iter__(self) -> Iterator[tuple[int, Inputs]]:
        for index in range(len(self)):
            yield from ((index, self.preprocessing.inputs(tile)) for tile in self.tiles(index))

    def draw(self, index: int, rng: Generator) -> Inputs:
        return self.preprocessing.inputs(self.views.draw(index, rng))


class _Part:
    """The way from a tile to one vector. Each result is kept on disk, for this run and later ones."""

    def __init__(self, feed: Feed, network: Any) -> None:
        self.feed, self.shape, self.infer = feed, network.output_shape[1:], inference(network)
        digest = hashlib.sha256(f"{__version__} {self.feed.name} {self.shape}".encode())
        for weights in network.get_weights():
            digest.update(weights.tobytes())
        self.path = cache_folder() / "features" / f"{digest.hexdigest()[:24]}.sqlite"
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)

    def __call__(self, tiles: list[Pixels]) -> list[NDArray[np.float16]]:
        try:
            return self._vectors(tiles)
        except sqlite3.DatabaseError as error:
            raise EdgeCancerError(
                f"Cannot keep features in {self.path}: {error}. It may be deleted."
            ) from None

    def _vectors(self, tiles: list[Pixels]) -> list[NDArray[np.float16]]:
        keys = [hashlib.sha256(tile.tobytes()).digest() for tile in tiles]
        with closing(sqlite3.connect(self.path, timeout=600)) as cache, cache:
            cache.execute("create table if not exists vectors (tile primary key, vector)")
            query = f"select * from vectors where tile in ({','.join('?' * len(keys))})"
            known = dict(cache.execute(query, keys))
            new = {key: tile for key, tile in zip(keys, tiles, strict=True) if key not in known}
            if new:
                found = self.infer([np.stack([self.feed.make(tile) for tile in new.values()])])
                made = dict(
                    zip(new, map(np.ndarray.tobytes, np.asarray(found, np.float16)), strict=True)
                )
                cache.executemany("insert or ignore into vectors values (?, ?)", made.items())
                known |= made
        return [np.frombuffer(known[key], np.float16).reshape(self.shape) for key in keys]


def frozen_parts(network: Any, preprocessing: Preprocessing) -> list[_Part]:
    """The backbones' vectors come from the first input, and a descriptor's, last, from the second."""
    vectors, feeds = marked(network, "vector"), preprocessing.feeds
    sources = [0] * (len(vectors) - len(feeds) + 1) + list(range(1, len(feeds)))
    return [
        _Part(feeds[at], model([network.inputs[at]], vector))
        for at, vector in zip(sources, vectors, strict=True)
    ]


class Vectors:
    """Each tile's vectors, computed once. Images are given fixed further views, up to `fewest` in all."""

    def __init__(
        self, images: Images, parts: list[_Part], fewest: int = 0, progress: Progress = SILENT
    ) -> None:
        self._further = min(math.ceil(fewest / max(len(images), 1)), MOST_VIEWS) - 1
        self._found: list[list[Inputs]] = [[] for _ in range(len(images))]

        def views(index: int) -> Iterator[Pixels]:
            # Seeded alike in every run, so that the cache serves them.
            rngs = map(np.random.default_rng, range(self._further))
            yield from (images.views.draw(index, rng) for rng in rngs)
            yield from images.tiles(index)

        for batch in batched((at, tile) for at in range(len(images)) for tile in views(at)):
            columns = [part([tile for _, tile in batch]) for part in parts]
            for (index, _), *inputs in zip(batch, *columns, strict=True):
                self._found[index].append(tuple(inputs))
            progress.step("Computing features", index + 1, len(images))

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[tuple[int, Inputs]]:
        for index, found in enumerate(self._found):
            yield from ((index, inputs) for inputs in found[max(self._further, 0) :])

    def draw(self, index: int, rng: Generator) -> Inputs:
        return self._found[index][rng.integers(len(self._found[index]))]
