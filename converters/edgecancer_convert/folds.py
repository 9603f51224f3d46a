"""Carrying out a cross-validation, here or on a cluster."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from edgecancer import crossval, runs
from edgecancer.classifier import Classifier
from edgecancer.cluster import run_on_cluster
from edgecancer.errors import EdgeCancerError
from edgecancer.files import write_json
from edgecancer.planning import Request, plan
from edgecancer.progress import SILENT, Progress
from edgecancer.runs import Run
from edgecancer.training.train import train
from edgecancer_convert.convert import convert


class Fold(NamedTuple):
    request: Request
    converted: bool


def _answers(run: Run, converted: bool, progress: Progress) -> list[dict[str, Any]]:
    test = run.dataset().only("test")
    if converted:
        (file,) = convert(run, run.dataset(), progress=progress, endings=["tflite"])
        answers = Classifier(file.path).classify_all(test.paths, run.settings.um_per_px)
        return [vars(a) | {"path": s.path} for s, a in zip(test.samples, answers, strict=True)]
    records, shares = [], run.predictions()
    for sample in test.samples:
        own = shares[sample.path]
        top = max(own, key=own.__getitem__)
        record = {"path": sample.path, "status": "ok", "label": top, "confidence": own[top]}
        records.append(record | {"probabilities": own, "reason": None, "model": runs.NETWORK})
    return records


def run_fold(fold: Fold, progress: Progress = SILENT) -> None:
    """Train, and leave the answers on the fold's test images. What is already done is kept."""
    request, converted = fold
    assert request.out and request.split
    for needed in (request.out.parents[1] / crossval.FOLDS, request.split.paths[0]):
        if not needed.exists():
            raise EdgeCancerError(
                f"A worker cannot see {needed}. Every node needs the data and --out at the same paths."
            )
    run = plan(request, progress, keep_finished=True)
    if not run.finished:
        train(run, progress)
    answers = run.folder / runs.OUT_OF_FOLD
    if not answers.exists() or json.loads(answers.read_bytes())["converted"] != converted:
        write_json(answers, {"converted": converted, "answers": _answers(run, converted, progress)})


def cross_validate(
    request: Request,
    architectures: Sequence[str],
    out: Path,
    folds: int,
    converted: bool = True,
    cluster: str | None = None,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    dealt = crossval.plan_folds(request, out, folds, progress)
    requests = [
        one
        for name in dict.fromkeys(architectures)
        for one in crossval.fold_requests(replace(request, architecture=name), out, dealt)
    ]
    # Planned here first, so that options that do not fit a row are refused before any fold trains.
    for one in requests:
        plan(one, keep_finished=True)
    jobs = [Fold(one, converted) for one in requests]
    for number, job in enumerate(run_on_cluster(run_fold, jobs, cluster) if cluster else jobs, 1):
        if not cluster:
            run_fold(job, progress)
        progress.note(f"Finished {number} of {len(jobs)} folds: {job.request.out}")
    return crossval.conclude(out, dealt, requests, converted)
