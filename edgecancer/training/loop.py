"""Gradient descent over a recipe, an epoch at a time."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecancer.architectures.layers import ConvNorm, Stem
from edgecancer.errors import EdgeCancerError
from edgecancer.registry import Recipe
from edgecancer.training.augment import Views
from edgecancer.training.muon import Muon

Batch = tuple[NDArray[np.uint8], NDArray[np.float32]]
SETTLING_BATCHES = 20


def learning_rate(recipe: Recipe, progress: float) -> float:
    """The rate at a share of the whole schedule, from 0 to 1."""
    if progress < recipe.warmup_share:
        return recipe.learning_rate * progress / recipe.warmup_share
    decayed = (progress - recipe.warmup_share) / (1 - recipe.warmup_share)
    return recipe.learning_rate * (1 + math.cos(math.pi * decayed)) / 2


def _optimizer(recipe: Recipe, network: Any) -> Any:
    if recipe.optimizer == "sgd":
        # Keras decays weights outside the momentum, which would otherwise multiply it by ten.
        optimizer = keras.optimizers.SGD(momentum=0.9, weight_decay=recipe.weight_decay * 10)
    else:
        matrices = [layer.kernel for layer in network.layers if type(layer) in (ConvNorm, Stem)]
        optimizer = Muon(matrices, weight_decay=recipe.weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    optimizer.build(network.trainable_variables)
    return optimizer


class Trainer:
    """Trains a network in place. Every batch follows from the seed and its position alone."""

    def __init__(
        self, network: Any, recipe: Recipe, views: Views, labels: Sequence[int], seed: int
    ) -> None:
        self.network, self.recipe, self.views, self.seed = network, recipe, views, seed
        self.labels = np.asarray(labels)
        self.steps = math.ceil(max(len(labels), recipe.min_epoch_images) / recipe.batch_size)
        self.batch_size = min(recipe.batch_size, max(len(labels), recipe.min_epoch_images))
        self.optimizer = _optimizer(recipe, network)
        counts = np.bincount(self.labels, minlength=network.output_shape[-1])
        smoothing = recipe.label_smoothing
        targets = np.eye(len(counts)) * (1 - smoothing) + smoothing / len(counts)
        # Each class weighs the same in the loss, however few images it has.
        self._targets = (targets * (counts.mean() / counts)[:, None]).astype(np.float32)
        self._step = tf.function(self._descend, autograph=False)

    @property
    def variables(self) -> list[Any]:
        """All that a checkpoint must hold."""
        return [*self.network.variables, *self.optimizer.variables]

    def _batch(self, indices: NDArray[np.intp], rng: np.random.Generator) -> Batch:
        images = np.stack([self.views.draw(index, rng) for index in indices])
        return images, self._targets[self.labels[indices]]

    def batches(self, epoch: int) -> Iterator[Batch]:
        """An epoch's batches, each drawn while the one before is in use."""
        rng = np.random.default_rng((self.seed, epoch))
        order = np.resize(rng.permutation(len(self.labels)), (self.steps, self.batch_size))
        with ThreadPoolExecutor(1) as pool:
            ready = pool.submit(self._batch, order[0], rng)
            for indices in order[1:]:
                batch, ready = ready.result(), pool.submit(self._batch, indices, rng)
                yield batch
            yield ready.result()

    def _descend(self, images: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = self.network(tf.cast(images, tf.float32), training=True)
            loss = -tf.reduce_mean(tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1))
        weights = self.network.trainable_variables
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    def measure_pixels(self) -> None:
        """Set the stem's mean and standard deviation from the training images."""
        sample = np.concatenate([images[:, ::4, ::4] for images, _ in islice(self.batches(0), 16)])
        for layer in self.network.layers:
            if isinstance(layer, Stem):
                layer.pixel_mean.assign(sample.mean((0, 1, 2)))
                layer.pixel_std.assign(np.maximum(sample.std((0, 1, 2)), 1))

    def epoch(self, epoch: int) -> Iterator[float]:
        """Train one epoch, counted from 0, and yield each step's loss."""
        for step, (images, targets) in enumerate(self.batches(epoch)):
            progress = (epoch + (step + 0.5) / self.steps) / self.recipe.epochs
            self.optimizer.learning_rate.assign(learning_rate(self.recipe, progress))
            loss = float(self._step(images, targets))
            if not math.isfinite(loss):
                raise EdgeCancerError(
                    f"Training diverged in epoch {epoch + 1}. Try another --seed."
                )
            yield loss

    def settle(self) -> None:
        """Measure the normalisation statistics afresh, for the final weights alone."""
        for layer in self.network.layers:
            if isinstance(layer, ConvNorm):
                layer.batches.assign(0)
        for images, _ in islice(self.batches(self.recipe.epochs), SETTLING_BATCHES):
            self.network(images.astype(np.float32), training=True)
