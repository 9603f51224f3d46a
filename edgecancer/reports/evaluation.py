"""The page that `evaluate --report` writes."""

import base64
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from edgecancer.evaluation import Evaluation, warnings
from edgecancer.metrics import Outcome, reliability
from edgecancer.pictures import jpeg
from edgecancer.reports.charts import chart
from edgecancer.reports.figures import HEADLINE, by_class, headline, shown, span
from edgecancer.reports.markup import page, section, table, tag

MISTAKES = 24
THUMBNAIL_PX = 160
SHARES = ("accuracy", "coverage", "accuracy_when_labelled")


def running(scores: Any, flags: Any) -> tuple[Any, Any]:
    """As a limit falls through each distinct score: how many images reach it, and how many flagged ones."""
    order = np.argsort(-scores, kind="stable")
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    return last + 1, flags[order].cumsum()[last]


def roc(positive: Any, scores: Any) -> tuple[Any, Any]:
    """False and true positive rates."""
    reached, hits = (np.append(0, counts) for counts in running(scores, positive))
    return (reached - hits) / (~positive).sum(), hits / positive.sum()


def _curves(outcome: Outcome, result: dict[str, Any]) -> Element:
    truth, probabilities = outcome.truth, outcome.probabilities
    rocs = {
        f"{name} ({shown('auc', auc)})": roc(truth == k, probabilities[:, k])
        for k, name in enumerate(result["classes"])
        if (auc := result["per_class"][name]["auc"]) is not None
    }
    _, confidence, accuracy = reliability(truth, probabilities)
    kept, right = running(probabilities.max(axis=1), probabilities.argmax(axis=1) == truth)
    coverage = {"by confidence alone": (kept / len(truth), right / kept)}
    if result["coverage"]:
        coverage["the model's own rule"] = (
            [result["coverage"]],
            [result["accuracy_when_labelled"]],
        )
    charts = [
        chart(
            "Reliability",
            "confidence",
            "accuracy",
            {"bins of confidence": (confidence, accuracy)},
            True,
        ),
        chart("Coverage", "share labelled", "right when labelled", coverage),
    ]
    if rocs:
        charts.insert(0, chart("ROC", "false positive rate", "true positive rate", rocs, True))
    return section("Curves", tag("div", *charts, class_="charts"))


def worst_mistakes(evaluation: Evaluation) -> list[int]:
    """Cancers labelled benign, then other wrong labels, then withheld ones: the surest first."""
    outcome, benign = evaluation.outcome, evaluation.manifest.benign

    def gravity(index: int) -> tuple[bool, bool, float]:
        answer = evaluation.answers[index]
        missed = answer.label in benign and evaluation.truth[index] not in benign
        return missed, answer.label is not None, answer.confidence or 0

    wrong = np.flatnonzero(outcome.probabilities.argmax(axis=1) != outcome.truth).tolist()
    return sorted(wrong, key=gravity, reverse=True)[:MISTAKES]


def _mistakes(evaluation: Evaluation) -> Element:
    small, dataset, shots = (
        evaluation.manifest.preprocessing.at(THUMBNAIL_PX),
        evaluation.dataset,
        [],
    )
    for index in worst_mistakes(evaluation):
        answer, name = evaluation.answers[index], dataset.samples[index].path
        picture = base64.b64encode(jpeg(small.read(dataset.folder / name))).decode()
        verdict = "labelled" if answer.label else f"withheld as {answer.status}; top class"
        caption = tag(
            "figcaption",
            tag("b", evaluation.truth[index]),
            f", {verdict} {answer.top_class} at {answer.confidence:.0%}",
            tag("small", name),
        )
        shots.append(
            tag("figure", tag("img", src=f"data:image/jpeg;base64,{picture}", alt=name), caption)
        )
    return section("Worst mistakes", tag("div", *shots, class_="shots") if shots else "None.")


def evaluation_report(
    evaluation: Evaluation, result: dict[str, Any], shifts: dict[str, Any]
) -> bytes:
    variant = f" [{result['variant']}]" if result["variant"] else ""
    about = (
        f"Model {result['model']} ({evaluation.manifest.precision}) on {result['images']} images. "
        f"Kept apart: {result['kept_apart'] or 'unknown'}. Accuracy counts the top class of every image, "
        f"withheld or not. The 95% intervals resample {result['groups']} groups: {result['resampled']}."
    )
    rows = [
        (name, str(one["images"]), *(shown(k, one[k]) for k in SHARES))
        for name, one in shifts.items()
    ]
    compared = []
    if other := result.get("against"):
        gaps = [
            (title, shown(key, gap["value"]), span(key, gap["interval"]))
            for key, title in HEADLINE.items()
            if (gap := other["difference"].get(key))
        ]
        compared = [
            section(f"Less model {other['model']}", table(("", "Difference", "Interval"), gaps))
        ]
    return page(
        f"Evaluation of {result['architecture']}{variant}",
        tag("p", about),
        *(tag("p", text, class_="warning") for text in warnings(result)),
        headline(result),
        *compared,
        *by_class(result),
        _curves(evaluation.outcome, result),
        section(
            "Another lamp, stain or camera",
            table(("Shift", "Images", *map(HEADLINE.__getitem__, SHARES)), rows),
        ),
        _mistakes(evaluation),
    )
