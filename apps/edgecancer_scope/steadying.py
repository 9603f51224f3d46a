"""A label that holds still while the field does, and is gone as soon as the field is."""

from collections import deque
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from edgecancer.classifier import Classifier, Prediction
from edgecancer.decisions import Scores

FRAMES = 10
FEWEST_FRAMES = 3
THUMBNAIL_PX = 48
# Frames whose thumbnails correlate less than this show different fields.
SAME_FIELD = 0.8
MOVING = "Hold the slide still."


def thumbnail(grey: Any) -> Any:
    """A unit vector of the field's structure, without the shading that every field shares."""
    small = cv2.resize(grey, (THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (small - cv2.blur(small, (9, 9))).ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)


class Steadier:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._recent: deque[tuple[Any, Any]] = deque(maxlen=FRAMES)

    @property
    def frames(self) -> int:
        """How many frames the last answer rests on."""
        return len(self._recent)

    def forget(self) -> None:
        self._recent.clear()

    def answer(self, grey: Any, scores: list[Scores]) -> Prediction:
        """From the mean logits of the latest frames that show this frame's field."""
        own = self.classifier.conclude(scores)
        if own.status == "unfamiliar":
            self.forget()
            return own
        look, logits = thumbnail(grey), np.array([one.logits for one in scores])
        alike = [
            old
            for old in self._recent
            if old[0] @ look > SAME_FIELD and old[1].shape == logits.shape
        ]
        self._recent = deque([*alike, (look, logits)], FRAMES)
        if self.frames < FEWEST_FRAMES:
            return replace(own, status="uncertain", label=None, reason=MOVING)
        means = np.mean([old for _, old in self._recent], axis=0).tolist()
        steady = self.classifier.conclude(
            [s._replace(logits=m) for s, m in zip(scores, means, strict=True)]
        )
        # Earlier frames may steady this one's top class, but never overrule it.
        if steady.label and steady.label != own.top_class:
            return replace(steady, status="uncertain", label=None, reason=MOVING)
        return steady
