"""Fitting projections and classical heads, as the tensors of `architectures.fitted`."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from edgecancer.architectures import fitted
from edgecancer.metrics import Floats, softmax
from edgecancer.training import slime_mould

Tensors = dict[str, Any]
# Leaves of a few tiles give shares, and so a confidence, where leaves of one give only 0 and 1.
LEAF_TILES = 3
# The bounds of the cut in deviations, the share of features used, the threshold and the steps.
HOPFIELD_BOUNDS = np.array([(-1, 0.05, -0.3, 1), (1, 1, 0.3, 4.99)])


class Labelled(NamedTuple):
    features: NDArray[Any]  # (tiles, features)
    labels: NDArray[np.intp]


def standardising(features: NDArray[Any]) -> Tensors:
    deviation = features.std(axis=0)
    # A constant feature gets no say.
    gain = np.where(deviation > 1e-6, 1 / np.maximum(deviation, 1e-6), 0)
    return {"mean": features.mean(axis=0), "gain": gain}


def standardised(features: NDArray[Any], tensors: Tensors) -> Any:
    standard = (features - tensors["mean"]) * tensors["gain"]
    return standard.clip(-fitted.MAX_DEVIATIONS, fitted.MAX_DEVIATIONS).astype(np.float32)


def fit_projection(layer: Any, features: NDArray[Any], seed: int) -> None:
    tensors = standardising(features)
    if "basis" in layer.tensors:
        # Fewer tiles than components leave the last components at zero.
        basis = tensors["basis"] = np.zeros(layer.tensors["basis"].shape)
        count = min(basis.shape[1], len(features) - 1, features.shape[1])
        pca = PCA(count, random_state=seed).fit(standardised(features, tensors))
        basis[:, :count] = pca.components_.T / np.sqrt(pca.explained_variance_.mean() + 1e-12)
    layer.hold(tensors)


def _svm(training: Labelled, classes: int, seed: int, _: Labelled) -> Tensors:
    weights, bias = np.zeros((len(training.labels), classes)), np.zeros(classes)
    for k in range(classes):
        machine = SVC(gamma="auto", class_weight="balanced")
        machine.fit(training.features, training.labels == k)
        weights[machine.support_, k], bias[k] = machine.dual_coef_[0], machine.intercept_[0]
    used = weights.any(axis=1)
    return {"points": training.features[used].T, "weights": weights[used], "bias": bias}


def _knn(training: Labelled, classes: int, seed: int, _: Labelled) -> Tensors:
    return {"points": training.features.T, "labels": np.eye(classes)[training.labels]}


def _tree(training: Labelled, classes: int, seed: int, _: Labelled) -> Tensors:
    grower = DecisionTreeClassifier(
        min_samples_leaf=LEAF_TILES, class_weight="balanced", random_state=seed
    )
    tree = grower.fit(*training).tree_
    inner = tree.children_left >= 0
    # A node comes after its parent, so its path is known by the time that it is reached.
    paths = np.zeros((tree.node_count, tree.node_count))
    for node in np.flatnonzero(inner):
        for child, sign in ((tree.children_left[node], -1), (tree.children_right[node], 1)):
            paths[child] = paths[node]
            paths[child, node] = sign
    shares, tiles = tree.value[~inner, 0], tree.n_node_samples[~inner, None]
    # A tree of one leaf keeps its root as a test that no path uses.
    tests = np.flatnonzero(inner | (np.arange(tree.node_count) == 0))
    return {
        "features": np.eye(training.features.shape[1])[:, tree.feature[tests].clip(0)],
        "limits": tree.threshold[tests],
        "paths": paths[~inner][:, tests].T,
        "leaves": np.log((shares * tiles + 0.5) / (tiles + 0.5 * classes)),
    }


def _hopfield(training: Labelled, classes: int, seed: int, validation: Labelled) -> Tensors:
    """A stored pattern a class. The slime mould search sets the rest, on validation images."""
    members = [training.labels == k for k in range(classes)]
    means = np.stack([training.features[member].mean(axis=0) for member in members])
    telling = np.argsort(-means.std(axis=0), kind="stable")

    def tensors(point: Floats) -> Tensors:
        cut, share, threshold, steps = point
        used = telling[: max(round(share * len(telling)), 2)]
        on = training.features[:, used] > cut
        found = {
            "features": np.eye(len(telling))[:, used],
            "cut": cut,
            "patterns": np.stack([np.where(on[m].mean(axis=0) >= 0.5, 1, -1) for m in members]).T,
            "thresholds": np.full(int(steps), threshold),
        }
        return {key: tf.constant(value, tf.float32) for key, value in found.items()}

    def cost(point: Floats) -> float:
        shares = softmax(fitted.Hopfield.answer(validation.features, **tensors(point)))
        return float(-np.log(shares[np.arange(len(shares)), validation.labels]).mean())

    low, high = HOPFIELD_BOUNDS
    return tensors(slime_mould.minimise(cost, low, high, np.random.default_rng(seed)))


HEADS: dict[str, tuple[type[fitted.Fitted], Any]] = {
    "svm": (fitted.SupportVectors, _svm),
    "knn": (fitted.Neighbours, _knn),
    "tree": (fitted.Tree, _tree),
    "hopfield": (fitted.Hopfield, _hopfield),
}


def fit_head(kind: str, training: Labelled, validation: Labelled, classes: int, seed: int) -> Any:
    """A layer from features to logits."""
    layer, fit = HEADS[kind]
    tensors = standardising(training.features)
    training, validation = (
        Labelled(standardised(side.features, tensors), side.labels)
        for side in (training, validation)
    )
    return layer.holding(tensors | fit(training, classes, seed, validation), name="head")
