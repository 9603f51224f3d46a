"""Dividing images into training, validation and test sets without parting a group."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path, PurePosixPath

from edgecancer.data import Dataset, Sample
from edgecancer.errors import EdgeCancerError, UsageError
from edgecancer.tables import csv_line, read_csv, write_csv

SPLITS = ("train", "validation", "test")
SHARES = (0.7, 0.15, 0.15)
COLUMNS = ("path", "label", "group", "split")


def check_shares(shares: Sequence[float]) -> tuple[float, ...]:
    """The three shares as fractions. Only the test share may be 0."""
    if len(shares) != len(SPLITS) or not (min(shares[:2]) > 0 and shares[2] >= 0):
        raise UsageError("Give the train, validation and test shares, as in --shares 70,15,15.")
    return tuple(share / sum(shares) for share in shares)


def assign(dataset: Dataset, shares: Sequence[float] = SHARES, seed: int = 0) -> Dataset:
    """Give each group a side, with every class on every side and near its share there."""
    groups: dict[str, list[Sample]] = defaultdict(list)
    for sample in dataset.samples:
        groups[sample.group].append(sample)
    counts = {name: Counter(sample.label for sample in members) for name, members in groups.items()}
    totals = Counter(sample.label for sample in dataset.samples)
    share = dict(zip(SPLITS, check_shares(shares), strict=True))
    held = [side for side in ("test", "validation") if share[side]]

    def lot(name: str) -> bytes:
        # Drawn from the group's own file names, so that adding or merging other groups, or
        # changing the shares, leaves most images on the side they were on.
        first = min(PurePosixPath(sample.path).name for sample in groups[name])
        return hashlib.sha256(os.fsencode(f"{seed}:{first}")).digest()

    sides: dict[str, str] = {}
    order = sorted(groups, key=lot)
    left = Counter(label for count in counts.values() for label in count)
    for done, side in enumerate(held):
        taken: Counter[str] = Counter()
        # A second pass takes, for a class still absent, the smallest group that has it.
        by_size = sorted(order, key=lambda name: len(groups[name]))
        for name, desperate in [(name, False) for name in order] + [
            (name, True) for name in by_size
        ]:
            count = counts[name]
            if name in sides or any(left[label] <= len(held) - done for label in count):
                continue
            fits = all(taken[k] + n / 2 <= share[side] * totals[k] for k, n in count.items())
            if fits or (desperate and not all(taken[label] for label in count)):
                sides[name] = side
                taken.update(count)
                left.subtract(count.keys())
        for label in totals.keys() - taken.keys():
            number = sum(label in count for count in counts.values())
            raise EdgeCancerError(
                f"Class '{label}' has {totals[label]} images in {number} independent group(s), "
                f"too few to give {side} one of its own. Add images, or leave it out with --classes."
            )
    samples = (replace(s, split=sides.get(s.group, "train")) for s in dataset.samples)
    return replace(dataset, samples=tuple(samples))


def check_replaceable(path: Path) -> None:
    """Refuse to write a split over any file but an earlier split."""
    if path.exists() and path.stat().st_size:
        with path.open("rb") as stream:
            if stream.readline(100) != csv_line(COLUMNS).encode():
                raise EdgeCancerError(f"{path} exists and is not a split. Give another --out.")


def write_split(path: Path, dataset: Dataset) -> None:
    write_csv(path, [COLUMNS, *map(astuple, dataset.samples)])


def read_split(path: Path, folder: Path) -> Dataset:
    header, *rows = read_csv(path) or [[]]
    if tuple(header) != COLUMNS or any(len(row) != len(COLUMNS) for row in rows):
        raise EdgeCancerError(f"{path} has been altered: it must have the columns {COLUMNS}.")
    return Dataset(folder, tuple(Sample(*row) for row in rows))
