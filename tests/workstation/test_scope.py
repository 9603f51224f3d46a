import json
import queue
import sys
import time
import types
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

from edgecancer import Classifier
from edgecancer.errors import EdgeCancerError
from edgecancer_scope import cameras, optics
from edgecancer_scope.runner import Runner
from edgecancer_scope.server import build_app


@pytest.fixture(scope="module")
def fields(examples):
    return {name: np.asarray(Image.open(path)) for name, path in examples.items()}


@contextmanager
def fed(out):
    """A running runner, and a function that gives its camera a frame, or a fault, and returns the result."""
    frames = queue.Queue()

    def camera():
        while (frame := frames.get()) is not None:
            if isinstance(frame, Exception):
                raise frame
            yield frame

    runner = Runner(camera, Classifier(), None, out)

    def show(*several):
        number = runner.after(0).number
        for frame in several:
            frames.put(frame)
        return runner.after(number)

    with runner.running():
        yield runner, show
        frames.put(None)


def test_a_label_settles_and_never_outlives_its_field(fields, tmp_path):
    blurred = cv2.GaussianBlur(fields["lung_scc"], (0, 0), 6)
    frames = [
        *[fields["lung_n"]] * 4,
        *[fields["lung_scc"]] * 3,
        blurred,
        fields["unfamiliar"],
        fields["lung_scc"],
    ]
    with fed(tmp_path) as (_, show):
        records = [show(frame).record for frame in frames]
        assert [one["label"] for one in records] == [
            None,
            None,
            "lung_n",
            "lung_n",
            None,
            None,
            "lung_scc",
            None,
            None,
            None,
        ]
        assert records[7]["focus"] < 0.5 < records[6]["focus"]
        assert show(fields["lung_n"] // 8).record["exposure"] == "too dark"
        lost = show(RuntimeError("cable pulled"))
        assert lost.frame is None and "cable pulled" in lost.record["reason"]
        assert [show(fields["lung_n"]).record["label"] for _ in range(3)] == [None, None, "lung_n"]


def test_a_slow_model_skips_to_the_newest_frame(fields, tmp_path):
    with fed(tmp_path) as (runner, show):
        score = runner.classifier.score
        runner.classifier.score = lambda *arguments: (time.sleep(0.3), score(*arguments))[1]
        shot = show(*[fields["lung_n"]] * 50, fields["colon_n"])
        if shot.frame is not fields["colon_n"]:
            shot = runner.after(shot.number)
        assert shot.frame is fields["colon_n"]


@pytest.mark.parametrize(
    ("centre", "radius"), [((640, 360), 340), ((500, 400), 250), ((640, 360), 560)]
)
def test_the_square_lies_inside_an_eyepieces_view(centre, radius):
    rows, columns = np.indices((720, 1280))
    lit = np.hypot(columns - centre[0], rows - centre[1]) < radius
    frame = np.where(
        lit[..., None], np.random.default_rng(0).integers(30, 256, (720, 1280, 3)), 12
    ).astype(np.uint8)
    left, top, width, height = optics.view_box(frame)
    assert lit[top : top + height, left : left + width].sum() == width * height
    assert width == height > 0.88 * min(radius * 2**0.5, 720)
    for plain in (np.full_like(frame, 200), np.zeros_like(frame)):
        assert optics.view_box(plain) == (0, 0, 1280, 720)


def test_only_this_machines_own_page_or_a_token_gets_in(tmp_path):
    runner = Runner(None, Classifier(), None, tmp_path)

    def status(app, method, path, **headers):
        headers = {key.replace("_", "-"): value for key, value in headers.items()}
        return (
            TestClient(app, "http://127.0.0.1:8470")
            .request(method, path, headers=headers)
            .status_code
        )

    own = build_app(runner, "127.0.0.1", None)
    assert status(own, "GET", "/") == status(own, "GET", "/", host="localhost:9000") == 200
    assert status(own, "POST", "/save", origin="http://127.0.0.1:8470") == 410
    for host in ("other.example", "127.0.0.1.other.example", "192.0.2.7:8470", "[", ""):
        assert status(own, "GET", "/frame", host=host) == 403
    for origin in ("http://other.example", "http://127.0.0.1:9", "null"):
        assert status(own, "POST", "/save", origin=origin) == 403
    assert status(own, "GET", "/frame", sec_fetch_site="cross-site") == 403
    shared, lan = build_app(runner, "0.0.0.0", "a-long-secret"), "192.0.2.7:8470"
    for method, path in (("GET", "/"), ("GET", "/frame"), ("POST", "/save?token=é")):
        assert status(shared, method, path, host=lan) == 401
    assert status(shared, "GET", "/?token=a-long-secret", host=lan) == 200
    assert status(shared, "GET", "/frame", host=lan, x_token="a-long-secret") == 204
    assert status(shared, "GET", "/?token=a-long-secret", host="other.example") == 403


def test_a_saved_frame_is_the_one_that_was_shown(fields, tmp_path):
    with fed(tmp_path / "saved") as (runner, show):
        client = TestClient(build_app(runner, "127.0.0.1", None), "http://localhost")
        show(fields["lung_n"])
        record = json.loads(client.get("/frame").headers["x-record"])
        show(fields["colon_n"])
        assert client.post(f"/save?number={record['number']}").status_code == 200
    (picture,) = tmp_path.glob("saved/*.png")
    assert (np.asarray(Image.open(picture)) == fields["lung_n"]).all()
    assert (
        json.loads(picture.with_suffix(".json").read_text())["probabilities"]
        == record["probabilities"]
    )


def test_picamera2_is_asked_for_rgb_and_is_closed(monkeypatch):
    calls = []

    class Picamera2:
        def __init__(self, number):
            calls.append(number)

        def __getattr__(self, name):
            return lambda *arguments: calls.append((name, *arguments))

    monkeypatch.setitem(sys.modules, "picamera2", types.SimpleNamespace(Picamera2=Picamera2))
    frames = cameras.picamera(1, 640, 480)
    next(frames)
    frames.close()
    assert calls[:2] == [
        1,
        ("create_video_configuration", {"size": (640, 480), "format": "BGR888"}),
    ]
    assert calls[-3:] == [("start",), ("capture_array",), ("close",)]


@pytest.mark.parametrize(
    ("source", "words"), [("picamera", "apt"), ("csi:1", "JetPack"), (__file__, "not a video")]
)
def test_a_source_that_cannot_work_is_refused(source, words):
    with pytest.raises(EdgeCancerError, match=words):
        cameras.choose_camera(source, "1280x720")
