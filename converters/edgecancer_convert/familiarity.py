"""What the training images look like to a network, as weights for the deployed graph.

Both scores read the mean of every stage's feature map. The distance to a class is a squared
Mahalanobis distance per dimension, averaged over the stages, with one covariance for all classes.
The fault scores are a logistic regression of spoiled against good images.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from edgecancer.architectures import marked, model
from edgecancer.images import Pixels
from edgecancer.manifest import FAULTS
from edgecancer.metrics import Floats
from edgecancer.training.augment import Views
from edgecancer.training.examples import batched, inference, stack
from edgecancer_convert.faults import spoil

# A direction is not trusted to be steadier than this many int8 steps, or rounding would fill it.
NOISE_STEPS = 1.5
# A backbone has too many features to estimate a covariance of, so its main directions stand in.
MOST_FEATURES = 512
MAIN_DIRECTIONS = 128


@dataclass(frozen=True)
class Familiarity:
    stage_scales: list[float]  # bring each stage's means to 0..1, so that one int8 scale suits all
    whitening: NDArray[np.float32]  # (features, directions)
    offset: NDArray[np.float32]  # (directions,), centres the whitened features
    centres: NDArray[np.float32]  # (classes, directions), whitened
    shares: NDArray[np.float32]  # (directions,), each one's weight in a distance
    fault_weights: NDArray[np.float32]  # (features, faults)
    fault_bias: NDArray[np.float32]


def balanced(labels: list[int], count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """`count` image indices that take the classes in turn, and each class's images in turn."""
    members = [rng.permutation(np.flatnonzero(np.equal(labels, k))) for k in sorted(set(labels))]
    each = -(-count // len(members))
    return np.stack([np.resize(indices, each) for indices in members], axis=1).ravel()


def whiten(spread: Floats) -> Floats:
    """The matrix that gives the rows a variance of 1 in every direction, int8's noise included."""
    variances, axes = np.linalg.eigh(np.cov(spread.T))
    return np.asarray(axes / np.sqrt(variances + (NOISE_STEPS / 255) ** 2))


def fit_familiarity(
    network: Any, views: Views, labels: list[int], count: int, seed: int
) -> Familiarity:
    """Fit on `count` random views of the training images, and half as many spoiled ones."""
    pool = keras.layers.GlobalAveragePooling2D(name="stage_means")
    infer = inference(model(network.inputs, [pool(stage) for stage in marked(network, "stage")]))
    rng, inputs = np.random.default_rng(seed), views.store.preprocessing.inputs

    def features(images: Iterable[Pixels]) -> list[NDArray[np.float32]]:
        batches = [infer(stack(map(inputs, batch))) for batch in batched(images)]
        return [np.concatenate(stage) for stage in zip(*batches, strict=True)]

    chosen = balanced(labels, count, rng)
    good = features(views.draw(index, rng) for index in chosen)
    kinds = np.arange(len(chosen) // 2) % len(FAULTS)
    bad = features(spoil(views.draw(int(rng.choice(chosen)), rng), FAULTS[k], rng) for k in kinds)
    scales = [1 / max(float(np.abs(stage).max()), 1e-6) for stage in good]
    normal, spoiled = (
        np.hstack([stage * scale for stage, scale in zip(part, scales, strict=True)]).astype(float)
        for part in (good, bad)
    )
    truth = np.asarray(labels)[chosen]
    means = np.stack([normal[truth == k].mean(axis=0) for k in range(truth.max() + 1)])
    # Clipped as the int8 graph will clip them.
    both = np.vstack([normal, np.clip(spoiled, -1, 1)])
    spread, centre = normal - means[truth], normal.mean(axis=0)
    if normal.shape[1] > MOST_FEATURES:
        kept = min(MAIN_DIRECTIONS, len(normal) // 4)
        basis = PCA(kept, random_state=seed).fit(both).components_.T
        joint = basis @ whiten(spread @ basis)
        blocks = [joint]
    else:
        # The early stages tell other tissue best. Pooled with the wider late ones, they are outvoted.
        ends = np.cumsum([stage.shape[1] for stage in good])
        joint, blocks = whiten(spread), list(map(whiten, np.split(spread, ends[:-1], axis=1)))
    whitening, widths = block_diag(*blocks), np.array([block.shape[1] for block in blocks])
    shares = np.repeat(1 / (widths * len(widths)), widths)
    outcomes = np.concatenate([np.zeros(len(normal)), kinds + 1])
    # Light samples make a strong penalty. Its own option has another name from scikit-learn 1.10 on.
    regression = LogisticRegression(solver="newton-cg")
    regression.fit((both - centre) @ joint, outcomes, sample_weight=0.1)
    weights = joint @ (regression.coef_[1:] - regression.coef_[0]).T
    bias = regression.intercept_[1:] - regression.intercept_[0] - centre @ weights
    arrays = (whitening, -centre @ whitening, (means - centre) @ whitening, shares, weights, bias)
    return Familiarity(scales, *(np.asarray(array, np.float32) for array in arrays))
