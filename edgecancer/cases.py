"""Summing up the images of one case, or the tiles of one slide."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgecancer.classifier import Prediction
from edgecancer.decisions import ADVICE, Status
from edgecancer.listings import read_listing
from edgecancer.manifest import Manifest


@dataclass(frozen=True)
class Summary:
    """The fields of a `classify --cases --format jsonl` record."""

    case: str
    status: Status
    label: str | None
    images: int
    counts: dict[str, int]  # of each label, and of each status that gave none
    reason: str | None


class Case:
    """Takes answers one at a time, in constant memory."""

    def __init__(self, name: str, manifest: Manifest) -> None:
        self.name, self.manifest = name, manifest
        self.labels: Counter[str] = Counter()
        self.withheld: Counter[str] = Counter()
        self.doubtful = self.blank = 0

    def add(self, answer: Prediction) -> None:
        if answer.label:
            self.labels[answer.label] += 1
        else:
            self.withheld[answer.status] += 1
        self.blank += answer.reason == ADVICE["blank"]
        if answer.status == "unfamiliar" and answer.reason == ADVICE["distant"]:
            self.doubtful += answer.top_class not in self.manifest.benign
        # Even one whose top class is benign: it did not have the evidence that a benign label needs.
        self.doubtful += answer.status in ("uncertain", "error")

    def _verdict(self, images: int) -> tuple[Status, str | None, str | None]:
        cancers = [
            name for name, _ in self.labels.most_common() if name not in self.manifest.benign
        ]
        if cancers:
            return "ok", cancers[0], None
        if self.withheld["error"] == images > 0:
            return "error", None, "No image could be read."
        if 2 * (self.labels.total() + self.withheld["uncertain"]) <= images - self.blank:
            return "unfamiliar", None, "Too little of it is familiar tissue."
        if self.doubtful:
            return (
                "uncertain",
                None,
                f"{self.doubtful} of {images} were unread, or may show cancer. Look at them.",
            )
        return "ok", self.labels.most_common(1)[0][0], None

    def summary(self) -> Summary:
        """One cancer label decides the case. A benign case needs every field to be clear of doubt."""
        images = self.labels.total() + self.withheld.total()
        status, label, reason = self._verdict(images)
        counts = dict(self.labels.most_common() + self.withheld.most_common())
        return Summary(self.name, status, label, images, counts, reason)


def name_cases(
    paths: Sequence[str], table: Path | None = None, column: str | None = None
) -> dict[str, str]:
    """Each image's case: from a table, or else the folder that it is in."""
    if table:
        values = read_listing(table, paths, "group", column).values
        return {path: values[path] for path in paths}
    return {
        path: os.path.normpath(path if os.path.isdir(path) else os.path.dirname(path))
        for path in paths
    }


def sum_up(
    answers: Iterable[Prediction], names: Mapping[str, str], manifest: Manifest
) -> list[Summary]:
    cases = {name: Case(name, manifest) for name in dict.fromkeys(names.values())}
    for answer in answers:
        cases[names[answer.path or ""]].add(answer)
    return [case.summary() for case in cases.values()]
