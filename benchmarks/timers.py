"""Timing functions and whole commands, taking turns."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

ROUNDS = 12
# A child's peak memory starts from its parent's, so a small Python launches each timed command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], check=True, capture_output=True, text=True).stdout
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, output)
"""
Contender = tuple[Callable[[Any], Any], Sequence[Any]]


def race(contenders: dict[str, Contender], rounds: int = ROUNDS) -> dict[str, float]:
    """Median milliseconds. They take turns, and each timed answer must equal the untimed one."""
    expected = {name: [work(item) for item in items] for name, (work, items) in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (work, items) in contenders.items():
            for item, known in zip(items, expected[name], strict=True):
                start = time.perf_counter()
                answer = work(item)
                times[name].append(time.perf_counter() - start)
                assert answer == known, f"{name} changed its answer"
    return {name: round(median(seconds) * 1000, 4) for name, seconds in times.items()}


def processes(commands: dict[str, list[Any]], rounds: int) -> tuple[dict[str, Any], dict[str, str]]:
    """Each command's median seconds and peak memory, and its last output."""
    runs: dict[str, list[list[str]]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
            runs[name].append(subprocess.check_output(launch, text=True).split(" ", 2))
    figures = {
        name: {
            "seconds": round(median(float(run[0]) for run in found), 4),
            "peak_mb": round(max(int(run[1]) for run in found) * 1024 / 1e6, 1),
        }
        for name, found in runs.items()
    }
    return figures, {name: found[-1][2].strip() for name, found in runs.items()}
