"""Times every command once, as a user calls it, on a small and a large input. Run nothing else meanwhile.

Usage: python -m benchmarks.commands DATA
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.places import COMMAND, save
from benchmarks.timers import processes

FORMATS = ("tflite", "onnx")
# What each line is given, and the line. Later ones use what earlier ones wrote.
LINES = {
    "models": [("", "models")],
    "doctor": [("", "doctor")],
    "demo": [("synthetic tiles", "demo")],
    "split": [("GlaS, 105", "split {glas} --out a.csv"), ("CT, 1,097", "split {ct} --out b.csv")],
    "train": [
        ("GlaS, `--init bundled`", "train {glas} --init bundled --out small"),
        ("LC25000, 4,026", "train {lc} --out large"),
    ],
    "convert": [
        ("the GlaS run", "convert small --int8"),
        ("the LC25000 run", "convert large --int8"),
    ],
    "ensemble": [
        ("the GlaS run with itself", "ensemble small small --out c"),
        ("the LC25000 run with itself", "ensemble large large --out d"),
    ],
    "crossval": [
        ("GlaS, 3 folds of 10 epochs", "crossval {glas} --init bundled --folds 3 --epochs 10")
    ],
    "classify": [("24 TIFF", "classify {data}/kather2016"), ("CT, 1,097", "classify {ct}")],
    "evaluate": [
        ("GlaS, with a report", "evaluate {glas} --model small/model.int8.tflite --report a.html"),
        ("LC25000, with `--shifts`", "evaluate {lc} --shifts"),
    ],
    "explain": [
        ("4 tiles, `--run`", "explain {data}/crc_val_he_7k/DEB --run bundled --out e"),
        ("GlaS, 105", "explain {data}/glas --out f"),
    ],
    "slide": [
        ("7 megapixels", "slide {small_slide}"),
        ("16 megapixels, JPEG 2000", "slide {large_slide} --um-per-px 0.5"),
    ],
    "bench": [
        ("no images", "bench --json"),
        ("LC25000, 4,026", "bench --images {data}/lc25000 --json"),
    ],
    "compare": [("one result, with a plot", "compare bench.json --plot a.png")],
}


def main(data: Path) -> None:
    small_slide, large_slide = sorted(data.glob("wsi/*.svs"))
    grades = data / "glas/Grade.csv"
    words: dict[str, list[Any]] = {
        "{glas}": [data / "glas", "--labels", grades, "--groups", grades],
        "{lc}": [data / "lc25000", "--groups", data / "lc25000_groups.csv"],
        "{ct}": [data / "iq_oth_nccd"],
        "{small_slide}": [small_slide],
        "{large_slide}": [large_slide],
    }

    def timed(line: str) -> tuple[dict[str, float], str]:
        parts = [p for word in line.split() for p in words.get(word) or [word.format(data=data)]]
        figures, outputs = processes({line: [COMMAND, *parts]}, rounds=1)
        print(line, figures[line], flush=True)
        return figures[line], outputs[line]

    times: dict[str, dict[str, Any]] = {}
    for command, lines in LINES.items():
        for given, line in lines:
            times.setdefault(command, {})[given], output = timed(line)
            if command == "bench":
                Path("bench.json").write_text(output)
    default = {}
    for ending in FORMATS:
        line = f"evaluate {{data}}/lc25000 --test-of large --model large/model.int8.{ending} --json"
        found = json.loads(timed(line)[1])
        default[ending] = {key: found[key] for key in ("images", "groups", "accuracy")}
        default[ending]["interval"] = found["intervals"]["accuracy"]
    save("commands", {"times": times, "default_run": default})


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(folder)
