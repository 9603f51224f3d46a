from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from edgecancer import intervals
from edgecancer.decisions import Scores
from edgecancer.metrics import Outcome, calibration_error, difference, score, softmax
from edgecancer.reports.evaluation import roc
from edgecancer_convert.thresholds import fit_temperature, fit_thresholds
from edgecancer_convert.verification import drifts, loses_accuracy


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(40))
def test_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    classes, images = rng.integers(2, 7), rng.integers(1, 120)
    # Some classes never occur, or only one does, and some are never the answer.
    truth = rng.choice(rng.choice(classes, rng.integers(1, classes + 1), replace=False), images)
    logits = (
        rng.normal(size=(images, classes))
        + np.eye(classes)[truth]
        - 9 * (rng.random(classes) < 0.2)
    )
    # Rounded, so that there are ties.
    probabilities = softmax(logits.round())
    top, names, labels = probabilities.argmax(axis=1), list("abcdef"[:classes]), range(classes)
    ours = score(truth, probabilities, names)
    options = {"labels": labels, "average": None, "zero_division": np.nan}
    cells = reference.multilabel_confusion_matrix(truth, top, labels=labels)
    jaccard = reference.jaccard_score(truth, top, **options | {"zero_division": 0})
    each = {
        "sensitivity": reference.recall_score(truth, top, **options),
        "specificity": cells[:, 0, 0] / cells[:, 0].sum(axis=1),
        "precision": reference.precision_score(truth, top, **options),
        "f1": reference.f1_score(truth, top, **options),
        "jaccard": np.where(cells[:, 0, 0] == images, np.nan, jaccard),
        "auc": [reference.roc_auc_score(truth == k, probabilities[:, k]) for k in labels],
    }
    varied = len(set(truth)) > 1 and len(set(top)) > 1
    overall = {
        "accuracy": reference.accuracy_score(truth, top),
        "mcc": reference.matthews_corrcoef(truth, top) if varied else np.nan,
        "kappa": reference.cohen_kappa_score(truth, top),
        **{key: np.nanmean(values) for key, values in each.items()},
    }

    def same(found, expected):
        return found is None if np.isnan(expected) else found == pytest.approx(expected)

    for key, expected in overall.items():
        assert same(ours[key], expected), key
    for key, values in each.items():
        assert all(map(same, (ours["per_class"][name][key] for name in names), values)), key
    assert ours["confusion"] == reference.confusion_matrix(truth, top, labels=labels).tolist()
    if 0 < (truth == 0).sum() < images:
        curve = reference.roc_curve(truth == 0, probabilities[:, 0], drop_intermediate=False)
        np.testing.assert_allclose(roc(truth == 0, probabilities[:, 0]), curve[:2])


def siblings(rng, fields, skills):
    """Six images a field, which share most of their noise: the truth, groups, and a model a skill."""
    truth, groups = np.repeat(rng.integers(2, size=fields), 6), np.repeat(np.arange(fields), 6)
    shared = np.repeat(rng.normal(size=fields), 6)
    margins = [
        skill * (2 * truth - 1) + shared + rng.normal(0, 0.3, len(truth)) for skill in skills
    ]
    return truth, groups, [softmax(np.outer(margin, (0, 1))) for margin in margins]


def test_intervals_cover_the_truth_95_times_in_100(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 300)
    rng, keys, trials = np.random.default_rng(0), ("accuracy", "f1", "auc", "mcc"), 400
    truth, _, models = siblings(rng, 100_000, (1.3, 0.9))
    true, worse = (score(truth, model, "ab") for model in models)
    covered = Counter()

    def note(name, value, ends):
        covered[name] += ends[0] <= value <= ends[1]

    for _ in range(trials):
        truth, groups, models = siblings(rng, 80, (1.3, 0.9))
        found = score(truth, models[0], "ab", groups)["intervals"]
        for key in keys:
            note(key, true[key], found[key])
        gap = difference(*(Outcome(truth, model) for model in models), groups)["accuracy"]
        note("difference", true["accuracy"] - worse["accuracy"], gap["interval"])
        by_image = score(truth, models[0], "ab", np.arange(len(truth)))["intervals"]
        note("by image", true["accuracy"], by_image["accuracy"])
    assert covered.pop("by image") < 0.8 * trials
    assert all(0.92 <= hits / trials <= 0.985 for hits in covered.values()), covered


def test_no_mistake_in_twenty_groups_is_not_certainty():
    truth = np.arange(200) % 2
    low, high = score(truth, np.eye(2)[truth], "ab", np.arange(200) // 10)["intervals"]["accuracy"]
    assert (low, high) == pytest.approx(binomtest(20, 20).proportion_ci(method="wilson"), abs=1e-4)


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


def test_drift_is_seen_on_images_too_easy_to_change_class():
    logits = np.array([[8.0, 0], [0, 10]])
    assert not drifts(softmax(logits), softmax(logits * 0.9 + 3))
    assert drifts(softmax(logits), softmax(logits * 0.6))
    assert not drifts(softmax(logits / 100), softmax(-logits / 100))
