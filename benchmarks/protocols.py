"""Runs the experiments of protocols.toml, and records each as it finishes. It resumes.

Usage: python -m benchmarks.protocols DATA [PATTERN]... [--split random|leak-free]
"""

import argparse
import fcntl
import time
from dataclasses import fields, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import tomllib

from benchmarks.places import RESULTS, ROOT, RUNS, load, save
from edgecancer import Classifier, runs
from edgecancer.data import Dataset, Source, load_dataset
from edgecancer.errors import EdgeCancerError
from edgecancer.evaluation import evaluate
from edgecancer.grouping import group
from edgecancer.manifest import tuples
from edgecancer.planning import Request, plan
from edgecancer.splits import SHARES, assign, read_split, write_split
from edgecancer.variants import Variant
from edgecancer_cli.terminal import TerminalProgress

SPLITS = ("leak-free", "random")
FOLDER = RUNS / "protocols"
TABLE = tomllib.loads((ROOT / "benchmarks/protocols.toml").read_text("utf-8"))
PROGRESS = TerminalProgress()


def experiments() -> dict[str, dict[str, Any]]:
    return {
        "/".join(filter(None, (protocol["name"], own.get("as")))): tuples(protocol | own)
        for protocol in TABLE["protocol"]
        for own in protocol["each"]
    }


def source_of(name: str, data: Path, random: bool = False, most: int | None = None) -> Source:
    known = TABLE["data"][name]
    if not (data / name).is_dir():
        raise EdgeCancerError(f"download {known['source']} and unpack it as {data / name}")
    labels, groups = (data / known[key] if key in known else None for key in ("labels", "groups"))
    return Source(data / name, labels, None if random else groups, most=most)


def grouped(source: Source, random: bool) -> Dataset:
    """The images with their groups, which are found once for each set."""
    dataset = load_dataset(source)
    if random:
        return replace(dataset, samples=tuple(replace(s, group=s.path) for s in dataset.samples))
    kept = FOLDER / f"{source.folder.name}-{source.most or 'all'}.csv"
    if not kept.exists():
        write_split(kept, group(dataset).dataset)
    return replace(dataset, samples=read_split(kept, source.folder).samples)


def request_for(one: dict[str, Any], data: Path, split: str) -> Request:
    random = split == "random"
    source = source_of(one["data"], data, random, one.get("most"))
    dataset = grouped(source, random)
    samples = (s for s in dataset.samples if s.label in one.get("classes", [s.label]))
    init = one.get("init")
    return Request(
        source,
        architecture=one.get("arch"),
        epochs=one.get("epochs"),
        batch_size=one.get("batch_size"),
        variant=Variant(**{key.name: one[key.name] for key in fields(Variant) if key.name in one}),
        shares=one.get("shares", SHARES),
        random_split=random,
        init=init if init in (None, "bundled") else str(FOLDER / split / init),
        split=replace(dataset, samples=tuple(samples)),
    )


def carry_out(
    name: str, one: dict[str, Any], data: Path, split: str
) -> tuple[Path, dict[str, Any]]:
    """A run folder, and the figures on images that it was not trained on."""
    elsewhere = load_dataset(source_of(one["test"], data)) if "test" in one else None
    request, out = request_for(one, data, split), FOLDER / split / name
    converted = bool(elsewhere) or (one.get("converted", False) and split == SPLITS[0])
    from edgecancer.training.ensembles import ensemble
    from edgecancer.training.train import train
    from edgecancer_convert.convert import convert
    from edgecancer_convert.folds import cross_validate

    if "folds" in one:
        result = cross_validate(
            request, [one["arch"]], out, one["folds"], converted, None, PROGRESS
        )
        return out / one["arch"] / "fold-1", result["architectures"][one["arch"]]
    if "members" in one:
        if not (out / runs.METRICS).exists():
            ensemble([runs.open_finished_run(FOLDER / split / m) for m in one["members"]], out)
    elif request.split:
        request = replace(request, out=out, split=assign(request.split, request.shares))
        if not (run := plan(request, keep_finished=True)).finished:
            train(run, PROGRESS)
    run = runs.open_finished_run(out)
    if not converted:
        return out, run.metrics()["test"]
    if not (out / "model.int8.tflite").exists():
        list(convert(run, run.dataset(), progress=PROGRESS, endings=["tflite"]))
    classifier = Classifier(out / "model.int8.tflite")
    return out, evaluate(classifier, elsewhere or run.dataset().only("test"))


def record(folder: Path, figures: dict[str, Any]) -> dict[str, Any]:
    settings, history = runs.open_run(folder).settings, folder / runs.HISTORY
    rows = (
        [line.split(",") for line in history.read_text().splitlines()[1:]]
        if history.exists()
        else []
    )
    found = {key: figures[key] for key in ("images", "groups", "accuracy")}
    found |= {
        "interval": figures["intervals"]["accuracy"],
        "architecture": settings.architecture,
        "variant": settings.variant,
        "kept_apart": settings.kept_apart,
        "epochs": len(rows),
        "epoch_seconds": round(sum(float(row[-1]) for row in rows)),
    }
    if "coverage" in figures:
        file = Classifier(folder / "model.int8.tflite")
        found["int8"] = {
            **{key: figures[key] for key in ("coverage", "accuracy_when_labelled")},
            "file": str(Path(file.file.name).relative_to(FOLDER)),
            "size_bytes": len(file.file.content),
            **{key: getattr(file.manifest, key) for key in ("parameters", "macs", "float_part")},
        }
        if "fold_accuracies" not in figures and (test := runs.open_run(folder).metrics()["test"]):
            found["float"] = {
                "accuracy": test["accuracy"],
                "interval": test["intervals"]["accuracy"],
            }
    return found | {key: figures[key] for key in ("fold_accuracies",) if key in figures}


def keep(name: str, split: str, found: dict[str, Any]) -> None:
    # Locked, so that several runners can share the work.
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        results = load("protocols")["results"] if (RESULTS / "protocols.json").exists() else {}
        results.setdefault(name, {})[split] = found
        save("protocols", {"results": dict(sorted(results.items()))})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--split", choices=SPLITS)
    asked, known = parser.parse_intermixed_args(), experiments()
    for name in dict.fromkeys(
        n for pattern in asked.patterns for n in known if fnmatch(n, pattern)
    ):
        for split in [asked.split] if asked.split else SPLITS:
            start = time.perf_counter()
            try:
                found = record(*carry_out(name, known[name], asked.data, split))
            except EdgeCancerError as error:
                print(f"{name}: not run: {error}", flush=True)
                break
            keep(name, split, found)
            seconds = time.perf_counter() - start
            print(f"{name}, {split}: {found['accuracy']:.1%} ({seconds:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
