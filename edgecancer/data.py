"""Labelled images on disk."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from edgecancer.errors import EdgeCancerError, ImageError, some, unknown
from edgecancer.folders import require_images
from edgecancer.listings import read_listing
from edgecancer.parallel import CORES, in_order

T = TypeVar("T")
SIDE_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "testing"}
# "bengin" is how IQ-OTH/NCCD spells it.
BENIGN = re.compile(
    r"(?<!not )(?<!non )\b(benign|bengin|normal|norm|healthy|negative|"
    r"(no|non|not) ?(cancer|tumou?r|malig)\w*)\b| n$"
)


@dataclass(frozen=True)
class Source:
    """Where labelled images are, and the tables that describe them."""

    folder: Path
    labels: Path | None = None
    groups: Path | None = None
    label_column: str | None = None
    group_column: str | None = None
    classes: Sequence[str] = ()
    # Use about this many images, the same number from each class.
    most: int | None = None


@dataclass(frozen=True)
class Sample:
    path: str  # relative to the data's folder, with forward slashes
    label: str
    group: str = ""
    split: str = ""


@dataclass(frozen=True)
class Dataset:
    folder: Path
    samples: tuple[Sample, ...]
    # What the given groups are, such as "patients". None without a groups table.
    grouped_by: str | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({sample.label for sample in self.samples}))

    @property
    def paths(self) -> list[Path]:
        return [self.folder / sample.path for sample in self.samples]

    def only(self, split: str) -> "Dataset":
        samples = tuple(sample for sample in self.samples if sample.split == split)
        return Dataset(self.folder, samples, self.grouped_by)


def load_dataset(source: Source) -> Dataset:
    """List the images with their labels and given groups. No image is opened."""
    folder = source.folder
    paths = [Path(path).relative_to(folder).as_posix() for path in require_images(str(folder))]
    if source.labels:
        labels = read_listing(source.labels, paths, "label", source.label_column).values
    else:
        labels = _folder_labels(folder, paths)
    for name in source.classes:
        if name not in labels.values():
            raise unknown("class", name, sorted(set(labels.values())))
    paths = [path for path in paths if not source.classes or labels[path] in source.classes]
    if source.most:
        by_class = [
            [path for path in paths if labels[path] == name] for name in set(labels.values())
        ]
        each = source.most // len(by_class)
        paths = sorted(
            path for members in by_class for path in members[:: len(members) // each + 1]
        )
    if not source.groups:
        return Dataset(folder, tuple(Sample(path, labels[path]) for path in paths))
    groups = read_listing(source.groups, paths, "group", source.group_column)
    kinds = [
        kind for kind in ("patient", "case", "slide", "field") if kind in groups.heading.lower()
    ]
    samples = tuple(Sample(path, labels[path], groups.values[path]) for path in paths)
    return Dataset(folder, samples, f"{kinds[0]}s" if kinds else "the given groups")


def load_if_labelled(source: Source) -> Dataset | None:
    """The dataset, or None for a folder that is not laid out by class."""
    try:
        return load_dataset(source)
    except EdgeCancerError:
        if source.labels:
            raise
        return None


def _folder_labels(folder: Path, paths: Sequence[str]) -> dict[str, str]:
    """Each image's class is the folder it is in, not counting folders such as train/ and test/."""
    chains = {
        path: tuple(
            part for part in PurePosixPath(path).parent.parts if part.lower() not in SIDE_FOLDERS
        )
        for path in paths
    }
    distinct = set(chains.values())
    if distinct == {()}:
        raise EdgeCancerError(
            f"The images in {folder} have no classes. Put them in a folder a class, or give --labels."
        )
    parents = {chain[:length] for chain in distinct for length in range(len(chain))}
    loose = [path for path in paths if chains[path] in parents]
    if loose:
        raise EdgeCancerError(
            f"Under {folder}, these images lie beside class folders, not in one: {some(loose)}. "
            "Move them, or give --labels."
        )
    # Folders of one name, such as colon/normal and lung/normal, are different classes.
    names = [chain[-1] for chain in distinct]
    depth = -1 if len(set(names)) == len(names) else 0
    return {path: "/".join(chain[depth:]) for path, chain in chains.items()}


def benign_classes(classes: Iterable[str]) -> tuple[str, ...]:
    """The classes whose names say that they are not cancer."""
    return tuple(name for name in classes if BENIGN.search(re.sub(r"[\W_]+", " ", name.lower())))


def read_all(paths: Sequence[Path], read: Callable[[Path], T], threads: int = CORES) -> Iterator[T]:
    """Read every image, in order, then name all that could not be read."""
    faults = []

    def attempt(path: Path) -> T | ImageError:
        try:
            return read(path)
        except ImageError as error:
            return ImageError(f"{path} ({error})")

    for result in in_order(attempt, paths, threads):
        if isinstance(result, ImageError):
            faults.append(result)
        elif not faults:
            yield result
    if faults:
        raise EdgeCancerError(f"Cannot read {some(faults, 20)}. Mend or remove them.")
