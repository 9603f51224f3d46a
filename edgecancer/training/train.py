"""Training a planned run to its end, from wherever it stopped."""

import time
from contextlib import closing
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from edgecancer import architectures, runs
from edgecancer.data import Dataset
from edgecancer.errors import some
from edgecancer.files import atomic, write_bytes, write_json
from edgecancer.metrics import Floats, score, softmax
from edgecancer.planning import parent_run
from edgecancer.progress import SILENT, Progress
from edgecancer.registry import find_architecture
from edgecancer.runs import Run, Settings
from edgecancer.tables import csv_line
from edgecancer.training.augment import Views
from edgecancer.training.loop import Trainer
from edgecancer.training.store import PixelStore

HISTORY_COLUMNS = ("epoch", "loss", "validation_loss", "validation_accuracy", "seconds")


def label_indices(dataset: Dataset, settings: Settings) -> list[int]:
    return [settings.classes.index(sample.label) for sample in dataset.samples]


def stored(run: Run, dataset: Dataset) -> closing[PixelStore]:
    """The images as the run's model reads them, until the `with` block ends."""
    settings = run.settings
    return closing(
        PixelStore(dataset.paths, settings.preprocessing, settings.um_per_px, run.folder)
    )


def inference(network: Any) -> Any:
    """The network as a graph that takes any number of uint8 images."""
    return tf.function(
        lambda images: network(tf.cast(images, tf.float32)),
        input_signature=[tf.TensorSpec(network.input_shape, tf.uint8)],
        autograph=False,
    )


def predict(infer: Any, store: PixelStore) -> Floats:
    """(images, classes) probabilities: for each image, the mean over its tiles."""
    tiles = (
        (index, tile)
        for index in range(len(store))
        for tile in store.preprocessing.tiles(store[index])
    )
    owners, logits = [], []
    while batch := list(islice(tiles, 32)):
        owners += [index for index, _ in batch]
        logits.append(infer(np.stack([tile for _, tile in batch])))
    sums = np.zeros((len(store), logits[0].shape[1]))
    np.add.at(sums, owners, softmax(np.concatenate(logits)))
    return np.asarray(sums / sums.sum(axis=1, keepdims=True))


def _network(settings: Settings) -> Any:
    keras.utils.set_random_seed(settings.seed)
    network = architectures.build(find_architecture(settings.architecture), len(settings.classes))
    if settings.init:
        parent = parent_run(settings.init)
        source = architectures.load(parent.folder / runs.NETWORK)
        *body, kernel, bias = source.get_weights()
        head = network.get_layer("head").get_weights()
        for index, name in enumerate(settings.classes):
            if name in parent.settings.classes:
                known = parent.settings.classes.index(name)
                head[0][:, index], head[1][index] = kernel[:, known], bias[known]
        network.set_weights([*body, *head])
    return network


def _restore(run: Run, trainer: Trainer) -> list[list[float]]:
    """Load the checkpoint, if there is one, and return the history up to it."""
    if not (run.folder / runs.CHECKPOINT).exists():
        if not run.settings.init:
            trainer.measure_pixels()
        return []
    with np.load(run.folder / runs.CHECKPOINT, allow_pickle=False) as saved:
        for index, variable in enumerate(trainer.variables):
            variable.assign(saved[f"arr_{index}"])
        return list(saved["history"].tolist())


def _checkpoint(run: Run, trainer: Trainer, history: list[list[float]]) -> None:
    with atomic(run.folder / runs.CHECKPOINT) as partial:
        np.savez(partial, *(variable.numpy() for variable in trainer.variables), history=history)
    rows = [(number, *(round(value, 5) for value in row)) for number, row in enumerate(history, 1)]
    write_bytes(
        run.folder / runs.HISTORY, "".join(map(csv_line, [HISTORY_COLUMNS, *rows])).encode()
    )


def train(run: Run, progress: Progress = SILENT) -> dict[str, Any]:
    """Finish the run and return its metrics. The last epoch is the model: none is picked."""
    settings, dataset = run.settings, run.dataset()
    training, validation, test = map(dataset.only, ("train", "validation", "test"))
    epochs, truth = settings.recipe.epochs, label_indices(validation, settings)
    gpus = tf.config.list_physical_devices("GPU")
    progress.note(
        f"Training {settings.architecture} on the {'GPU' if gpus else 'CPU'} into {run.folder}: "
        f"{len(training.samples)} training, {len(truth)} validation, {len(test.samples)} test "
        f"images. Kept apart: {settings.kept_apart}. "
        f"Classes: {some(settings.classes, 12)}. Benign: {some(settings.benign) or 'none'}."
    )
    with (
        stored(run, training) as training_store,
        stored(run, validation) as validation_store,
        stored(run, test) as test_store,
    ):
        network = _network(settings)
        labels, infer = label_indices(training, settings), inference(network)
        views = Views(training_store, settings.recipe.augmentation)
        trainer = Trainer(network, settings.recipe, views, labels, settings.seed)
        history = _restore(run, trainer)
        if history:
            progress.note(f"Resuming after epoch {len(history)}.")
        for epoch in range(len(history), epochs):
            start, title, losses = time.perf_counter(), f"Epoch {epoch + 1}/{epochs}", []
            for loss in trainer.epoch(epoch):
                losses.append(loss)
                progress.step(title, len(losses), trainer.steps)
            probabilities = predict(infer, validation_store)
            surprise = -np.log(probabilities[range(len(truth)), truth] + 1e-12).mean()
            accuracy = (probabilities.argmax(axis=1) == truth).mean()
            loss, seconds = float(np.mean(losses)), time.perf_counter() - start
            history.append([loss, float(surprise), float(accuracy), seconds])
            _checkpoint(run, trainer, history)
            progress.note(f"{title}  loss {loss:.3f}  validation {accuracy:.1%}  {seconds:.1f} s")
        trainer.settle()
        metrics: dict[str, Any] = {"kept_apart": settings.kept_apart}
        for name, store in (("validation", validation_store), ("test", test_store)):
            known = label_indices(dataset.only(name), settings)
            metrics[name] = score(known, predict(infer, store), settings.classes) if known else None
    with atomic(run.folder / runs.NETWORK) as partial:
        network.save(partial)
    write_json(run.folder / runs.METRICS, metrics)
    (run.folder / runs.CHECKPOINT).unlink()
    return metrics
