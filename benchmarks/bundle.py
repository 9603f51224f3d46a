"""Rebuilds the bundled model from LC25000. An interrupted rebuild resumes.

Usage: python -m benchmarks.bundle DATA
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.places import RUNS, edgecancer
from edgecancer import runs
from edgecancer.manifest import BUNDLED

RUN = RUNS / "bundled"
SHIPPED = (
    runs.NETWORK,
    runs.METRICS,
    "model.int8.tflite",
    "model.int8.onnx",
    "model.jetson.onnx",
    "model.mobile.tflite",
)
TRAINING = {
    "--epochs": 120,
    # Nobody who installs it has LC25000's lamp and stain.
    "--own-colours": 0,
    "--field-um": 190,
    "--scale-note": "An estimate from red blood cells taken as 6 µm across: 150 µm for lung "
    "fields and 250 µm for colon. LC25000 has no published scale.",
    "--credit": "LC25000: Borkowski et al. 2019, arXiv:1912.12142",
}


def split_options(data: Path) -> list[object]:
    return [data / "lc25000", "--groups", data / "lc25000_groups.csv", "--shares", "80,10,10"]


def main(data: Path) -> None:
    if not (RUN / runs.METRICS).exists():
        options = (part for pair in TRAINING.items() for part in pair)
        print(edgecancer("train", *split_options(data), "--out", RUN, *options))
    print(edgecancer("convert", RUN, "--int8", "--target", "jetson", "--target", "mobile"))
    shutil.copytree(RUN / runs.EXAMPLES, BUNDLED / runs.EXAMPLES, dirs_exist_ok=True)
    for name in SHIPPED:
        shutil.copy(RUN / name, BUNDLED)
    # The split and the data's place stay behind: one is not ours to ship, the other is local.
    replace(runs.open_run(RUN), folder=BUNDLED, data_paths=()).save()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
