import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from edgecancer.decisions import Scores
from edgecancer.metrics import calibration_error, score, softmax
from edgecancer_convert.thresholds import fit_temperature, fit_thresholds
from edgecancer_convert.verification import loses_accuracy


@pytest.mark.parametrize("seed", range(10))
def test_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, 6)
    truth = np.arange(120) % classes
    # Rounded, so that there are ties.
    probabilities = softmax((rng.normal(size=(120, classes)) + np.eye(classes)[truth]).round())
    top, ours = probabilities.argmax(axis=1), score(truth, probabilities, list("abcde"[:classes]))
    cells = reference.multilabel_confusion_matrix(truth, top)
    expected = {
        "accuracy": reference.accuracy_score(truth, top),
        "sensitivity": reference.recall_score(truth, top, average="macro"),
        "specificity": np.mean(cells[:, 0, 0] / cells[:, 0].sum(axis=1)),
        "precision": reference.precision_score(truth, top, average="macro"),
        "f1": reference.f1_score(truth, top, average="macro"),
        "jaccard": reference.jaccard_score(truth, top, average="macro"),
        "auc": reference.roc_auc_score(truth, probabilities, multi_class="ovr"),
        "mcc": reference.matthews_corrcoef(truth, top),
        "kappa": reference.cohen_kappa_score(truth, top),
    }
    assert {key: ours[key] for key in expected} == pytest.approx(expected)
    assert ours["confusion"] == reference.confusion_matrix(truth, top).tolist()


def test_what_one_class_leaves_undefined_is_none():
    ours = score([0, 0], np.array([[0.9, 0.1], [0.8, 0.2]]), ["a", "b"])
    assert (ours["accuracy"], ours["auc"], ours["mcc"], ours["kappa"]) == (1, None, None, None)


def test_calibration_error_by_hand():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]])
    assert calibration_error(np.array([0, 1, 1, 1]), probabilities) == pytest.approx(
        (0.4 + 0.3) / 2
    )


@pytest.mark.parametrize("temperature", [0.4, 1, 3])
def test_a_known_temperature_is_recovered(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(logits * temperature, truth) == pytest.approx(temperature, rel=0.08)


def test_thresholds_keep_validation_images_and_ask_most_of_benign():
    rng = np.random.default_rng(0)
    truth = np.arange(2000) % 2
    logits, distances = (
        rng.normal(size=(2000, 2)) + 4 * np.eye(2)[truth],
        rng.gamma(20, 0.05, (2000, 2)),
    )
    scores = [Scores(list(a), list(b), [-5] * 4) for a, b in zip(logits, distances, strict=True)]
    limits = fit_thresholds(scores[:1000], scores[1000:], truth.tolist(), benign=[1])
    assert 0.5 < limits.confidence[0] < limits.confidence[1] < 1
    assert 0.97 < (distances <= limits.distance).mean() < 0.999
    assert limits.faults == (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("both", "lost", "gained"),
    [(590, 5, 0), (590, 8, 0), (590, 12, 4), (590, 30, 5), (18, 2, 0), (10, 6, 0)],
)
def test_the_accuracy_rule_allows_for_chance(both, lost, gained):
    before = np.repeat([True, True, False], (both, lost, gained))
    after = np.repeat([True, False, True], (both, lost, gained))
    significant = binomtest(lost, lost + gained, alternative="greater").pvalue < 0.05
    assert loses_accuracy(before, after) == (significant and after.sum() < 0.99 * before.sum())
