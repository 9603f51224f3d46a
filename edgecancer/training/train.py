"""Training a planned run to its end, from wherever it stopped."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from edgecancer import runs
from edgecancer.data import Dataset
from edgecancer.errors import EdgeCancerError, some
from edgecancer.files import atomic, write_bytes, write_json
from edgecancer.metrics import score
from edgecancer.progress import SILENT, Progress
from edgecancer.registry import FITTED_HEADS
from edgecancer.reports import training_report
from edgecancer.runs import HISTORY_COLUMNS, Run, Settings
from edgecancer.splits import SPLITS
from edgecancer.tables import write_csv
from edgecancer.training import networks
from edgecancer.training.augment import Views
from edgecancer.training.examples import Examples, Images, Vectors, frozen_parts, inference, predict
from edgecancer.training.loop import Trainer, balance
from edgecancer.training.store import PixelStore

History = list[list[float]]


def label_indices(dataset: Dataset, settings: Settings) -> list[int]:
    return [settings.classes.index(sample.label) for sample in dataset.samples]


@contextmanager
def stored(run: Run, dataset: Dataset, own_colours: float = 0.0) -> Iterator[Images]:
    """The images as the run's model reads them, until the `with` block ends."""
    settings = run.settings
    store = PixelStore(dataset.paths, settings.preprocessing, settings.um_per_px, run.folder)
    with closing(store):
        yield Images(Views(store, settings.recipe.augmentation, own_colours))


def _restore(run: Run, trainer: Trainer) -> History:
    with np.load(run.folder / runs.CHECKPOINT, allow_pickle=False) as saved:
        values = [saved[name] for name in saved.files if name != "history"]
        if [one.shape for one in values] != [tuple(one.shape) for one in trainer.variables]:
            raise EdgeCancerError(
                f"{run.folder} was begun with another version's {run.settings.architecture}. "
                "Finish it with that version, or start again with --overwrite."
            )
        for variable, value in zip(trainer.variables, values, strict=True):
            variable.assign(value)
        return list(saved["history"].tolist())


def _checkpoint(run: Run, trainer: Trainer, history: History) -> None:
    with atomic(run.folder / runs.CHECKPOINT) as partial:
        np.savez(partial, *(variable.numpy() for variable in trainer.variables), history=history)
    rows = [(number, *(round(value, 5) for value in row)) for number, row in enumerate(history, 1)]
    write_csv(run.folder / runs.HISTORY, [HISTORY_COLUMNS, *rows])


def stalled(losses: list[float], patience: int) -> bool:
    """Whether the lowest validation loss is `patience` epochs old."""
    return 0 < patience <= len(losses) - 1 - int(np.argmin([*losses, np.inf]))


def _descend(
    run: Run,
    trainer: Trainer,
    history: History,
    validation: Examples,
    truth: list[int],
    progress: Progress,
) -> None:
    recipe, infer = run.settings.recipe, inference(trainer.network)
    for epoch in range(len(history), recipe.epochs):
        if stalled([row[1] for row in history], recipe.patience):
            progress.note(f"Validation loss has not fallen for {recipe.patience} epochs. Stopping.")
            break
        start, title, losses = time.perf_counter(), f"Epoch {epoch + 1}/{recipe.epochs}", []
        for loss in trainer.epoch(epoch):
            losses.append(loss)
            progress.step(title, len(losses), trainer.steps)
        probabilities = predict(infer, validation)
        surprise = -np.log(probabilities[range(len(truth)), truth] + 1e-12).mean()
        accuracy = (probabilities.argmax(axis=1) == truth).mean()
        loss, seconds = float(np.mean(losses)), time.perf_counter() - start
        history.append([loss, float(surprise), float(accuracy), seconds])
        _checkpoint(run, trainer, history)
        progress.note(f"{title}  loss {loss:.3f}  validation {accuracy:.1%}  {seconds:.1f} s")
    if history:
        trainer.settle()


def train(run: Run, progress: Progress = SILENT) -> dict[str, Any]:
    """Finish the run and return its metrics. The last epoch is the model: none is picked."""
    settings, dataset = run.settings, run.dataset()
    labels = {side: label_indices(dataset.only(side), settings) for side in SPLITS}
    progress.note(
        f"Training {settings.title} on the "
        f"{'GPU' if tf.config.list_physical_devices('GPU') else 'CPU'} into {run.folder}: "
        f"{', '.join(f'{len(labels[side])} {side}' for side in SPLITS)} images. "
        f"Kept apart: {settings.kept_apart}. "
        f"Classes: {some(settings.classes, 12)}. Benign: {some(settings.benign) or 'none'}."
    )
    with ExitStack() as stack:
        images = {
            side: stack.enter_context(stored(run, dataset.only(side), settings.recipe.own_colours))
            for side in SPLITS
        }
        network, examples = networks.starting_network(settings), dict[str, Examples](images)
        if settings.design.frozen:
            parts = frozen_parts(network, settings.preprocessing)
            for side in SPLITS:
                fewest = settings.recipe.min_epoch_images if side == "train" else 0
                examples[side] = Vectors(images[side], parts, fewest, progress)
        pool = balance(labels["train"], settings.recipe, settings.classes, settings.seed)
        learner = networks.learning_part(network, settings)
        trainer = Trainer(
            learner, settings.recipe, examples["train"], labels["train"], pool, settings.seed
        )
        history: History = []
        if (run.folder / runs.CHECKPOINT).exists():
            history = _restore(run, trainer)
            progress.note(f"Resuming after epoch {len(history)}.")
        elif not settings.init:
            trainer.measure_pixels()
            networks.fit_projections(network, settings, examples["train"])
        _descend(run, trainer, history, examples["validation"], labels["validation"], progress)
        if settings.design.head in FITTED_HEADS:
            sides = [(examples[side], labels[side]) for side in SPLITS[:2]]
            network = networks.with_fitted_head(network, settings, sides)
        return finish(run, network, networks.learning_part(network, settings), examples)


def finish(run: Run, network: Any, scorer: Any, examples: dict[str, Examples]) -> dict[str, Any]:
    """Measure `scorer` on the examples, save the network, and mark the run as finished."""
    settings, dataset, infer = run.settings, run.dataset(), inference(scorer)
    metrics: dict[str, Any] = {"kept_apart": settings.kept_apart, "variant": settings.variant}
    rows: list[Any] = [("path", "split", *(f"p_{name}" for name in settings.classes))]
    for side in SPLITS[1:]:
        held, metrics[side] = dataset.only(side), None
        if held.samples:
            found, groups = predict(infer, examples[side]), [one.group for one in held.samples]
            metrics[side] = score(label_indices(held, settings), found, settings.classes, groups)
            rows += [
                (s.path, side, *p)
                for s, p in zip(held.samples, found.round(6).tolist(), strict=True)
            ]
    with atomic(run.folder / runs.NETWORK) as partial:
        network.save(partial)
    write_csv(run.folder / runs.PREDICTIONS, rows)
    write_bytes(run.folder / runs.REPORT, training_report(run, metrics))
    write_json(run.folder / runs.METRICS, metrics)
    (run.folder / runs.CHECKPOINT).unlink(missing_ok=True)
    return metrics
