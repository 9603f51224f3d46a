"""Inputs with known outputs, for checking a model on another runtime or in an app.

They are drawn by gradient descent from noise, so they hold nobody's image and can be shipped.
"""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from edgecancer import runs
from edgecancer.files import atomic, write_json
from edgecancer.images import Pixels
from edgecancer.manifest import Manifest
from edgecancer.runtimes import ModelFile
from edgecancer_convert import mobile

MOST_CLASSES = 8
STEPS = 200


def _class_images(scorer: Any, manifest: Manifest) -> list[Pixels]:
    """For each class, an image that the network finds typical of it."""
    side, limits = manifest.preprocessing.input_px, manifest.thresholds

    @tf.function(autograph=False)
    def slope(image: Any, target: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(image)
            logits, distances, faults, *_ = scorer(image)
            doubt = -tf.nn.log_softmax(logits) + distances / limits.distance
            loss = tf.reduce_sum(doubt * target) + tf.reduce_sum(tf.nn.softplus(faults + 4))
        return tape.gradient(loss, image)

    rng, images = np.random.default_rng(0), []
    for target in np.eye(len(manifest.classes), dtype=np.float32)[:MOST_CLASSES]:
        image, drift = rng.normal(150, 20, (1, side, side, 3)).astype(np.float32), 0
        for size in np.linspace(4, 0.2, STEPS).tolist():
            gradient = slope(image, target).numpy()
            drift = 0.8 * drift + 0.2 * gradient / (np.abs(gradient).mean() + 1e-12)
            image = np.clip(image - size * drift, 0, 255)
        images.append(image[0].round().astype(np.uint8))
    return images


def write_examples(folder: Path, content: bytes, manifest: Manifest, scorer: Any) -> None:
    """Write PNG inputs, and what the phone file `content` gives for each."""
    runtime, labels = ModelFile(str(folder), content).open(), (*manifest.classes, *mobile.WITHHELD)
    images = _class_images(scorer, manifest)
    expected = []
    for number, pixels in enumerate([*images, np.full_like(images[0], 245)], 1):
        with atomic(folder / f"{number}.png") as partial:
            Image.fromarray(pixels).save(partial)
        runtime.set_input(pixels)
        runtime.invoke()
        scores = runtime.values(mobile.OUTPUT)
        expected.append(
            {"image": f"{number}.png", "answer": labels[np.argmax(scores)], "scores": scores}
        )
    write_json(folder / runs.EXPECTED, {"labels": labels, "examples": expected})
