"""What a user would run if not edgecancer, each with its best ordinary settings, on one thread."""

import os
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
import simplejpeg
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from benchmarks.places import PEERS

cv2.setNumThreads(1)


def expert(precision: str) -> Callable[[str], int]:
    """OpenCV's half-scale decode and resize, then MobileNetV3-Small in LiteRT."""
    interpreter = Interpreter(str(PEERS / f"mobilenet.{precision}.tflite"), num_threads=1)
    interpreter.allocate_tensors()
    source, result = (
        interpreter.tensor(side[0]["index"])
        for side in (interpreter.get_input_details(), interpreter.get_output_details())
    )

    def answer(path: str) -> int:
        small = cv2.resize(cv2.imread(path, cv2.IMREAD_REDUCED_COLOR_2), (224, 224))
        rgb = cv2.cvtColor(small, cv2.COLOR_BGR2RGB)
        source()[0] = rgb if precision == "fp32" else (rgb ^ 128).view(np.int8)
        interpreter.invoke()
        return int(result().argmax())

    return answer


def ultralytics() -> Callable[[str], int]:
    """`predict` with YOLO11n-cls as ONNX. Its weights are random, which does not change its time."""
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=str(PEERS),
    )
    import onnxruntime
    import torch
    from ultralytics import YOLO
    from ultralytics.nn.tasks import ClassificationModel

    file = PEERS / "yolo11n-cls.onnx"
    if not file.exists():
        untrained = YOLO("yolo11n-cls.yaml")
        five = ClassificationModel("yolo11n-cls.yaml", nc=5, verbose=False)
        five.args, five.task, untrained.model = untrained.model.args, "classify", five
        with chdir(PEERS):
            untrained.export(format="onnx", imgsz=224, simplify=False)
    session, options = onnxruntime.InferenceSession, onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # It has no setting for ONNX Runtime's threads.
    with patch.object(
        onnxruntime, "InferenceSession", lambda model, *_, **rest: session(model, options, **rest)
    ):
        model = YOLO(file, task="classify")
        model.predict(np.zeros((224, 224, 3), np.uint8), imgsz=224, verbose=False)
    torch.set_num_threads(1)
    return lambda path: model.predict(path, imgsz=224, verbose=False)[0].probs.top1


def _pillow(path: str) -> Any:
    with Image.open(path) as image:
        image.draft("RGB", (96, 96))
        image.load()
        return image.size


# Each decodes a 768 px JPEG at an eighth, the smallest scale there is, and gives the size.
DECODERS: dict[str, Callable[[str], Any]] = {
    "Pillow": _pillow,
    "OpenCV": lambda path: cv2.imread(path, cv2.IMREAD_REDUCED_COLOR_8).shape[:2],
    "simplejpeg": lambda path: simplejpeg.decode_jpeg(
        Path(path).read_bytes(), min_width=96, min_height=96
    ).shape[:2],
}
