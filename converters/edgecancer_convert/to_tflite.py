"""Writing TFLite files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.python.convert import mlir_quantize

from edgecancer.manifest import METADATA_KEY, Manifest
from edgecancer.preprocessing import Inputs
from edgecancer.runtimes.litert import WEIGHTED_OPS
from edgecancer_convert.float_parts import Op, float_parts
from edgecancer_convert.graph import FAULT_RANGE, OUTPUTS

# XNNPACK takes less than 256.
MAX_RESCALING = 128
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def unpack(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content)


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _converter(graph: Any, precision: str) -> Any:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
    if precision != "fp32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "fp16":
        converter.target_spec.supported_types = [tf.float16]
    return converter


def exports(
    graph: Any,
    precision: str,
    calibration: Sequence[Inputs] = (),
    outputs: Sequence[str] = OUTPUTS,
    float_head: bool = False,
) -> Iterator[tuple[str | None, bytes]]:
    """The file, and the part of it that is kept in float. For int8, then others with larger parts."""
    converter = _converter(graph, precision)
    if precision != "int8":
        yield None, _finished(converter.convert(), outputs)
        return
    converter.representative_dataset = lambda: (
        [part[None].astype(np.float32) for part in inputs] for inputs in calibration
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    # As TensorFlow's own quantisation debugger does: calibrating once serves every attempt.
    converter._experimental_calibrate_only = True
    calibrated = converter.convert()
    if not float_head:
        # Not uint8: that adds a conversion outside the delegate, which costs a tenth of the model.
        ends = {"input_data_type": tf.int8, "output_data_type": tf.int8}
        whole = mlir_quantize(calibrated, fully_quantize=True, **ends)
        yield None, _finished(whole, outputs)
    subgraph = unpack(calibrated).subgraphs[0]
    ops = []
    for op in subgraph.operators:
        result = subgraph.tensors[op.outputs[0]]
        side = result.shape[1] if len(result.shape) == 4 else 0
        ops.append(Op(result.name.decode(), op.inputs, op.outputs, side))
    for part, floats in float_parts(ops, graph.inputs[0].shape[1]):
        yield part, _finished(mlir_quantize(calibrated, denylisted_nodes=floats), outputs)


def _finished(content: bytes, outputs: Sequence[str]) -> bytes:
    model = unpack(content)
    subgraph, int8 = model.subgraphs[0], schema.TensorType.INT8
    for index, tensor in enumerate(subgraph.tensors):
        if index not in subgraph.inputs:
            # The converter's names, lists of every op folded in, are a fifth of a small file.
            tensor.name = f"t{index}"
        elif tensor.type == int8:
            levels = tensor.quantization
            assert (levels.scale[0], levels.zeroPoint[0]) == (1, -128), "must span 0 to 255"
    for index, name in zip(subgraph.outputs, outputs, strict=False):
        tensor = subgraph.tensors[index]
        tensor.name = name
        if (name, tensor.type) == ("faults", int8):
            levels = tensor.quantization
            levels.scale, levels.zeroPoint = np.array([FAULT_RANGE / 128], np.float32), [0]
    _widen_dead_outputs(model)
    return pack(model)


def _widen_dead_outputs(model: Any) -> None:
    """Give a usable scale to a convolution whose ReLU never fired in calibration.

    It gets one near 1e-8, which XNNPACK cannot reach, and LiteRT then aborts the whole process.
    """
    subgraph = model.subgraphs[0]
    widened = set()
    for op in subgraph.operators:
        if OP_NAMES[model.operatorCodes[op.opcodeIndex].builtinCode] not in WEIGHTED_OPS:
            continue
        source, weights, result = (subgraph.tensors[at] for at in (*op.inputs[:2], op.outputs[0]))
        if result.type != schema.TensorType.INT8:
            continue
        step = source.quantization.scale * weights.quantization.scale
        if op.inputs[0] in widened and op.inputs[2] >= 0:
            # A bias is counted in steps of the input's scale times the weights'.
            bias = subgraph.tensors[op.inputs[2]]
            buffer = model.buffers[bias.buffer]
            real = np.frombuffer(buffer.data, "<i4") * bias.quantization.scale
            buffer.data, bias.quantization.scale = (
                np.rint(real / step).astype("<i4").view(np.uint8),
                step,
            )
        if step.max() > MAX_RESCALING * result.quantization.scale[0]:
            result.quantization.scale = step.max(keepdims=True)
            widened.add(op.outputs[0])


def add_metadata(model: Any, name: str, content: bytes) -> None:
    model.buffers.append(schema.BufferT(np.frombuffer(content, np.uint8)))
    model.metadata = [*(model.metadata or []), schema.MetadataT(name, len(model.buffers) - 1)]


def with_manifest(content: bytes, manifest: Manifest) -> bytes:
    """The manifest states the file's size, which its own digits are part of."""
    while True:
        model = unpack(content)
        add_metadata(model, METADATA_KEY, manifest.to_json().encode())
        packed = pack(model)
        if len(packed) == manifest.size_bytes:
            return packed
        manifest = replace(manifest, size_bytes=len(packed))


def float_ops(content: bytes) -> list[str]:
    """The ops that compute in float. The converter leaves some without a word, even when told not to."""
    model = unpack(content)
    tensors = model.subgraphs[0].tensors
    names = {
        OP_NAMES[model.operatorCodes[op.opcodeIndex].builtinCode]
        for op in model.subgraphs[0].operators
        if any(tensors[index].type == schema.TensorType.FLOAT32 for index in op.outputs)
    }
    return sorted(names - {"DEQUANTIZE"})
