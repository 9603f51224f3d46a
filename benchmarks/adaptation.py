"""Fine-tunes the bundled model on GlaS, and scores each image by a model that never saw its patient.

Usage: python -m benchmarks.adaptation DATA
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.places import edgecancer, save
from edgecancer.data import Source, load_dataset

FOLDS = 4


def main(data: Path) -> None:
    table = data / "glas/Grade.csv"
    dataset = load_dataset(Source(data / "glas", table, table))
    labels, patients = zip(*((one.label, one.group) for one in dataset.samples), strict=True)
    folds = []
    for sides in StratifiedGroupKFold(FOLDS).split(labels, labels, patients):
        with tempfile.TemporaryDirectory() as scratch:
            seen, unseen, run = (Path(scratch, name) for name in ("seen", "unseen", "run"))
            for folder, indices in zip((seen, unseen), sides, strict=True):
                folder.mkdir()
                for index in indices:
                    shutil.copy(dataset.paths[index], folder)
            start = time.perf_counter()
            tables = ("--labels", table, "--groups", table)
            edgecancer(
                "train", seen, *tables, "--init", "bundled", "--shares", "85,15,0", "--out", run
            )
            seconds = time.perf_counter() - start
            edgecancer("convert", run)
            model = ("--model", run / "model.int8.tflite")
            result = json.loads(edgecancer("evaluate", unseen, "--labels", table, *model, "--json"))
        shares = ("accuracy", "labelled_right", "labelled_wrong")
        counts = {key: round(result[key] * result["images"]) for key in shares}
        folds.append({"images": result["images"], **counts, "train_seconds": round(seconds)})
    save("adaptation", {"folds": folds})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
