"""Gradient descent over a recipe, an epoch at a time."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecancer.architectures.layers import ConvNorm, Stem
from edgecancer.errors import EdgeCancerError
from edgecancer.registry import Recipe
from edgecancer.training.examples import Examples, forward, stack
from edgecancer.training.muon import Muon

Batch = tuple[list[NDArray[Any]], NDArray[np.float32]]
SETTLING_BATCHES = 20


def learning_rate(recipe: Recipe, progress: float) -> float:
    """The rate at a share of the whole schedule, from 0 to 1."""
    if recipe.optimizer == "adam":
        return recipe.learning_rate
    if progress < recipe.warmup_share:
        return recipe.learning_rate * progress / recipe.warmup_share
    decayed = (progress - recipe.warmup_share) / (1 - recipe.warmup_share)
    return recipe.learning_rate * (1 + math.cos(math.pi * decayed)) / 2


def balance(labels: Sequence[int], recipe: Recipe, classes: Sequence[str], seed: int) -> Any:
    """The indices of the images to train on, each as often as an epoch shows it."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(np.equal(labels, k)) for k in range(len(classes))]
    if recipe.balance != "weights":
        size = (min if recipe.balance == "down" else max)(map(len, members))
        members = [np.resize(rng.permutation(indices), size) for indices in members]
    times = [dict(recipe.repeats).get(name, 1) for name in classes]
    return np.sort(np.concatenate(list(map(np.tile, members, times))))


def _optimizer(recipe: Recipe, network: Any) -> Any:
    if recipe.optimizer == "sgd":
        # Keras decays weights outside the momentum, which would otherwise multiply it by ten.
        optimizer = keras.optimizers.SGD(momentum=0.9, weight_decay=recipe.weight_decay * 10)
    elif recipe.optimizer == "adam":
        optimizer = keras.optimizers.Adam()
    else:
        matrices = [layer.kernel for layer in network.layers if type(layer) in (ConvNorm, Stem)]
        optimizer = Muon(matrices, weight_decay=recipe.weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    optimizer.build(network.trainable_variables)
    return optimizer


class Trainer:
    """Trains a network in place. Every batch follows from the seed and its position alone."""

    def __init__(
        self,
        network: Any,
        recipe: Recipe,
        examples: Examples,
        labels: Sequence[int],
        pool: NDArray[np.intp],
        seed: int,
    ) -> None:
        self.network, self.recipe, self.examples, self.seed = network, recipe, examples, seed
        self.labels, self.pool = np.asarray(labels), pool
        self.steps = math.ceil(max(len(pool), recipe.min_epoch_images) / recipe.batch_size)
        self.batch_size = min(recipe.batch_size, max(len(pool), recipe.min_epoch_images))
        self.optimizer = _optimizer(recipe, network)
        counts = np.bincount(self.labels, minlength=network.output_shape[-1])
        smoothing = recipe.label_smoothing
        targets = np.eye(len(counts)) * (1 - smoothing) + smoothing / len(counts)
        if recipe.balance == "weights":
            # Each class weighs the same in the loss, however few images it has.
            targets *= (counts.mean() / counts)[:, None]
        self._targets = targets.astype(np.float32)
        self._step = tf.function(self._descend, autograph=False)

    @property
    def variables(self) -> list[Any]:
        """All that a checkpoint must hold."""
        return [*self.network.variables, *self.optimizer.variables]

    def _batch(self, indices: NDArray[np.intp], rng: np.random.Generator) -> Batch:
        inputs = stack(self.examples.draw(index, rng) for index in indices)
        return inputs, self._targets[self.labels[indices]]

    def batches(self, epoch: int) -> Iterator[Batch]:
        """An epoch's batches, each drawn while the one before is in use."""
        rng = np.random.default_rng((self.seed, epoch))
        order = np.resize(rng.permutation(self.pool), (self.steps, self.batch_size))
        with ThreadPoolExecutor(1) as pool:
            ready = pool.submit(self._batch, order[0], rng)
            for indices in order[1:]:
                batch, ready = ready.result(), pool.submit(self._batch, indices, rng)
                yield batch
            yield ready.result()

    def _descend(self, inputs: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = forward(self.network, inputs, training=True)
            loss = -tf.reduce_mean(tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1))
            penalised = sum(self.network.losses, loss)
        weights = self.network.trainable_variables
        self.optimizer.apply(tape.gradient(penalised, weights), weights)
        return loss

    def measure_pixels(self) -> None:
        """Set the stem's mean and standard deviation from the training images."""
        for layer in self.network.layers:
            if isinstance(layer, Stem):
                batches = islice(self.batches(0), 16)
                sample = np.concatenate([inputs[0][:, ::4, ::4] for inputs, _ in batches])
                layer.pixel_mean.assign(sample.mean((0, 1, 2)))
                layer.pixel_std.assign(np.maximum(sample.std((0, 1, 2)), 1))

    def epoch(self, epoch: int) -> Iterator[float]:
        """Train one epoch, counted from 0, and yield each step's loss."""
        for step, (inputs, targets) in enumerate(self.batches(epoch)):
            progress = (epoch + (step + 0.5) / self.steps) / self.recipe.epochs
            self.optimizer.learning_rate.assign(learning_rate(self.recipe, progress))
            loss = float(self._step(inputs, targets))
            if not math.isfinite(loss):
                raise EdgeCancerError(
                    f"Training diverged in epoch {epoch + 1}. Try another --seed."
                )
            yield loss

    def settle(self) -> None:
        """Measure the normalisation statistics afresh, for the final weights alone."""
        layers = [layer for layer in self.network.layers if isinstance(layer, ConvNorm)]
        for layer in layers:
            layer.batches.assign(0)
        measure = tf.function(partial(forward, self.network, training=True), autograph=False)
        for inputs, _ in islice(self.batches(self.recipe.epochs), SETTLING_BATCHES * bool(layers)):
            measure(inputs)
