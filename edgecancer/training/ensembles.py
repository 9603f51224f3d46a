"""Making one run folder out of several."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgecancer import architectures, runs
from edgecancer.architectures.ensemble import combine
from edgecancer.data import Dataset
from edgecancer.errors import EdgeCancerError, UsageError, some
from edgecancer.planning import begin, check_empty
from edgecancer.preprocessing import Feed, Preprocessing
from edgecancer.registry import Design
from edgecancer.runs import Run
from edgecancer.splits import SPLITS
from edgecancer.training.examples import Examples
from edgecancer.training.train import finish, stored


def common_split(datasets: Sequence[Dataset]) -> Dataset:
    """The first's images, each on the earliest side that any run put it or its group on."""
    earliest: dict[Path, int] = {}
    for dataset in datasets:
        for path, sample in zip(map(Path.resolve, dataset.paths), dataset.samples, strict=True):
            earliest[path] = min(SPLITS.index(sample.split), earliest.get(path, len(SPLITS)))
    first, sides = datasets[0], dict[str, int]()
    for path, sample in zip(map(Path.resolve, first.paths), first.samples, strict=True):
        sides[sample.group] = min(earliest[path], sides.get(sample.group, len(SPLITS)))
    samples = tuple(replace(one, split=SPLITS[sides[one.group]]) for one in first.samples)
    return replace(first, samples=samples)


def _shared_view(views: Sequence[Preprocessing]) -> tuple[Preprocessing, list[list[Feed]]]:
    """How the ensemble sees a field, and each member's feeds from that."""
    alike = len({(view.input_px, view.field_px) for view in views}) == 1
    shared = views[0] if alike else views[0].at(max(view.field_px for view in views))
    feeds = []
    for view in views:
        sizes = (view.input_px, view.field_px)
        own = () if sizes == (shared.input_px, shared.field_px) else sizes
        feeds.append([replace(feed, sizes=feed.sizes or own) for feed in view.feeds])
    return replace(shared, feeds=tuple(dict.fromkeys(f for own in feeds for f in own))), feeds


def ensemble(members: Sequence[Run], out: Path, data: Path | None = None) -> dict[str, Any]:
    """Write a finished run whose network averages the members', and return its metrics."""
    if len(members) < 2:
        raise UsageError("An ensemble needs two runs or more.")
    each = [member.settings for member in members]
    shared: dict[str, set[Any]] = {
        "classes": {one.classes for one in each},
        "scale": {(one.preprocessing.field_um, one.um_per_px) for one in each},
        "CT window": {one.preprocessing.window_hu for one in each},
    }
    for what, values in shared.items():
        if len(values) > 1:
            raise EdgeCancerError(f"The runs differ in {what}: {some(values)}. Train them alike.")
    check_empty(out)
    dataset = common_split([member.dataset(data) for member in members])
    if dataset.only("validation").classes != each[0].classes:
        raise EdgeCancerError(
            "Too few images are unseen by all of these runs to set thresholds on. "
            "Train them with the same --seed and --shares."
        )
    preprocessing, feeds = _shared_view([one.preprocessing for one in each])
    settings = replace(
        each[0],
        architecture="ensemble",
        preprocessing=preprocessing,
        benign=tuple(name for name in each[0].classes if any(name in s.benign for s in each)),
        # "nothing" is the shortest of these, and "near-copies" is part of every other.
        kept_apart=min((one.kept_apart for one in each), key=len),
        init=None,
        design=Design(),
        members=tuple(one.title for one in each),
        credit="; ".join(dict.fromkeys(one.credit for one in each if one.credit)) or None,
    )
    loaded = [architectures.load(member.folder / runs.NETWORK) for member in members]
    network = combine(list(zip(loaded, feeds, strict=True)), preprocessing)
    run = begin(out, settings, dataset)
    with ExitStack() as stack:
        examples: dict[str, Examples] = {
            side: stack.enter_context(stored(run, dataset.only(side))) for side in SPLITS[1:]
        }
        return finish(run, network, network, examples)
