"""From a camera to a stream of pictures, each with the answer that belongs to it."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from edgecancer import heat
from edgecancer.classifier import Classifier
from edgecancer.errors import ImageError
from edgecancer.files import write_json
from edgecancer.images import Pixels
from edgecancer.pictures import heat_colours, save_png
from edgecancer.sensors import read_temperature
from edgecancer_scope import optics
from edgecancer_scope.cameras import Camera
from edgecancer_scope.steadying import Steadier

RETRY_S = 0.5
# With no frame for this long, the camera counts as lost.
STALE_S = 1.5
HEAT_PX = 24
# The focus hint compares with the sharpest of this many frames.
FOCUS_FRAMES = 150


@dataclass(frozen=True)
class Shot:
    """A frame and all that is known of it. Without a camera there is only the record."""

    number: int
    record: dict[str, Any]
    frame: Pixels | None = None
    heat: bytes = b""  # a small PNG that covers the record's `view`


class Runner:
    """One thread empties the camera and another looks at the newest frame, so none ever queues."""

    def __init__(
        self, camera: Camera, classifier: Classifier, um_per_px: float | None, out: Path
    ) -> None:
        self.camera, self.classifier, self.um_per_px, self.out = camera, classifier, um_per_px, out
        self._steadier, self._numbers = Steadier(classifier), count(1)
        self._arrived, self._published = threading.Condition(), threading.Condition()
        self._stopping = threading.Event()
        self._newest: Pixels | None = None
        self._fault = ""
        self._shot = self._lost("Waiting for the camera.")
        self._times: deque[float] = deque(maxlen=30)
        self._sharpness: deque[float] = deque(maxlen=FOCUS_FRAMES)
        self._temperature: tuple[float, float | None] = (-np.inf, None)

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = [threading.Thread(target=job, daemon=True) for job in (self._capture, self._look)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            for thread in threads:
                thread.join(2 * STALE_S)

    def _capture(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(self.camera()) as frames:
                    for frame in frames:
                        with self._arrived:
                            self._newest, self._fault = frame, ""
                            self._arrived.notify()
                        if self._stopping.is_set():
                            return
            # Camera libraries report a pulled cable with many kinds of exception.
            except Exception as error:
                self._fault = f" ({error})"
            self._stopping.wait(RETRY_S)

    def _look(self) -> None:
        while not self._stopping.is_set():
            with self._arrived:
                self._arrived.wait_for(lambda: self._newest is not None, STALE_S)
                frame, self._newest = self._newest, None
            try:
                if frame is None:
                    raise ImageError(
                        f"none is arriving{self._fault}. Check the camera and its cable"
                    )
                shot = self._examine(frame)
            except ImageError as error:
                shot = self._lost(f"No picture: {error}.")
            with self._published:
                self._shot = shot
                self._published.notify_all()

    def _lost(self, reason: str) -> Shot:
        self._steadier.forget()
        return Shot(next(self._numbers), {"status": "error", "label": None, "reason": reason})

    def _pace(self) -> dict[str, float | None]:
        now, times = time.monotonic(), self._times
        if times and now - times[-1] > STALE_S:
            times.clear()
        times.append(now)
        if now - self._temperature[0] > 2:
            self._temperature = now, read_temperature()
        fps = round((len(times) - 1) / (now - times[0]), 1) if now > times[0] else None
        return {"fps": fps, "temperature_c": self._temperature[1]}

    def _examine(self, frame: Pixels) -> Shot:
        left, top, width, height = box = optics.view_box(frame)
        preprocessing, maps = self.classifier.manifest.preprocessing, list[Any]()
        pixels = preprocessing.read(frame[top : top + height, left : left + width], self.um_per_px)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        answer = self._steadier.answer(grey, self.classifier.score(pixels, maps))
        self._sharpness.append(optics.sharpness(grey))
        record = {
            **{key: value for key, value in vars(answer).items() if key != "path"},
            "time": datetime.now().astimezone().isoformat(timespec="milliseconds"),
            "frames_averaged": self._steadier.frames,
            "view": box,
            "um_per_px": self.um_per_px,
            "organ": self.classifier.organ,
            "focus": round(self._sharpness[-1] / (max(self._sharpness) or 1), 2),
            "exposure": optics.exposure(grey),
            **self._pace(),
        }
        picture = b""
        if answer.label and maps:
            evidence = heat.evidence(maps, self.classifier.manifest.classes.index(answer.label))
            found = heat.stitched(evidence, pixels, preprocessing, preprocessing.input_px // 12)
            found = cv2.resize(found, (HEAT_PX, HEAT_PX), interpolation=cv2.INTER_AREA)
            picture = cv2.imencode(".png", heat_colours(found)[..., ::-1])[1].tobytes()
        return Shot(next(self._numbers), record, frame, picture)

    def after(self, number: int) -> Shot:
        """The newest shot, as soon as it is not the given one."""
        with self._published:
            fresh = self._published.wait_for(lambda: self._shot.number != number, 8 * STALE_S)
            return (
                self._shot
                if fresh
                else Shot(number, {"status": "error", "reason": "The runner has stopped."})
            )

    def save(self, shot: Shot) -> str:
        """Write the whole frame as PNG and its record beside it, and return the picture's name."""
        assert shot.frame is not None
        moment = datetime.fromisoformat(shot.record["time"])
        path = self.out / f"{moment:%Y%m%d-%H%M%S}-{shot.number}.png"
        save_png(path, Image.fromarray(shot.frame))
        write_json(path.with_suffix(".json"), {"path": path.name, **shot.record})
        return path.name
