"""Times what the peers have no counterpart of. Run nothing else meanwhile.

Usage: python -m benchmarks.workflows DATA [PART]...
"""

import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import openslide
from PIL import Image

from benchmarks.generated import write_slide, write_video
from benchmarks.places import COMMAND, RESULTS, RUNS, edgecancer, load, save
from benchmarks.timers import processes, race
from edgecancer.features import DESCRIPTORS, STEPS
from edgecancer.images import read_pixels

SLIDES = {
    "159 megapixels, one level": ((14100, 11300), 1),
    "159 megapixels, four levels": ((14100, 11300), 4),
    "159 megapixels, six levels": ((14100, 11300), 6),
    "1,593 megapixels, seven levels": ((44600, 35720), 7),
}
READ_TILES = """
import csv, openslide, sys
slide, level = openslide.OpenSlide(sys.argv[1]), int(sys.argv[3])
for row in csv.DictReader(open(sys.argv[2])):
    slide.read_region((int(row["x"]), int(row["y"])), level, (384 >> level,) * 2)
"""


def steps(data: Path, scratch: Path) -> dict[str, float]:
    tiles = [read_pixels(path, 224) for path in sorted(data.glob("lc25000_768/*/*"))[::10]]
    return race(
        {name: (lambda t, f=f: f(t).tobytes(), tiles) for name, f in (STEPS | DESCRIPTORS).items()},
        4,
    )


def evaluate(data: Path, scratch: Path) -> dict[str, Any]:
    folder, report = data / "lc25000", ("--report", scratch / "report.html")
    commands = {
        "classify": [COMMAND, "classify", folder],
        "evaluate": [COMMAND, "evaluate", folder, *report],
    }
    return processes(commands, rounds=3)[0]


def slide(data: Path, scratch: Path) -> dict[str, Any]:
    """The smaller real slide, repeated to ten times the larger's area, or its width and height."""
    real = openslide.OpenSlide(data / "wsi/cmu-1-small-region.svs")
    # A size that halves evenly, so that every level shows the same picture.
    pixels = np.asarray(real.read_region((0, 0), 0, (2176, 2944)).convert("RGB"))
    path, out, found = scratch / "large.tif", scratch / "results", {}
    for name, (size, levels) in SLIDES.items():
        write_slide(path, pixels, 0.5, levels, "jpeg", size)
        read = [sys.executable, "-c", READ_TILES, path, out / "tiles.csv"]
        commands = {
            "slide": [COMMAND, "slide", path, "--out", out, "--overwrite", "--json"],
            # At full resolution, as the table gives them, and at the level that `slide` chooses.
            "reading": [*read, 0],
            **({"reading its level": [*read, 1]} if levels > 1 else {}),
        }
        figures, outputs = processes(commands, rounds=3)
        found[name] = figures | {"tiles": json.loads(outputs["slide"])["tiles"]}
    return found


def scope(data: Path, scratch: Path, seconds: int = 30) -> dict[str, Any]:
    """`scope` on one core, with a client that takes every picture, as the slide pans and rests."""
    fields = [
        Image.open(path).resize((1400, 1400)) for path in sorted(data.glob("lc25000_768/*/*"))[::20]
    ]
    frames = (np.asarray(f)[:720, min(n, 20) * 6 :][:, :1280] for f in fields for n in range(60))
    write_video(scratch / "film.avi", map(np.ascontiguousarray, frames), (1280, 720))
    command = ["taskset", "-c", "0", COMMAND, "scope", scratch / "film.avi", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        client = http.client.HTTPConnection(process.stdout.readline().split("/")[2])
        number, memory, shown, labelled, start = 0, [], 0, 0, time.monotonic() + 5
        while (now := time.monotonic() - start) < seconds:
            client.request("GET", f"/frame?after={number}")
            response = client.getresponse()
            picture, record = response.read(), json.loads(response.headers["x-record"])
            number = record["number"]
            if now >= 0:
                shown, labelled = shown + bool(picture), labelled + bool(record["label"])
            if now >= len(memory) * seconds / 10:
                status = Path(f"/proc/{process.pid}/status").read_text()
                memory.append(round(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6))
        ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
        process.terminate()
    assert labelled > shown / 10, "the timed frames were not classified"
    busy = sum(map(int, ticks)) / 100 / (seconds + 5)
    return {
        "seconds": seconds,
        "fps": round(shown / seconds, 1),
        "core_share": round(busy, 2),
        "memory_mb": memory,
    }


def scope_memory(data: Path, scratch: Path) -> dict[str, Any]:
    found = scope(data, scratch, 600)
    return {key: found[key] for key in ("seconds", "memory_mb")}


def latency(data: Path, scratch: Path) -> dict[str, Any]:
    """Each int8 file that `benchmarks.protocols` has left here. The others keep their times."""
    found = load("workflows")["latency"]
    for name, splits in load("protocols")["results"].items():
        file = splits.get("leak-free", {}).get("int8", {}).get("file")
        if file and (RUNS / "protocols" / file).exists():
            images = data / "lc25000_768/lung_n"
            options = ("--model", RUNS / "protocols" / file, "--images", images, "--seconds", 1.5)
            (entry,) = json.loads(edgecancer("bench", *options, "--json"))
            found[name] = {key: entry[key]["p50"] for key in ("model_ms", "end_to_end_ms")}
    return found


PARTS = {part.__name__: part for part in (steps, evaluate, slide, scope, scope_memory, latency)}

if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            result = PARTS[name](Path(sys.argv[1]), Path(folder))
        print(name, result, flush=True)
        save(
            "workflows",
            (load("workflows") if (RESULTS / "workflows.json").exists() else {}) | {name: result},
        )
