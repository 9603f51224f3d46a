"""ONNX models, through ONNX Runtime on TensorRT, CUDA or the CPU."""

import ctypes
import ctypes.util
import hashlib
import math
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecancer.errors import EdgeCancerError, require_extra, unknown
from edgecancer.files import cache_folder
from edgecancer.manifest import damaged
from edgecancer.runtimes import ModelFile, Weighted, channels_first

# Fastest first.
PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
    "tensor(int8)": np.int8,
}
# Which input of each op holds its weights.
WEIGHTS_AT = {"Conv": 1, "Gemm": 1, "MatMul": 1, "QLinearConv": 3, "QLinearMatMul": 3}
WEIGHTS_AT |= {"ConvInteger": 1, "MatMulInteger": 1}


def tensorrt_version() -> int | None:
    library = ctypes.util.find_library("nvinfer")
    return int(ctypes.CDLL(library).getInferLibVersion()) if library else None


def engine_cache(file: ModelFile, runtime_version: str) -> Path:
    """Where TensorRT keeps this model's engine. It reuses a stale one, so all that matters is in the name."""
    from edgecancer.boards import identify

    board = identify()
    setting = (runtime_version, tensorrt_version(), board.board, board.jetson_linux)
    name = f"{file.digest()}-{hashlib.sha256(repr(setting).encode()).hexdigest()[:12]}"
    return cache_folder() / "tensorrt" / name


def provider_options(name: str, file: ModelFile, runtime_version: str) -> dict[str, Any]:
    if name != "tensorrt":
        return {}
    cache = engine_cache(file, runtime_version)
    cache.mkdir(parents=True, exist_ok=True)
    manifest = file.manifest()
    return {
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(cache),
        "trt_int8_enable": b"DequantizeLinear" in file.content,
        "trt_fp16_enable": manifest is not None and manifest.precision == "fp16",
    }


def choose_providers(file: ModelFile, asked: str | None, available: list[str]) -> list[str]:
    """The providers to try, best first."""
    if asked is not None and asked not in PROVIDERS:
        raise unknown("provider", asked, PROVIDERS)
    manifest = file.manifest()
    # TensorRT takes no unsigned activations, which are the quick ones on a CPU.
    unsigned = manifest is not None and manifest.precision == "int8"
    if asked == "tensorrt" and unsigned:
        raise EdgeCancerError(
            f"TensorRT cannot run {file.name}. Make its own file: edgecancer convert --target jetson"
        )
    names = [name for name in PROVIDERS if PROVIDERS[name] in available]
    if asked is None:
        return [name for name in names if not (name == "tensorrt" and unsigned)]
    if asked not in names:
        raise EdgeCancerError(
            f"This ONNX Runtime has no {asked} provider, only: {', '.join(names)}. See: edgecancer doctor"
        )
    return names[names.index(asked) :]


class OnnxRuntime:
    backend = "onnxruntime"

    def __init__(self, file: ModelFile, threads: int, provider: str | None) -> None:
        if not find_spec("onnxruntime"):
            require_extra("onnx", f"Running {file.name}")
        import onnxruntime
        from onnxruntime.capi import onnxruntime_pybind11_state as state

        self.version: str = onnxruntime.__version__
        self._content = file.content
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        providers = [
            (PROVIDERS[name], provider_options(name, file, self.version))
            for name in choose_providers(file, provider, onnxruntime.get_available_providers())
        ]
        while True:
            try:
                # Its own fallback would go to the CPU mid-run, and say so only on stdout.
                session = onnxruntime.InferenceSession(
                    file.content, options, providers, enable_fallback=0
                )
                break
            except (state.InvalidProtobuf, state.InvalidGraph, state.InvalidArgument):
                raise damaged(file.name) from None
            except (
                state.Fail,
                state.EPFail,
                state.NotImplemented,
                state.RuntimeException,
                RuntimeError,
            ) as error:
                providers.pop(0)
                if provider or not providers:
                    cause = str(error).splitlines()[0]
                    raise EdgeCancerError(
                        f"ONNX Runtime cannot load {file.name}: {cause}"
                    ) from None
        # A provider can be listed as available and still not load.
        self.provider = next(
            name for name in PROVIDERS if PROVIDERS[name] in session.get_providers()
        )
        if provider not in (None, self.provider):
            raise EdgeCancerError(
                f"The {provider} provider did not load, so {file.name} would have run on "
                f"{self.provider}. See: edgecancer doctor"
            )
        self.inputs = {one.name: one.shape for one in session.get_inputs()}
        self._session, self._feed = session, {}
        self._inputs: dict[str | None, NDArray[Any]] = {}
        for one in session.get_inputs():
            shape = [length if isinstance(length, int) else 1 for length in one.shape] or [1]
            self._feed[one.name] = buffer = np.zeros(shape, INPUT_TYPES.get(one.type, np.float32))
            view = buffer[0].transpose(1, 2, 0) if channels_first(shape) else buffer[0]
            self._inputs[one.name] = view
            self._inputs.setdefault(None, view)
        self.outputs = tuple(one.name for one in session.get_outputs())
        self._results: list[NDArray[Any]] = []

    def set_input(self, values: NDArray[Any], name: str | None = None) -> None:
        self._inputs[name][...] = values

    def invoke(self) -> None:
        self._results = self._session.run(self.outputs, self._feed)

    def values(self, name: str) -> list[float]:
        return list(self.array(name).tolist()[0])

    def array(self, name: str) -> NDArray[Any]:
        return self._results[self.outputs.index(name)]

    def layers(self) -> Iterator[Weighted]:
        require_extra("onnx", "Counting the MACs of an ONNX model")
        import onnx

        graph = onnx.shape_inference.infer_shapes(
            onnx.load_from_string(self._content), data_prop=True
        ).graph
        shapes = {
            value.name: [dim.dim_value or 1 for dim in value.type.tensor_type.shape.dim]
            for value in (*graph.value_info, *graph.output)
        } | {tensor.name: list(tensor.dims) for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type in WEIGHTS_AT:
                output = shapes[node.output[0]]
                channels = output[1 if "Conv" in node.op_type else -1]
                biased = len(node.input) == (9 if node.op_type == "QLinearConv" else 3)
                weights = math.prod(shapes[node.input[WEIGHTS_AT[node.op_type]]])
                yield Weighted(weights, channels * biased, math.prod(output) // channels)
