"""Measures every figure in the model card, on the bundled files under default settings.

Usage: python -m benchmarks.trust DATA
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter
from skimage import data as skimage_data
from sklearn.datasets import load_sample_images

from benchmarks.bundle import RUN, split_options
from benchmarks.places import RUNS, edgecancer, save
from edgecancer import Classifier, runs
from edgecancer.data import Dataset, Source, load_dataset
from edgecancer.evaluation import Evaluation, evaluate, summarise
from edgecancer.folders import find_images
from edgecancer.manifest import BUNDLED
from edgecancer.splits import read_split

KEPT = (
    "images",
    "accuracy",
    "coverage",
    "accuracy_when_labelled",
    "labelled_right",
    "labelled_wrong",
    "cancers",
    "cancers_called_benign",
    "calibration_error",
)
GLAS_UM_PER_PX = 0.62


def brief(result: dict[str, Any]) -> dict[str, Any]:
    return {key: result[key] for key in KEPT}


def test_images(data: Path) -> Dataset:
    """The bundled model's test images, from its run or by making its split again."""
    split = RUN / runs.SPLIT
    if not split.exists():
        split = RUNS / "bundled-split.csv"
        edgecancer("split", *split_options(data), "--out", split)
    return read_split(split, data / "lc25000").only("test")


def photographs(rng: np.random.Generator) -> Iterator[Any]:
    names = (
        "astronaut",
        "chelsea",
        "coffee",
        "rocket",
        "hubble_deep_field",
        "camera",
        "brick",
        "page",
    )
    for photo in (*load_sample_images().images, *(getattr(skimage_data, name)() for name in names)):
        yield photo
        for _ in range(29):
            side = int(min(photo.shape[:2]) * rng.uniform(0.3, 1))
            top, left = (rng.integers(length - side + 1) for length in photo.shape[:2])
            yield photo[top : top + side, left : left + side]


def junk(data: Path, tissue: list[Image.Image]) -> dict[str, Iterable[Any]]:
    rng = np.random.default_rng(0)

    def noisy(mean: Any, spread: float) -> Any:
        side = rng.choice((96, 224, 768))
        return np.clip(rng.normal(mean, spread, (side, side, 3)), 0, 255).astype(np.uint8)

    return {
        "blank, any colour": (noisy(rng.uniform(0, 255, 3), rng.uniform(0, 3)) for _ in range(150)),
        "noise": (noisy(rng.uniform(100, 220, 3), rng.uniform(20, 100)) for _ in range(150)),
        "photographs, whole and cropped": photographs(rng),
        "CT slices": find_images(str(data / "iq_oth_nccd")),
        "test images at 15% brightness": (
            image.point(lambda level: level * 0.15) for image in tissue
        ),
        "test images blurred by radius 6": (
            image.filter(ImageFilter.GaussianBlur(6)) for image in tissue
        ),
    }


def outcomes(
    classifier: Classifier, images: Iterable[Any], um_per_px: float | None = None
) -> dict[str, int]:
    answers = list(classifier.classify_all(images, um_per_px))
    assert all(answer.status != "error" for answer in answers)
    return dict(Counter(answer.label or "withheld" for answer in answers))


def zoomed(image: Image.Image, span: float) -> Any:
    """What a field `span` times as wide would show. Beyond its edges the tissue is mirrored."""
    side, pixels = image.width, np.asarray(image)
    pad, cut = round(max(span - 1, 0) * side / 2), round(max(1 - span, 0) * side / 2)
    return np.pad(pixels, ((pad, pad), (pad, pad), (0, 0)), "reflect")[
        cut : side + 2 * pad - cut, cut : side + 2 * pad - cut
    ]


def main(data: Path) -> None:
    classifier, test = Classifier(), test_images(data)
    tissue = [Image.open(path).convert("RGB") for path in test.paths]
    truth = [sample.label for sample in test.samples]
    evaluation = Evaluation(classifier, test)
    clean = evaluation.figures()
    glas = load_dataset(Source(data / "glas", data / "glas/Grade.csv"))
    colon = {"benign": "colon_n", "malignant": "colon_aca"}
    originals = sorted((data / "lc25000_768").glob("*/*"))
    copies = {path.name: path for path in data.glob("lc25000/*/*/*")}
    pairs = [
        (classifier.classify(path), classifier.classify(copies[path.name]))
        for path in originals
        if path.name in copies
    ]
    kather = load_dataset(Source(data / "kather2016", classes=("01_TUMOR", "06_MUCOSA")))
    result = {
        "model": classifier.digest,
        "fields": len({sample.group for sample in test.samples}),
        "test": {
            "TFLite int8": brief(clean),
            "ONNX int8": brief(
                evaluate(Classifier(BUNDLED / "model.int8.onnx", provider="cpu"), test)
            ),
            "Jetson ONNX, on the CPU": brief(
                evaluate(Classifier(BUNDLED / "model.jetson.onnx", provider="cpu"), test)
            ),
        },
        "interval": clean["intervals"]["accuracy"],
        "confusion": clean["confusion"],
        "shifts": {name: brief(one) for name, one in evaluation.shifted().items()},
        "scales": {
            str(span): brief(
                summarise(
                    truth,
                    [classifier.classify(zoomed(one, span)) for one in tissue],
                    classifier.manifest,
                )
            )
            for span in (0.25, 0.5, 0.7, 1.4, 2, 4)
        },
        "originals": {
            "images": len(pairs),
            "same_label": sum(a.label == b.label for a, b in pairs),
            "conflicting_labels": sum(
                bool(a.label and b.label and a.label != b.label) for a, b in pairs
            ),
        },
        "junk": {name: outcomes(classifier, images) for name, images in junk(data, tissue).items()},
        "other_laboratories": {
            "GlaS, no scale given": brief(evaluate(classifier, glas, colon)),
            f"GlaS at {GLAS_UM_PER_PX} µm/px": brief(
                evaluate(classifier, glas, colon, GLAS_UM_PER_PX)
            ),
            "Kather 2016 tumour and mucosa": brief(
                evaluate(classifier, kather, {"01_TUMOR": "colon_aca", "06_MUCOSA": "colon_n"})
            ),
        },
        "other_tissue": {
            folder.name: outcomes(classifier, find_images(str(folder)))
            for folder in sorted((data / "crc_val_he_7k").iterdir())
        },
    }
    save("trust", result)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
