"""From a request to train to a run folder with its settings and split, before TensorFlow loads."""

import hashlib
import math
import platform
import shutil
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import distributions
from itertools import count
from pathlib import Path

from edgecancer import __version__, runs
from edgecancer.data import Dataset, Source, benign_classes, load_dataset, read_all
from edgecancer.errors import EdgeCancerError, UsageError, some, unknown
from edgecancer.grouping import group, kept_apart
from edgecancer.images import LUNG_WINDOW, image_size
from edgecancer.manifest import BUNDLED
from edgecancer.pretrained import fetch
from edgecancer.progress import SILENT, Progress
from edgecancer.registry import DEFAULT, find_architecture
from edgecancer.runs import Run, Settings
from edgecancer.splits import SHARES, assign, check_shares, write_split
from edgecancer.variants import Variant, shape_row

RECORDED_PACKAGES = ("tensorflow", "keras", "numpy", "pillow", "opencv")


@dataclass(frozen=True)
class Request:
    """The options of `edgecancer train`."""

    source: Source
    out: Path | None = None
    architecture: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    variant: Variant = Variant()  # noqa: RUF009
    window_hu: Sequence[float] = ()
    seed: int = 0
    shares: Sequence[float] = SHARES
    random_split: bool = False
    benign: Sequence[str] = ()
    init: str | None = None
    um_per_px: float | None = None
    field_um: float | None = None
    scale_note: str | None = None
    credit: str | None = None
    overwrite: bool = False
    # The source's images with their groups and sides, where those are already settled.
    split: Dataset | None = None


def parent_run(init: str) -> Run:
    """The run that `--init` names."""
    return runs.open_finished_run(BUNDLED if init == "bundled" else Path(init))


def plan(request: Request, progress: Progress = SILENT, keep_finished: bool = False) -> Run:
    """A new run folder, or one with the same settings that was interrupted or, if asked, finished."""
    dataset = request.split or load_dataset(request.source)
    settings = _settings(request, dataset)
    folder = request.out or _default_folder(settings)
    earlier = _earlier_run(folder, settings, request, keep_finished)
    for source in () if settings.init else settings.design.weights:
        fetch(source)
    if earlier and not request.overwrite and (folder / runs.SPLIT).exists():
        run = replace(earlier, data_paths=runs.data_paths(folder, dataset.folder))
        run.save()
        return run
    if not request.split:
        grouped = group(dataset, request.random_split, progress).dataset
        dataset = assign(grouped, settings.shares, settings.seed)
    return begin(folder, settings, dataset)


def begin(folder: Path, settings: Settings, split: Dataset) -> Run:
    """Write a new run's settings, then its split: a folder with only the first can be planned again."""
    _clear(folder)
    run = Run(folder, settings, runs.data_paths(folder, split.folder), _versions())
    run.save()
    write_split(folder / runs.SPLIT, split)
    return run


def check_empty(folder: Path) -> None:
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise EdgeCancerError(f"{folder} holds other files. Give an empty or new folder as --out.")


def data_digest(dataset: Dataset) -> str:
    listing = [
        (s, path.stat().st_size) for s, path in zip(dataset.samples, dataset.paths, strict=True)
    ]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()[:16]


