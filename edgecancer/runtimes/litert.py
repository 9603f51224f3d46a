"""TFLite models, through LiteRT or its predecessor `tflite-runtime`."""

import math
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecancer.errors import EdgeCancerError
from edgecancer.manifest import damaged
from edgecancer.quiet import quiet
from edgecancer.runtimes import ModelFile, Weighted, channels_first

PACKAGES = {"ai_edge_litert": "litert", "tflite_runtime": "tflite-runtime"}
WEIGHTED_OPS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
SIGN_BIT = np.uint8(128)


class LiteRT:
    def __init__(self, file: ModelFile, threads: int, provider: str | None) -> None:
        if provider not in (None, "cpu"):
            raise EdgeCancerError(
                f"{file.name} runs on the CPU only. {provider} needs an .onnx file."
            )
        package = next((name for name in PACKAGES if find_spec(name)), None)
        if package is None:
            raise EdgeCancerError("No TFLite runtime is installed. Run: pip install ai-edge-litert")
        # On JetPack 6's Python it would warn, in every run, that its next release drops that Python.
        with quiet():
            self.backend, self.version = PACKAGES[package], import_module(package).__version__
            interpreter_class = import_module(f"{package}.interpreter").Interpreter
        try:
            self._interpreter = interpreter_class(model_content=file.content, num_threads=threads)
        except ValueError:
            raise damaged(file.name) from None
        try:
            with quiet():
                self._interpreter.allocate_tensors()
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            raise EdgeCancerError(
                f"{self.backend} {self.version} cannot run {file.name}: {cause}"
            ) from None
        inputs = self._interpreter.get_input_details()
        self.inputs = {detail["name"]: detail["shape"].tolist() for detail in inputs}
        self._inputs = {
            detail["name"]: (
                self._interpreter.tensor(detail["index"]),
                detail["dtype"] == np.int8,
                channels_first(detail["shape"]),
            )
            for detail in inputs
        }
        self._inputs[None] = self._inputs[inputs[0]["name"]]
        self._outputs = {
            detail["name"]: (
                self._interpreter.tensor(detail["index"]),
                detail["quantization"][0] or 1.0,
                detail["quantization"][1],
            )
            for detail in self._interpreter.get_output_details()
        }
        self.outputs = tuple(self._outputs)
        self.invoke = self._interpreter.invoke

    @property
    def provider(self) -> str:
        return "xnnpack" if any(op["op_name"] == "DELEGATE" for op in self.ops()) else "cpu"

    def ops(self) -> list[dict[str, Any]]:
        # The only view of the graph that both packages have.
        return list(self._interpreter._get_ops_details())

    def set_input(self, values: NDArray[Any], name: str | None = None) -> None:
        tensor, signed, transposed = self._inputs[name]
        if transposed:
            values = values.transpose(2, 0, 1)
        if signed:
            # Flipping the top bit is pixel - 128, written straight into the runtime's buffer.
            np.bitwise_xor(values, SIGN_BIT, out=tensor()[0].view(np.uint8))
        else:
            tensor()[0] = values

    def values(self, name: str) -> list[float]:
        tensor, scale, zero = self._outputs[name]
        return [(value - zero) * scale for value in tensor().tolist()[0]]

    def array(self, name: str) -> NDArray[Any]:
        tensor, scale, zero = self._outputs[name]
        return np.asarray((tensor().astype(np.float32) - zero) * scale)

    def layers(self) -> Iterator[Weighted]:
        shapes = {t["index"]: t["shape"].tolist() for t in self._interpreter.get_tensor_details()}
        for op in self.ops():
            if op["op_name"] in WEIGHTED_OPS:
                weights, *bias = (math.prod(shapes[at]) for at in op["inputs"][1:] if at >= 0)
                yield Weighted(weights, sum(bias), math.prod(shapes[op["outputs"][0]][:-1]))
