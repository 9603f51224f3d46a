"""Writing ONNX files."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tf2onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from edgecancer.manifest import METADATA_KEY, Manifest
from edgecancer.preprocessing import Inputs
from edgecancer_convert.float_parts import Op, float_parts
from edgecancer_convert.graph import FAULT_RANGE, OUTPUTS, input_names

# The first with a scale for each channel, and one that every JetPack's TensorRT reads.
OPSET = 13
QUANTISATION: dict[str, dict[str, Any]] = {
    # Unsigned activations are the quick ones on a CPU. Without VNNI their products with 8-bit
    # weights overflow, so the weights get 7 bits.
    "int8": {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True},
    # TensorRT's rules: signed and symmetric throughout, and biases in float.
    "jetson": {
        "activation_type": quantization.QuantType.QInt8,
        "op_types_to_quantize": ["Conv"],
        "extra_options": {
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            "DedicatedQDQPair": True,
            "OpTypesToExcludeOutputQuantization": ["Conv"],
        },
    },
}
# The quantiser wraps other ops in Q and DQ too, but ONNX Runtime then runs them in float.
INTEGER_OPS = {
    "Add",
    "AveragePool",
    "Concat",
    "Conv",
    "Gemm",
    "GlobalAveragePool",
    "MatMul",
    "MaxPool",
    "Mul",
    "Sigmoid",
    "Softmax",
}
NO_ARITHMETIC = {
    "Reshape",
    "Transpose",
    "Squeeze",
    "Unsqueeze",
    "QuantizeLinear",
    "DequantizeLinear",
}


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, names: Sequence[str], calibration: Sequence[Inputs]) -> None:
        self._feeds = (
            {name: part[None].astype(np.float32) for name, part in zip(names, inputs, strict=True)}
            for inputs in calibration
        )

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def _ops(model: Any) -> list[Op]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    dims = {one.name: one.type.tensor_type.shape.dim for one in (*graph.value_info, *graph.output)}
    # The third length is a side whether the channels come first or last.
    sides = {name: dim[2].dim_value for name, dim in dims.items() if len(dim) == 4}
    return [Op(n.name, n.input, n.output, sides.get(n.output[0], 0)) for n in graph.node]


def exports(
    graph: Any,
    precision: str,
    calibration: Sequence[Inputs] = (),
    outputs: Sequence[str] = OUTPUTS,
    float_head: bool = False,
) -> Iterator[tuple[str | None, bytes]]:
    """The file, and the part of it that is kept in float. For int8, then others with larger parts."""
    sources, results = ([tensor.name for tensor in side] for side in (graph.inputs, graph.outputs))
    names = input_names(graph)
    model, _ = tf2onnx.convert.from_graph_def(
        graph.graph.as_graph_def(),
        name="edgecancer",
        input_names=sources,
        output_names=results,
        opset=OPSET,
        tensors_to_rename=dict(zip(sources + results, (*names, *outputs), strict=False)),
    )
    if precision.startswith("fp"):
        half = precision == "fp16"
        model = convert_float_to_float16(model, keep_io_types=True) if half else model
        yield None, model.SerializeToString()
        return

    def quantised(floats: list[str]) -> bytes:
        settings = dict(QUANTISATION[precision], nodes_to_exclude=floats, per_channel=True)
        if precision == "int8" and "faults" in outputs and not floats:
            reach = {"rmin": np.float32(-FAULT_RANGE), "rmax": np.float32(FAULT_RANGE)}
            settings["extra_options"] = {"TensorQuantOverrides": {"faults": [reach]}}
        with tempfile.TemporaryDirectory() as folder:
            plain, result = Path(folder, "plain.onnx"), Path(folder, "quantised.onnx")
            onnx.save(model, plain)
            quantization.quantize_static(plain, result, _Reader(names, calibration), **settings)
            return result.read_bytes()

    if not float_head:
        yield None, quantised([])
    for part, floats in float_parts(_ops(model), graph.inputs[0].shape[1]):
        yield part, quantised(floats)


def with_manifest(content: bytes, manifest: Manifest) -> bytes:
    model = onnx.load_from_string(content)
    onnx.helper.set_model_props(model, {METADATA_KEY: manifest.to_json()})
    return bytes(model.SerializeToString())


def float_ops(content: bytes) -> list[str]:
    """The ops with no int8 form, or with an input that was not quantised. A bias does not count."""
    nodes = onnx.load_from_string(content).graph.node
    quantised = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    names = {
        node.op_type
        for node in nodes
        if node.op_type not in INTEGER_OPS or not quantised.issuperset(node.input[:2])
    }
    return sorted(names - NO_ARITHMETIC)