def _settings(request: Request, dataset: Dataset) -> Settings:
    parent = parent_run(request.init).settings if request.init else None
    name = request.architecture or (parent.architecture if parent else DEFAULT)
    if parent and parent.members:
        raise UsageError(f"--init {request.init} is an ensemble. Fine-tune its members.")
    row = find_architecture(name)
    if parent and parent.architecture != name:
        raise UsageError(f"--init {request.init} is '{parent.architecture}'. Leave out --arch.")
    if len(dataset.classes) < 2:
        raise EdgeCancerError(
            f"Training needs two classes or more, not only '{dataset.classes[0]}'."
        )
    for label in {*request.benign, *dict(request.variant.repeats)} - set(dataset.classes):
        raise unknown("class", label, dataset.classes)
    if request.epochs == 0 and not parent:
        raise UsageError("--epochs 0 would train nothing. It is for giving --init another --head.")
    design, preprocessing, recipe = shape_row(row, request.variant, parent)
    window = tuple(request.window_hu) or (parent.preprocessing.window_hu if parent else LUNG_WINDOW)
    if len(window) != 2 or not (abs(window[0]) < math.inf and 0 < window[1] < math.inf):
        raise UsageError("Give --window as a centre and a width, such as -600,1500.")
    recipe = replace(
        recipe,
        epochs=recipe.epochs if request.epochs is None else request.epochs,
        batch_size=request.batch_size or recipe.batch_size,
    )
    field_um = request.field_um
    if request.um_per_px and not field_um:
        field_um = parent.preprocessing.field_um if parent else None
        field_um = field_um or request.um_per_px * statistics.median(
            map(min, read_all(dataset.paths, image_size))
        )
    return Settings(
        architecture=name,
        classes=dataset.classes,
        benign=tuple(request.benign) or benign_classes(dataset.classes),
        preprocessing=replace(preprocessing, field_um=field_um, window_hu=window),
        recipe=recipe,
        seed=request.seed,
        shares=check_shares(request.shares),
        kept_apart=kept_apart(dataset, request.random_split),
        data_digest=data_digest(dataset),
        um_per_px=request.um_per_px,
        scale_note=request.scale_note,
        init=request.init,
        design=design,
        credit="; ".join(filter(None, (request.credit, parent.credit if parent else None))) or None,
    )


def _default_folder(settings: Settings) -> Path:
    """An interrupted run of these settings under runs/, or else the next free name there."""
    for mark in sorted(runs.RUNS.glob(f"{settings.architecture}-*/{runs.SETTINGS}")):
        if (
            not (mark.parent / runs.METRICS).exists()
            and runs.open_run(mark.parent).settings == settings
        ):
            return mark.parent
    names = (runs.RUNS / f"{settings.architecture}-{number}" for number in count(1))
    return next(folder for folder in names if not folder.exists())


def _earlier_run(
    folder: Path, settings: Settings, request: Request, keep_finished: bool
) -> Run | None:
    """The run in the folder, if there is one and it may be resumed or replaced."""
    if not (folder / runs.SETTINGS).exists():
        check_empty(folder)
        return None
    earlier = runs.open_run(folder)
    if request.init and parent_run(request.init).folder.resolve() == folder.resolve():
        raise UsageError(f"--init and --out are both {folder}. Give another --out.")
    changed = [
        key for key, value in asdict(settings).items() if asdict(earlier.settings)[key] != value
    ]
    done = earlier.finished and not keep_finished
    if not request.overwrite and (done or changed):
        state = "a finished run" if done else f"a run with another {some(changed)}"
        raise EdgeCancerError(f"{folder} holds {state}. Give another --out, or add --overwrite.")
    return earlier


def _clear(folder: Path) -> None:
    """Remove what an earlier run wrote, and nothing that a user put there."""
    for name in (
        runs.METRICS,
        runs.CHECKPOINT,
        runs.HISTORY,
        runs.NETWORK,
        runs.PREDICTIONS,
        runs.REPORT,
        runs.OUT_OF_FOLD,
        runs.SPLIT,
    ):
        (folder / name).unlink(missing_ok=True)
    for kind in ("int8", "fp16", "fp32", "jetson", "mobile"):
        for ending in ("tflite", "onnx"):
            (folder / f"model.{kind}.{ending}").unlink(missing_ok=True)
    shutil.rmtree(folder / runs.EXAMPLES, ignore_errors=True)


def _versions() -> dict[str, str]:
    installed = {package.name.lower(): package.version for package in distributions()}
    used = {
        name: installed[name] for name in sorted(installed) if name.startswith(RECORDED_PACKAGES)
    }
    return {"edgecancer": __version__, "python": platform.python_version(), **used}
