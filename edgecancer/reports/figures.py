"""The parts that every report has: headline figures, each class's, and the confusion matrix."""

from typing import Any
from xml.etree.ElementTree import Element

from edgecancer.metrics import PER_CLASS
from edgecancer.reports.markup import section, table, tag

HEADLINE = {
    "accuracy": "Accuracy",
    "coverage": "Labelled",
    "accuracy_when_labelled": "Right when labelled",
    "auc": "AUC",
    "mcc": "MCC",
    "kappa": "Cohen's kappa",
    "calibration_error": "Calibration error",
}
CLASS_HEADINGS = ("Sensitivity", "Specificity", "Precision", "F1", "Jaccard", "AUC")


def shown(key: str, value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.3f}" if key in ("auc", "mcc", "kappa") else f"{value:.1%}"


def span(key: str, interval: list[float] | None) -> str:
    return " to ".join(shown(key, end) for end in interval or ())


def card(title: str, value: str, note: str) -> Element:
    return tag("div", tag("dt", title), tag("dd", value, tag("small", note)))


def headline(result: dict[str, Any]) -> Element:
    cards = [
        card(title, shown(key, result[key]), span(key, result["intervals"].get(key)))
        for key, title in HEADLINE.items()
        if key in result
    ]
    if result.get("cancers"):
        missed = str(result["cancers_called_benign"])
        cards.insert(3, card("Cancers called benign", missed, f"of {result['cancers']}"))
    return tag("dl", *cards, class_="cards")


def by_class(result: dict[str, Any]) -> list[Element]:
    def row(name: str, values: dict[str, Any], ranges: dict[str, Any]) -> list[Element | str]:
        cells = (
            tag("td", shown(k, values[k]), tag("small", span(k, ranges[k]))) for k in PER_CLASS
        )
        return [name, *cells]

    def cell(count: int, total: int, right: bool) -> Element:
        colour = "0 114 178" if right else "213 94 0"
        strength = 0.12 + 0.4 * count / total if count else 0
        return tag("td", str(count), style=f"background:rgb({colour} / {strength:.2f})")

    classes, ranges = result["classes"], result["intervals"]
    rows = [row(name, result["per_class"][name], ranges["per_class"][name]) for name in classes]
    confusion = [
        [name, *(cell(count, sum(counts), k == index) for k, count in enumerate(counts))]
        for index, (name, counts) in enumerate(zip(classes, result["confusion"], strict=True))
    ]
    return [
        section(
            "Each class", table(("Class", *CLASS_HEADINGS), [*rows, row("Mean", result, ranges)])
        ),
        section("Confusion matrix", table(("True ↓   Top class →", *classes), confusion)),
    ]
