"""From a graph's outputs to a label, or to the reason for giving none.

Plain lists throughout: for a handful of numbers they are several times as quick as NumPy.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from edgecancer.manifest import FAULTS, Manifest, Thresholds

Status = Literal["ok", "uncertain", "unfamiliar", "error"]
ADVICE = {
    "blank": "The image is blank or nearly so. Move to a field with tissue in it.",
    "dark": "The image is too dark. Raise the lamp or the exposure.",
    "defocused": "The image is out of focus or magnified too far. Refocus, or check the objective.",
    "foreign": "This is not the kind of image that the model was trained on. Check the file and the model.",
    "distant": "The image is unlike the training data. Check the tissue, stain and magnification "
    "(--um-per-px), or adapt the model to such images (train --init).",
}


class Scores(NamedTuple):
    """The graph's outputs of the same names, for one field."""

    logits: list[float]
    distances: list[float]
    faults: list[float]


class Field(NamedTuple):
    probabilities: list[float]
    top: int
    problem: str | None  # a key of ADVICE


class Decision(NamedTuple):
    status: Status
    top: int
    probabilities: list[float]
    reason: str | None


def judge(scores: Scores, thresholds: Thresholds, barred: Collection[int] = ()) -> Field:
    logits = scores.logits
    if barred:
        logits = [-math.inf if k in barred else logit for k, logit in enumerate(logits)]
    highest = max(logits)
    top = logits.index(highest)
    odds = [math.exp((logit - highest) / thresholds.temperature) for logit in logits]
    total = sum(odds)
    excess = [score - limit for score, limit in zip(scores.faults, thresholds.faults, strict=True)]
    problem = None
    if max(excess) > 0:
        problem = FAULTS[excess.index(max(excess))]
    # Written so that a NaN is unfamiliar.
    elif not scores.distances[top] <= thresholds.distance[top]:
        problem = "distant"
    return Field([odd / total for odd in odds], top, problem)


def decide(scores: Sequence[Scores], manifest: Manifest, barred: Collection[int] = ()) -> Decision:
    """The answer for an image of one or more fields, among the classes that are not barred.

    Blank fields are passed over. Most of the others must be familiar, and those are averaged.
    """
    thresholds, classes = manifest.thresholds, manifest.classes
    fields = [judge(one, thresholds, barred) for one in scores]
    fields = [field for field in fields if field.problem != "blank"] or fields
    familiar = [field for field in fields if field.problem is None]
    trusted = 2 * len(familiar) > len(fields)
    voters = [field.probabilities for field in (familiar if trusted else fields)]
    probabilities = [sum(column) / len(voters) for column in zip(*voters, strict=True)]
    top = probabilities.index(max(probabilities))
    if not trusted:
        problems = Counter(field.problem for field in fields if field.problem)
        return Decision("unfamiliar", top, probabilities, ADVICE[problems.most_common(1)[0][0]])
    reason = None
    if classes[top] in manifest.benign:
        # Benign fields do not outvote one that looks like cancer.
        suspect = [field.top for field in familiar if classes[field.top] not in manifest.benign]
        if suspect:
            reason = (
                f"Mostly {classes[top]}, but {len(suspect)} of {len(fields)} fields look like "
                f"{classes[suspect[0]]}. Look at them one by one."
            )
        elif barred:
            # Barring the cancer that it looks like does not make an image benign.
            free = decide(scores, manifest).probabilities
            if (
                sum(free[classes.index(name)] for name in manifest.benign)
                < thresholds.confidence[top]
            ):
                reason = (
                    "It may be a cancer of another organ. Check --organ, or have a person look."
                )
    if reason is None and probabilities[top] < thresholds.confidence[top]:
        reason = (
            f"The likeliest class, {classes[top]}, is at {probabilities[top]:.1%} and needs "
            f"{thresholds.confidence[top]:.1%}. Try another field, or have a person look."
        )
    return Decision("uncertain" if reason else "ok", top, probabilities, reason)
