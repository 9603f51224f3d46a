"""The run folder: what `train` writes and `convert` reads. See docs/formats.md."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from edgecancer.data import Dataset
from edgecancer.errors import EdgeCancerError, some
from edgecancer.files import write_json
from edgecancer.manifest import tuples
from edgecancer.preprocessing import Preprocessing
from edgecancer.pretrained import is_file_name
from edgecancer.registry import Design, Recipe
from edgecancer.splits import read_split
from edgecancer.tables import read_csv

FORMAT_VERSION = 1
RUNS = Path("runs")
SETTINGS = "run.json"
SPLIT = "split.csv"
HISTORY = "history.csv"
HISTORY_COLUMNS = ("epoch", "loss", "validation_loss", "validation_accuracy", "seconds")
PREDICTIONS = "predictions.csv"
OUT_OF_FOLD = "out_of_fold.json"
CHECKPOINT = "checkpoint.npz"
NETWORK = "model.keras"
REPORT = "report.html"
EXAMPLES = "examples"
EXPECTED = "expected.json"
# Written last, so it marks a finished run.
METRICS = "metrics.json"


@dataclass(frozen=True)
class Settings:
    """All that decides a run's result. An interrupted run goes on only if these are the same."""

    architecture: str
    classes: tuple[str, ...]
    benign: tuple[str, ...]
    preprocessing: Preprocessing
    recipe: Recipe
    seed: int
    shares: tuple[float, ...]
    kept_apart: str
    data_digest: str
    um_per_px: float | None = None
    scale_note: str | None = None
    init: str | None = None
    credit: str | None = None
    design: Design = Design()  # noqa: RUF009
    # For an ensemble, each member's architecture and variant.
    members: tuple[str, ...] = ()

    @property
    def variant(self) -> str | None:
        """What a figure must say beside the architecture's name. It holds no path."""
        design, state = self.design, "trained" if self.design.whole else "frozen"
        sources = [Path(one).name if is_file_name(one) else one for one in design.weights]
        parts = [
            *(f"{state} {n} ({w})" for n, w in zip(design.backbones, sources, strict=True)),
            *([f"{design.head} head"] if design.head != "dense" else []),
            *(["Macenko"] if "macenko" in self.preprocessing.feeds[0].steps else []),
        ]
        return ", ".join(self.members or parts) or None

    @property
    def title(self) -> str:
        return f"{self.architecture} [{self.variant}]" if self.variant else self.architecture


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: Settings
    # Where the images were: as seen from the run folder, and in full.
    data_paths: tuple[str, ...]
    versions: dict[str, str]

    @property
    def finished(self) -> bool:
        return (self.folder / METRICS).exists()

    def metrics(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / METRICS).read_bytes()))

    def predictions(self) -> dict[str, dict[str, float]]:
        """The float network's probabilities for each validation and test image."""
        return {
            path: dict(zip(self.settings.classes, map(float, shares), strict=True))
            for path, _, *shares in read_csv(self.folder / PREDICTIONS)[1:]
        }

    def save(self) -> None:
        record = {"data_paths": self.data_paths, "versions": self.versions}
        write_json(
            self.folder / SETTINGS,
            {"format_version": FORMAT_VERSION, **asdict(self.settings), **record},
        )

    def dataset(self, data: Path | None = None) -> Dataset:
        """The run's split, over the images wherever they are now."""
        places = [data] if data else [self.folder / path for path in self.data_paths]
        for place in places:
            dataset = read_split(self.folder / SPLIT, place)
            missing = [s.path for s in dataset.samples if not (place / s.path).is_file()]
            if not missing:
                return dataset
        raise EdgeCancerError(
            f"{self.folder} needs images that are not under {place}: {some(missing, 3)}. "
            f"Give their folder with --data. {self.folder / SPLIT} lists them all."
        )


def data_paths(folder: Path, data: Path) -> tuple[str, ...]:
    return os.path.relpath(data.resolve(), folder.resolve()), str(data.resolve())


def open_run(folder: Path) -> Run:
    try:
        record = json.loads((folder / SETTINGS).read_bytes(), object_hook=tuples)
        version = record.pop("format_version")
        if version > FORMAT_VERSION:
            raise EdgeCancerError(
                f"{folder} has run format {version}, and this edgecancer reads up to "
                f"{FORMAT_VERSION}. Upgrade edgecancer."
            )
        record["preprocessing"] = Preprocessing.from_json(record["preprocessing"])
        record["design"] = Design(**record.get("design", {}))
        record["recipe"] = Recipe(**record["recipe"])
        paths, versions = record.pop("data_paths"), record.pop("versions")
        return Run(folder, Settings(**record), paths, versions)
    except (FileNotFoundError, NotADirectoryError):
        raise EdgeCancerError(
            f"{folder} is not a run folder: it has no {SETTINGS}. Make one: edgecancer train DATA"
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise EdgeCancerError(f"{folder / SETTINGS} is damaged ({error!r}).") from None


def open_finished_run(folder: Path) -> Run:
    run = open_run(folder)
    if not run.finished:
        raise EdgeCancerError(f"{folder} has not finished. Repeat its train command to resume it.")
    return run


def newest_run() -> Path:
    """The run under runs/ that finished last."""
    marks = list(RUNS.glob(f"*/{METRICS}"))
    if not marks:
        raise EdgeCancerError(f"No finished run under {RUNS}/. Name one, or: edgecancer train DATA")
    return max(marks, key=lambda mark: mark.stat().st_mtime_ns).parent
