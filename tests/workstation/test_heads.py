import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from edgecancer.architectures import fitted, model
from edgecancer.runtimes import ModelFile
from edgecancer.training import slime_mould
from edgecancer.training.heads import LEAF_TILES, Labelled, fit_head, fit_projection
from edgecancer_convert import to_onnx, to_tflite
from edgecancer_convert.graph import freeze

# isort: split
import keras
import tensorflow as tf


def blobs(seed, count=150):
    centres, rng = np.random.default_rng(0).normal(size=(3, 24)), np.random.default_rng(seed)
    labels = np.arange(count) % 3
    return Labelled((centres[labels] + rng.normal(0, 1.5, (count, 24))).astype(np.float32), labels)


TRAINING, VALIDATION, UNSEEN = blobs(1), blobs(2), blobs(3)
SCALER = StandardScaler().fit(TRAINING.features)
SEEN, NEW = SCALER.transform(TRAINING.features), SCALER.transform(UNSEEN.features)


def expected_svm():
    machines = (
        SVC(gamma="auto", class_weight="balanced").fit(SEEN, TRAINING.labels == k) for k in range(3)
    )
    return np.stack([machine.decision_function(NEW) for machine in machines], axis=1)


def expected_knn():
    return np.log(5 * KNeighborsClassifier(5).fit(SEEN, TRAINING.labels).predict_proba(NEW) + 0.1)


def expected_tree():
    tree = DecisionTreeClassifier(
        min_samples_leaf=LEAF_TILES, class_weight="balanced", random_state=0
    )
    tiles = tree.fit(SEEN, TRAINING.labels).tree_.n_node_samples[tree.apply(NEW), None]
    return np.log((tree.predict_proba(NEW) * tiles + 0.5) / (tiles + 1.5))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("svm", expected_svm), ("knn", expected_knn), ("tree", expected_tree), ("hopfield", None)],
)
def test_a_head_gives_what_scikit_learn_gives_in_every_runtime(kind, expected, tmp_path):
    features = keras.Input((24,))
    model([features], fit_head(kind, TRAINING, VALIDATION, 3, 0)(features)).save(
        tmp_path / "h.keras"
    )
    network = keras.saving.load_model(tmp_path / "h.keras")
    logits = network(UNSEEN.features).numpy()
    if expected:
        np.testing.assert_allclose(logits, expected(), atol=1e-3)
    else:
        assert (logits.argmax(axis=1) == UNSEEN.labels).mean() > 0.8
    graph = freeze(network, [tf.TensorSpec((1, 24), name="features")])
    for writer in (to_tflite, to_onnx):
        runtime = ModelFile(kind, next(writer.exports(graph, "fp32", outputs=["logits"]))[1]).open()
        for row, known in zip(UNSEEN.features, logits, strict=True):
            runtime.set_input(row)
            runtime.invoke()
            assert runtime.values("logits") == pytest.approx(known, abs=1e-3)


def test_a_tree_of_one_leaf():
    same = Labelled(np.ones((6, 4), np.float32), np.arange(6) % 2)
    np.testing.assert_allclose(
        fit_head("tree", same, same, 2, 0)(same.features), np.log(0.5), rtol=1e-6
    )


def test_a_projection_is_scikit_learns_pca():
    features = keras.Input((24,))
    network = model([features], fitted.project(features, 5))
    fit_projection(network.layers[-1], TRAINING.features, 0)
    pca = PCA(5).fit(SEEN)
    expected = pca.transform(NEW) / np.sqrt(pca.explained_variance_.mean())
    np.testing.assert_allclose(network(UNSEEN.features), expected, atol=1e-3)


def test_hopfield_recall_by_hand_and_from_noise():
    def recall(states, patterns, thresholds):
        return fitted.recall(
            *(tf.constant(one, tf.float32) for one in (states, patterns, thresholds))
        ).numpy()

    # The weights are [[0, 1, -1], [1, 0, -1], [-1, -1, 0]] / 3, so (1, 1, 1) gives fields of (0, 0, -2/3).
    assert recall([[1, 1, 1]], [[1], [1], [-1]], [0]).tolist() == [[1, 1, -1]]
    assert recall([[1, 1, 1]], [[1], [1], [-1]], [0.1]).tolist() == [[-1, -1, -1]]
    rng = np.random.default_rng(0)
    patterns = rng.choice((-1, 1), (5, 180))
    noisy = patterns * rng.choice((-1, 1), patterns.shape, p=(0.25, 0.75))
    assert (recall(noisy, patterns.T, [0, 0, 0]) == patterns).all()


def test_slime_mould_weights_by_hand():
    found = slime_mould.weights(np.array([4.0, 0, 1, 2]), np.full((4, 1), 0.5))
    expected = 1 + 0.5 * np.array([-np.log10(2), 0, np.log10(1.25), -np.log10(1.5)])
    np.testing.assert_allclose(found[:, 0], expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_slime_mould_finds_a_minimum_that_blind_search_does_not(seed):
    rng, low, high = np.random.default_rng(seed), np.full(4, -5.0), np.full(4, 5.0)

    def cost(point):
        return np.square(point - (1, -2, 3, 0.5)).sum()

    best = slime_mould.minimise(cost, low, high, rng, rounds=60)
    assert cost(best) < 0.05 < min(map(cost, rng.uniform(low, high, (1200, 4))))
