"""Builds the TensorFlow models that `benchmarks.speed` times.

Usage: python -m benchmarks.build_peers DATA
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.places import PEERS, edgecancer
from edgecancer import runs
from edgecancer.data import Source, load_dataset
from edgecancer.files import write_bytes
from edgecancer.images import read_pixels
from edgecancer.manifest import BUNDLED
from edgecancer.preprocessing import Preprocessing
from edgecancer.splits import assign, write_split
from edgecancer_convert import to_tflite
from edgecancer_convert.graph import deployed_graph

# isort: split
import keras
import tensorflow as tf


def mobilenet(paths: list[Path]) -> None:
    """Its weights are random, which does not change its time."""
    keras.utils.set_random_seed(0)
    images = [read_pixels(path, 224).copy() for path in paths]
    images[0][0, :2] = [[0], [255]]
    network = keras.applications.MobileNetV3Small(
        (224, 224, 3), weights=None, classes=5, classifier_activation=None
    )
    # Real statistics, so that its outputs depend on the image and can be checked.
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0
    tf.function(network)(np.stack(images[::4]).astype(np.float32), training=True)
    graph = deployed_graph(network, Preprocessing(224, 224))
    for precision in ("fp32", "int8"):
        write_bytes(
            PEERS / f"mobilenet.{precision}.tflite",
            next(to_tflite.exports(graph, precision, [(one,) for one in images], ["logits"]))[1],
        )


def bundled_in_float(folder: Path) -> None:
    """The bundled weights as fp32 files. Their thresholds are set on the timing images, and only timed."""
    dataset = load_dataset(Source(folder))
    dataset = replace(
        dataset, samples=tuple(replace(one, group=one.path) for one in dataset.samples)
    )
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(shutil.copytree(BUNDLED, Path(scratch, "run")))
        write_split(run / runs.SPLIT, assign(dataset))
        edgecancer("convert", run, "--fp32", "--data", folder)
        for file in run.glob("model.fp32.*"):
            shutil.copy(file, PEERS)


if __name__ == "__main__":
    timing_images = Path(sys.argv[1], "lc25000_768")
    mobilenet(sorted(timing_images.glob("*/*")))
    bundled_in_float(timing_images)
