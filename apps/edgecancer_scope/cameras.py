"""Where frames come from. A camera is a function that yields RGB frames until it fails."""

import re
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import cv2

from edgecancer.errors import EdgeCancerError, UsageError
from edgecancer.images import Pixels

Frames = Generator[Pixels, None, None]
Camera = Callable[[], Frames]
USUAL_FPS = 30


def _read(capture: Any) -> Frames:
    try:
        while (frame := capture.read())[0]:
            yield cast(Pixels, cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB, frame[1]))
    finally:
        capture.release()


def usb(device: int | str, width: int, height: int) -> Frames:
    capture = cv2.VideoCapture(device)
    # Uncompressed, USB 2 carries only ten frames a second at 720p.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
    return _read(capture)


def csi_pipeline(sensor: int, width: int, height: int) -> str:
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},height={height},"
        f"framerate={USUAL_FPS}/1 ! nvvidconv ! video/x-raw,format=BGRx ! videoconvert ! "
        "video/x-raw,format=BGR ! appsink drop=true max-buffers=1"
    )


def picamera(number: int, width: int, height: int) -> Frames:
    from picamera2 import Picamera2

    with closing(Picamera2(number)) as camera:
        # Its names are in the other byte order: BGR888 gives RGB arrays.
        stream = {"size": (width, height), "format": "BGR888"}
        camera.configure(camera.create_video_configuration(stream))
        camera.start()
        while True:
            yield camera.capture_array()


def video(path: Path) -> Frames:
    """The file at its own pace, over and over, for as long as it is there."""
    due = time.monotonic()
    while (capture := cv2.VideoCapture(str(path.resolve()))).isOpened():
        fps, shown = capture.get(cv2.CAP_PROP_FPS), 0
        for frame in _read(capture):
            shown += 1
            # It catches up a short delay, but not a long one.
            due = max(due + 1 / (fps if 0 < fps <= 1000 else USUAL_FPS), time.monotonic() - 0.2)
            time.sleep(max(due - time.monotonic(), 0))
            yield frame
        if not shown:
            return


def choose_camera(source: str, size: str) -> Camera:
    """What cannot work is refused now. A camera that is merely unplugged is waited for."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if not (sides := re.fullmatch(r"([1-9]\d{1,3})x([1-9]\d{1,3})", size)):
        raise UsageError(f"Give --size as in 1280x720, not {size}.")
    width, height = map(int, sides.groups())
    if source.isdecimal() or source.startswith("/dev/"):
        return partial(usb, int(source) if source.isdecimal() else source, width, height)
    if board := re.fullmatch(r"(picamera|csi)(?::(\d+))?", source):
        number = int(board[2] or 0)
        if board[1] == "picamera":
            if not find_spec("picamera2"):
                raise EdgeCancerError(
                    "Picamera2 is missing. Run: sudo apt install python3-picamera2"
                )
            return partial(picamera, number, width, height)
        if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
            raise EdgeCancerError("A CSI camera needs JetPack's OpenCV: this one has no GStreamer.")
        return lambda: _read(
            cv2.VideoCapture(csi_pipeline(number, width, height), cv2.CAP_GSTREAMER)
        )
    if not Path(source).is_file() or next(video(Path(source)), None) is None:
        raise EdgeCancerError(
            f"{source} is not a video that can be read. "
            "Give one, or a camera: a number, a /dev path, picamera or csi."
        )
    return partial(video, Path(source))
