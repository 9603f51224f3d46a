"""Measuring a model file on this machine."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from edgecancer import __version__, boards, images, runtimes, sensors
from edgecancer.classifier import Classifier
from edgecancer.data import Dataset, read_all
from edgecancer.errors import EdgeCancerError
from edgecancer.evaluation import evaluate, true_classes
from edgecancer.preprocessing import Preprocessing
from edgecancer.runtimes import ModelFile, Runtime

FORMAT_VERSION = 1
QUERIES = 1024
WARM_UP_QUERIES = 32
WARM_UP_S = 2
# The model alone is timed on this many decoded images in turn.
HELD_IMAGES = 64


@dataclass(frozen=True)
class Job:
    model: Path | None
    paths: Sequence[Path]
    labelled: Dataset | None = None
    synthetic: bool = False
    seconds: float | None = None
    queries: int = QUERIES
    threads: int = 1
    provider: str | None = None
    um_per_px: float | None = None


def percentiles(seconds: Sequence[float]) -> dict[str, float]:
    points = np.percentile(seconds, (50, 90, 99)) * 1000
    return dict(zip(("p50", "p90", "p99"), points.round(4).tolist(), strict=True))


def _turns(queries: int | None, seconds: float | None) -> Iterator[int]:
    """Counts from 0 until either limit is reached, and at least once."""
    start = time.perf_counter()
    for turn in islice(count(), queries):
        yield turn
        if seconds is not None and time.perf_counter() - start >= seconds:
            return


def _stock_answer(runtime: Runtime, size: tuple[int, int]) -> Callable[[images.Pixels], object]:
    """For a model with no manifest: the middle of the image in, the top score out."""

    def answer(pixels: images.Pixels) -> object:
        runtime.set_input(_middle(pixels, *size))
        runtime.invoke()
        return runtime.array(runtime.outputs[0]).argmax()

    return answer


def _middle(pixels: images.Pixels, height: int, width: int) -> images.Pixels:
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    return pixels[top : top + height, left : left + width]


def _accuracy(job: Job, classifier: Classifier | None) -> dict[str, Any]:
    """Accuracy and coverage, where the images have the model's own classes."""
    figures = {"accuracy": None, "coverage": None}
    if classifier is None or job.labelled is None:
        return figures
    try:
        true_classes(job.labelled, classifier.manifest)
    except EdgeCancerError:
        return figures
    result = evaluate(classifier, job.labelled, um_per_px=job.um_per_px)
    return {key: result[key] for key in figures}


def measure(job: Job) -> dict[str, Any]:
    """An entry of `bench --json`. Its load time and memory are only true of a fresh process."""
    clock = time.perf_counter
    start = clock()
    file = ModelFile.read(job.model)
    manifest = file.manifest()
    classifier = None
    if manifest and manifest.precision != "mobile":
        classifier = Classifier(file, job.threads, job.provider)
        manifest.preprocessing.check_scale(job.um_per_px)
        runtime, preprocessing = classifier.runtime, manifest.preprocessing
        size = preprocessing.input_px, preprocessing.input_px
    else:
        runtime = file.open(job.threads, job.provider)
        size = runtimes.image_px(runtime, file.name)
        preprocessing = Preprocessing(max(size), max(size))
    load_s = clock() - start
    answer = classifier.answer if classifier else _stock_answer(runtime, size)
    field_px, zoom = preprocessing.field_px, preprocessing.zoom(job.um_per_px)

    def query(path: Path) -> tuple[float, float, float, float]:
        began = clock()
        image, short_px = images.decode(path, field_px, zoom, preprocessing.window_hu)
        decoded = clock()
        pixels = images.scale(image, short_px)
        scaled = clock()
        answer(pixels)
        ended = clock()
        return decoded - began, scaled - decoded, ended - scaled, ended - began

    # Reading them all first names any bad image, and leaves no query waiting for the disk.
    paths = job.paths[: max(job.queries, QUERIES)]
    readable = read_all(paths, lambda path: preprocessing.read(path, job.um_per_px), threads=1)
    held = [
        preprocessing.inputs(_middle(pixels, *size))
        for at, pixels in enumerate(readable)
        if at < HELD_IMAGES
    ]
    for turn in _turns(WARM_UP_QUERIES, WARM_UP_S):
        query(paths[turn % len(paths)])
    with sensors.sampling() as readings:
        turns = _turns(None if job.seconds else job.queries, job.seconds and job.seconds * 0.75)
        times = [query(path) for _, path in zip(turns, cycle(paths))]
    alone = []
    for turn in _turns(len(times), job.seconds and job.seconds * 0.25):
        for feed, values in zip(preprocessing.feeds, held[turn % len(held)], strict=True):
            runtime.set_input(values, feed.name if classifier else None)
        start = clock()
        runtime.invoke()
        alone.append(clock() - start)
    decode, preprocess, inference, total = zip(*times, strict=True)
    peak_mb = boards.peak_memory_mb()
    parameters, macs = (manifest.parameters, manifest.macs) if manifest else (None, None)
    if not manifest and (runtime.backend != "onnxruntime" or find_spec("onnx")):
        parameters, macs = runtimes.count(runtime)
    return {
        "format_version": FORMAT_VERSION,
        "edgecancer": __version__,
        "name": Path(file.name).name,
        "model": file.digest(),
        "architecture": manifest and manifest.architecture,
        "variant": manifest and manifest.variant,
        "backend": runtime.backend,
        "runtime_version": runtime.version,
        "provider": runtime.provider,
        "threads": job.threads,
        "size_bytes": len(file.content),
        "parameters": parameters,
        "macs": macs,
        "flops": macs and 2 * macs,
        "images": len(job.paths),
        "synthetic": job.synthetic,
        "queries": len(times),
        "load_ms": round(load_s * 1000, 2),
        "model_ms": percentiles(alone),
        "decode_ms": percentiles(decode),
        "preprocess_ms": percentiles(preprocess),
        "inference_ms": percentiles(inference),
        "end_to_end_ms": percentiles(total),
        "images_per_s": round(len(total) / sum(total), 2),
        "peak_memory_mb": peak_mb,
        **sensors.summarise(readings, sum(total) / len(total)),
        **_accuracy(job, classifier),
        "device": asdict(boards.identify()),
    }


def measure_apart(job: Job) -> dict[str, Any]:
    """Measure in a process of its own, which no other model or library has touched."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measure, job).result()
        except BrokenExecutor:
            raise EdgeCancerError(
                f"The runtime crashed on {job.model}. Is the file whole?"
            ) from None
