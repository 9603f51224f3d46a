"""Grouped, stratified k-fold cross-validation: its folds, and what their answers add up to."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgecancer import runs
from edgecancer.classifier import Prediction
from edgecancer.data import Dataset, load_dataset
from edgecancer.errors import EdgeCancerError
from edgecancer.evaluation import outcome
from edgecancer.files import write_json
from edgecancer.grouping import group, kept_apart
from edgecancer.metrics import Outcome, describe, difference
from edgecancer.planning import Request, check_empty, data_digest
from edgecancer.progress import SILENT, Progress
from edgecancer.splits import assign, read_split, write_split
from edgecancer.tables import write_csv

SETTINGS = "crossval.json"
FOLDS = "folds.csv"
RESULTS = "results.json"
SUSPECTS = "suspects.csv"
# Of the images outside a fold, those for training and those for validation.
INNER_SHARES = (85, 15, 0)
SUSPECT_CONFIDENCE = 0.9


def deal(dataset: Dataset, folds: int, seed: int) -> Dataset:
    """Give each group a fold, numbered from 1 in `split`, with the classes spread evenly."""
    from sklearn.model_selection import StratifiedGroupKFold

    labels, groups = zip(*((one.label, one.group) for one in dataset.samples), strict=True)
    for label, count in Counter(k for k, _ in set(zip(labels, groups, strict=True))).items():
        if count < max(folds, 4):
            raise EdgeCancerError(
                f"Class '{label}' has {count} independent group(s), too few for {folds} folds. "
                "Give fewer --folds, or leave it out with --classes."
            )
    dealer = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    parts = enumerate(dealer.split(labels, labels, groups), 1)
    fold = {index: str(number) for number, (_, held) in parts for index in held}
    samples = (replace(one, split=fold[index]) for index, one in enumerate(dataset.samples))
    return replace(dataset, samples=tuple(samples))


def plan_folds(request: Request, out: Path, folds: int, progress: Progress = SILENT) -> Dataset:
    """New folds, or those that the folder has if they are for the same data and settings."""
    dataset = request.split or load_dataset(request.source)
    settings = {
        "format_version": runs.FORMAT_VERSION,
        "data": data_digest(dataset),
        "folds": folds,
        "seed": request.seed,
        "kept_apart": kept_apart(dataset, request.random_split),
    }
    if not (out / SETTINGS).exists():
        check_empty(out)
    elif json.loads((out / SETTINGS).read_bytes()) != settings:
        raise EdgeCancerError(f"{out} holds folds of other data or settings. Give another --out.")
    if (out / FOLDS).exists():
        return replace(dataset, samples=read_split(out / FOLDS, dataset.folder).samples)
    grouped = request.split or group(dataset, request.random_split, progress).dataset
    dealt = deal(grouped, folds, request.seed)
    write_json(out / SETTINGS, settings)
    write_split(out / FOLDS, dealt)
    return dealt


def fold_requests(request: Request, out: Path, dealt: Dataset) -> list[Request]:
    """A request to train for each fold, whose test images are the fold's."""
    found = []
    for fold in sorted({one.split for one in dealt.samples}, key=int):
        rest = replace(dealt, samples=tuple(one for one in dealt.samples if one.split != fold))
        inner = {one.path: one for one in assign(rest, INNER_SHARES, request.seed).samples}
        samples = tuple(inner.get(one.path) or replace(one, split="test") for one in dealt.samples)
        split = replace(dealt, samples=samples, folder=dealt.folder.resolve())
        folder = out.resolve() / str(request.architecture) / f"fold-{fold}"
        found.append(replace(request, out=folder, split=split, shares=INNER_SHARES))
    return found


def _pooled(dealt: Dataset, folders: Sequence[Path]) -> Outcome:
    answers = {
        record["path"]: Prediction(**record)
        for folder in folders
        for record in json.loads((folder / runs.OUT_OF_FOLD).read_bytes())["answers"]
    }
    truth = [one.label for one in dealt.samples]
    return outcome(truth, [answers[one.path] for one in dealt.samples], dealt.classes)


def suspects(dealt: Dataset, outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    """The images that the models, taken together, surely put in another class. The surest come first."""
    shares = np.mean([one.probabilities for one in outcomes], axis=0)
    classes = dealt.classes
    found = [
        {
            "path": one.path,
            "label": one.label,
            "suggested": classes[top],
            "confidence": float(row[top]),
        }
        for one, row, top in zip(dealt.samples, shares, shares.argmax(axis=1), strict=True)
        if classes[top] != one.label and row[top] >= SUSPECT_CONFIDENCE
    ]
    return sorted(found, key=lambda suspect: -suspect["confidence"])


def conclude(
    out: Path, dealt: Dataset, requests: Sequence[Request], converted: bool
) -> dict[str, Any]:
    """Pool the finished folds, and write the results and the suspect labels."""
    groups, folds = zip(*((one.group, int(one.split)) for one in dealt.samples), strict=True)
    outcomes: list[Outcome] = []
    results = {}
    for name in dict.fromkeys(request.architecture for request in requests):
        folders = [one.out for one in requests if one.architecture == name and one.out]
        pooled, settings = _pooled(dealt, folders), runs.open_run(folders[0]).settings
        # Only a converted file can withhold a label.
        outcomes.append(pooled if converted else replace(pooled, shares={}))
        right = pooled.probabilities.argmax(axis=1) == pooled.truth
        results[name] = {
            "variant": settings.variant,
            "epochs": settings.recipe.epochs,
            **describe(outcomes[-1], dealt.classes, groups),
            "fold_accuracies": [
                float(right[np.equal(folds, k)].mean()) for k in sorted(set(folds))
            ],
            "less_first": difference(outcomes[-1], outcomes[0], groups) if outcomes[1:] else None,
        }
    found = suspects(dealt, outcomes)
    columns = ("path", "label", "suggested", "confidence")
    write_csv(out / SUSPECTS, [columns, *(suspect.values() for suspect in found)])
    result = {
        "kept_apart": settings.kept_apart,
        "precision": "int8" if converted else "float",
        "architectures": results,
        "suspects": found,
    }
    write_json(out / RESULTS, result)
    return result
