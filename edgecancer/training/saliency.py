"""Grad-CAM, Grad-CAM++, Score-CAM and Faster Score-CAM, on a network's last stage."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from edgecancer.architectures import fitted, marked, model
from edgecancer.errors import EdgeCancerError
from edgecancer.images import Pixels
from edgecancer.metrics import softmax
from edgecancer.pictures import enlarged
from edgecancer.preprocessing import Preprocessing
from edgecancer.training.examples import at_least_two, batched, forward, inference, stack

# Faster Score-CAM tries only the channels that vary most.
FASTER_CHANNELS = 10


class Saliency:
    """Each method takes a tile and a class index, and gives a (rows, columns) map."""

    def __init__(self, network: Any, preprocessing: Preprocessing) -> None:
        self.preprocessing, self._infer = preprocessing, inference(network)
        both = model(network.inputs, [marked(network, "stage")[-1], network.output])

        def slopes(batch: list[Any], target: Any) -> tuple[Any, Any]:
            batch = [tf.cast(part, tf.float32) for part in batch]
            with tf.GradientTape() as tape:
                tape.watch(batch)
                maps, logits = forward(both, batch)
                # Softmax ignores what all the logits share, so the map must too.
                score = logits[0, target] - tf.reduce_mean(logits[0])
            return maps[0], tape.gradient(score, maps, unconnected_gradients="zero")[0]

        self._slopes = tf.function(slopes, autograph=False)
        self.methods: dict[str, Callable[[Pixels, int], Any]] = {
            "grad-cam": self.grad_cam,
            "grad-cam++": self.grad_cam_plus_plus,
            "score-cam": self.score_cam,
            "faster-score-cam": lambda tile, target: self.score_cam(tile, target, FASTER_CHANNELS),
        }
        stepwise = (fitted.Neighbours, fitted.Tree, fitted.Hopfield)
        self.has_gradient = not any(isinstance(layer, stepwise) for layer in network.layers)

    def logits(self, tiles: Any) -> Any:
        inputs = map(self.preprocessing.inputs, tiles)
        return np.concatenate([self._infer(stack(batch)) for batch in batched(inputs)])

    def _maps_and_slopes(self, tile: Pixels, target: int) -> tuple[Any, Any]:
        batch = list(map(at_least_two, stack([self.preprocessing.inputs(tile)])))
        maps, slopes = self._slopes(batch, tf.constant(target))
        return maps.numpy(), slopes.numpy()

    def _gradient(self, tile: Pixels, target: int) -> tuple[Any, Any]:
        if not self.has_gradient:
            raise EdgeCancerError("This network's head has no gradient. Use --method score-cam.")
        return self._maps_and_slopes(tile, target)

    def grad_cam(self, tile: Pixels, target: int) -> Any:
        maps, slopes = self._gradient(tile, target)
        return maps @ slopes.mean(axis=(0, 1))

    def grad_cam_plus_plus(self, tile: Pixels, target: int) -> Any:
        """For the exponential of the score, whose higher derivatives are powers of the first."""
        maps, slopes = self._gradient(tile, target)
        rising = np.maximum(slopes, 0)
        alphas = 1 / (2 + np.maximum(maps.sum(axis=(0, 1)), 0) * rising)
        return maps @ (alphas * rising).sum(axis=(0, 1))

    def score_cam(self, tile: Pixels, target: int, most: int | None = None) -> Any:
        """A channel weighs what the class scores when only that channel's part of the tile shows."""
        maps = self._maps_and_slopes(tile, target)[0]
        varied = maps.var(axis=(0, 1))
        maps = maps[..., np.argsort(-varied)[: max(np.count_nonzero(varied), 1)][:most]]
        masks = (maps - maps.min(axis=(0, 1))) / np.maximum(np.ptp(maps, axis=(0, 1)), 1e-12)
        # Hidden behind the mean colour, which is zero to a network. Black would be dense stain.
        ground = tile.mean(axis=(0, 1), dtype=np.float32)
        logits = self.logits(
            (ground + (tile - ground) * enlarged(mask, *tile.shape[:2])[..., None]).astype(np.uint8)
            for mask in masks.transpose(2, 0, 1)
        )
        return maps @ softmax(logits[:, target] - logits.mean(axis=1))
