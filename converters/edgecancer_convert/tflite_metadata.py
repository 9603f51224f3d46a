"""The standard TFLite metadata of an image classifier.

Its Python writers live in packages that pin another TensorFlow or OpenCV, so the few tables are
built here. A table is a dict from a field's position in `metadata_schema.fbs` to its value.
"""

from typing import Any

import flatbuffers

from edgecancer.manifest import Manifest

LABELS_FILE = "labels.txt"
# Members of the schema's enums and unions.
RGB, FEATURE_PROPERTIES, IMAGE_PROPERTIES, TENSOR_AXIS_LABELS = 1, 1, 2, 2


def _build(builder: Any, value: Any) -> Any:
    """The offset of a string, a list of tables or a table. An int is a one-byte field."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, list):
        offsets = [_build(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    nested = {
        slot: _build(builder, item) for slot, item in value.items() if not isinstance(item, int)
    }
    builder.StartObject(max(value, default=-1) + 1)
    for slot, item in value.items():
        if slot in nested:
            builder.PrependUOffsetTRelativeSlot(slot, nested[slot], 0)
        else:
            builder.PrependUint8Slot(slot, item, 0)
    return builder.EndObject()


def classifier_metadata(manifest: Manifest) -> bytes:
    # TensorMetadata: 0 name, 1 description, 3 content, 6 associated files.
    image = {
        0: "image",
        1: "One square field, RGB from 0 to 255.",
        3: {0: IMAGE_PROPERTIES, 1: {0: RGB}},
    }
    answer = {
        0: "answer",
        1: "The largest entry is the answer. A withheld image has 0 for every class.",
        3: {0: FEATURE_PROPERTIES, 1: {}},
        6: [{0: LABELS_FILE, 2: TENSOR_AXIS_LABELS}],
    }
    # ModelMetadata: 0 name, 1 description, 3 subgraphs (2 inputs, 3 outputs), 7 least parser version.
    model = {
        0: f"edgecancer {manifest.architecture}",
        1: f"A research tool, not a medical device. {manifest.credit or ''}".strip(),
        3: [{2: [image], 3: [answer]}],
        7: "1.0.0",
    }
    builder = flatbuffers.Builder()
    builder.Finish(_build(builder, model), b"M001")
    return bytes(builder.Output())
