"""Writing ONNX files."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tf2onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from edgecancer.images import Pixels
from edgecancer.manifest import METADATA_KEY, Manifest
from edgecancer_convert.graph import FAULT_RANGE, INPUT, OUTPUTS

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
    def __init__(self, views: Sequence[Pixels]) -> None:
        self._feeds = ({INPUT: view[None].astype(np.float32)} for view in views)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def export(
    graph: Any, precision: str, calibration: Sequence[Pixels] = (), outputs: Sequence[str] = OUTPUTS
) -> bytes:
    sources, results = ([tensor.name for tensor in side] for side in (graph.inputs, graph.outputs))
    model, _ = tf2onnx.convert.from_graph_def(
        graph.graph.as_graph_def(),
        name="edgecancer",
        input_names=sources,
        output_names=results,
        opset=OPSET,
        tensors_to_rename=dict(zip(sources + results, (INPUT, *outputs), strict=True)),
    )
    if precision == "fp16":
        model = convert_float_to_float16(model, keep_io_types=True)
    elif precision != "fp32":
        with tempfile.TemporaryDirectory() as folder:
            plain, quantised = Path(folder, "plain.onnx"), Path(folder, "quantised.onnx")
            onnx.save(model, plain)
            settings = dict(QUANTISATION[precision])
            if precision == "int8" and "faults" in outputs:
                reach = {"rmin": np.float32(-FAULT_RANGE), "rmax": np.float32(FAULT_RANGE)}
                settings["extra_options"] = {"TensorQuantOverrides": {"faults": [reach]}}
            reader = _Reader(calibration)
            quantization.quantize_static(plain, quantised, reader, per_channel=True, **settings)
            model = onnx.load(quantised)
    return bytes(model.SerializeToString())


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
