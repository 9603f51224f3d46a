"""A TFLite file for phones: RGB bytes in, and the answer out, with the abstention rule applied.

It is the verified int8 graph, untouched, with an op before it and the rule after it.
"""

import io
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema

from edgecancer.decisions import Scores
from edgecancer.manifest import FAULTS, METADATA_KEY, Manifest
from edgecancer.quiet import quiet
from edgecancer_convert import to_tflite
from edgecancer_convert.graph import freeze
from edgecancer_convert.tflite_metadata import LABELS_FILE, classifier_metadata

WITHHELD = ("uncertain", "unfamiliar")
OUTPUT = "answer"


def _rule(manifest: Manifest) -> bytes:
    """`decisions.decide` for one field, as a float graph."""
    limits, classes = manifest.thresholds, len(manifest.classes)
    # Turns a row into, for each entry, the sum of those before it.
    earlier = np.triu(np.ones((classes, classes), np.float32), 1)

    def flag(condition: Any) -> Any:
        return tf.cast(condition, tf.float32)

    def total(row: Any) -> Any:
        return tf.reduce_sum(row, axis=1, keepdims=True)

    def answer(logits: Any, distances: Any, faults: Any) -> Any:
        probabilities = tf.nn.softmax(logits / limits.temperature)
        top = flag(logits >= tf.reduce_max(logits, axis=1, keepdims=True))
        top *= flag(top @ earlier < 1)
        problems = total(top * flag(distances > limits.distance)) + total(
            flag(faults > limits.faults)
        )
        familiar = flag(problems < 1)
        sure = total(top * flag(probabilities >= limits.confidence))
        return tf.concat(
            [probabilities * familiar * sure, familiar * (1 - sure), 1 - familiar], axis=1
        )

    sizes = (classes, classes, len(FAULTS))
    inputs = [
        tf.TensorSpec((1, n), name=name) for name, n in zip(Scores._fields, sizes, strict=True)
    ]
    with quiet():
        return next(to_tflite.exports(freeze(answer, inputs), "fp32", outputs=[OUTPUT]))[1]


def _conversion(model: Any, code: int, source: int, target: int) -> Any:
    model.operatorCodes.append(schema.OperatorCodeT(code, None, 2, code))
    return schema.OperatorT(len(model.operatorCodes) - 1, [source], [target])


def package(int8: bytes, manifest: Manifest) -> bytes:
    model, rule = to_tflite.unpack(int8), to_tflite.unpack(_rule(manifest))
    graph, tail = model.subgraphs[0], rule.subgraphs[0]
    first = len(graph.tensors)
    for tensor in tail.tensors:
        tensor.buffer += len(model.buffers)
        tensor.name = tensor.name if tensor.name == OUTPUT.encode() else b"rule_" + tensor.name
    scores, unused = graph.outputs[: len(tail.inputs)], set(graph.outputs[len(tail.inputs) :])
    # A file with a part in float has float inputs and outputs, which the rule reads as they are.
    floats = graph.tensors[graph.inputs[0]].type == schema.TensorType.FLOAT32
    places = {-1: -1} | (dict(zip(tail.inputs, scores, strict=True)) if floats else {})
    for op in tail.operators:
        op.opcodeIndex += len(model.operatorCodes)
        op.inputs, op.outputs = (
            [places.get(at, at + first) for at in side] for side in (op.inputs, op.outputs)
        )
    model.buffers += rule.buffers
    model.operatorCodes += rule.operatorCodes
    signed = graph.tensors[graph.inputs[0]]
    whole = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
    graph.tensors += [
        *tail.tensors,
        schema.TensorT(signed.shape, schema.TensorType.UINT8, 0, signed.name, whole),
    ]
    signed.name, pixels = "signed", len(graph.tensors) - 1
    codes = schema.BuiltinOperator
    graph.operators = [
        _conversion(model, codes.DEQUANTIZE if floats else codes.QUANTIZE, pixels, graph.inputs[0]),
        *(op for op in graph.operators if unused.isdisjoint(op.outputs)),
        *(
            _conversion(model, codes.DEQUANTIZE, source, target + first)
            for source, target in zip(scores, tail.inputs, strict=True)
            if not floats
        ),
        *tail.operators,
    ]
    graph.inputs, graph.outputs = [pixels], [tail.outputs[0] + first]
    to_tflite.add_metadata(model, "TFLITE_METADATA", classifier_metadata(manifest))
    to_tflite.add_metadata(
        model, METADATA_KEY, replace(manifest, precision="mobile", trained_on="").to_json().encode()
    )
    # The standard keeps the labels in a zip archive at the end of the file.
    stream = io.BytesIO(to_tflite.pack(model))
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr(
            zipfile.ZipInfo(LABELS_FILE), "\n".join((*manifest.classes, *WITHHELD)) + "\n"
        )
    return stream.getvalue()
