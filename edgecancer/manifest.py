"""What a model file says about itself. See docs/formats.md."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edgecancer.errors import EdgeCancerError
from edgecancer.preprocessing import Preprocessing

FORMAT_VERSION = 1
METADATA_KEY = "edgecancer"
# Both containers store a metadata value verbatim, so its opening words find it in either,
# with no schema to import.
OPENING = b'{"edgecancer_format":'
BUNDLED = Path(__file__).with_name("bundled")
BUNDLED_MODEL = BUNDLED / "model.int8.tflite"
# What the entries of the graph's `faults` output stand for.
FAULTS = ("blank", "dark", "defocused", "foreign")


@dataclass(frozen=True)
class Thresholds:
    temperature: float  # divides the logits
    confidence: tuple[float, ...]  # the least probability at which each class is given
    distance: tuple[float, ...]  # the furthest from each class that is still familiar
    faults: tuple[float, ...]  # the highest score for each of FAULTS that still passes


@dataclass(frozen=True)
class Manifest:
    architecture: str
    precision: str
    classes: tuple[str, ...]
    benign: tuple[str, ...]
    preprocessing: Preprocessing
    thresholds: Thresholds
    parameters: int
    macs: int
    kept_apart: str
    recipe: dict[str, Any] = field(default_factory=dict)
    measured: dict[str, Any] = field(default_factory=dict)
    scale_note: str | None = None
    credit: str | None = None
    # How the network differs from others of its name, such as "frozen densenet201".
    variant: str | None = None
    # The extra that its steps outside the graph need.
    extra: str | None = None
    # What an int8 file keeps in float, such as "the head".
    float_part: str | None = None
    # Of a TFLite file, since `tflite-runtime` crashes on one that is cut short.
    size_bytes: int = 0
    # See `fingerprints`.
    trained_on: str = ""

    def to_json(self) -> str:
        return json.dumps({"edgecancer_format": FORMAT_VERSION, **asdict(self)}, allow_nan=False)


def tuples(record: dict[str, Any]) -> dict[str, Any]:
    """A JSON object with its lists as tuples, ready for a frozen dataclass."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {key: frozen(value) for key, value in record.items()}


def find_manifest(content: bytes, name: str) -> Manifest | None:
    """The manifest in a `.tflite` or `.onnx` file, or None in a stock model."""
    start = content.rfind(OPENING)
    if start < 0:
        return None
    try:
        text = content[start : start + 2**24].decode("latin-1")
        record = json.JSONDecoder(object_hook=tuples).raw_decode(text)[0]
        version = record.pop("edgecancer_format")
        if version > FORMAT_VERSION:
            raise EdgeCancerError(
                f"{name} has model format {version}, and this edgecancer reads up to "
                f"{FORMAT_VERSION}. Upgrade edgecancer."
            )
        record["preprocessing"] = Preprocessing.from_json(record["preprocessing"])
        record["thresholds"] = Thresholds(**record["thresholds"])
        if len(content) < record.get("size_bytes", 0):
            raise damaged(name)
        return Manifest(**record)
    except (ValueError, KeyError, TypeError):
        raise damaged(name) from None


def damaged(name: str) -> EdgeCancerError:
    return EdgeCancerError(
        f"{name} is not a whole TFLite or ONNX model: it is truncated, damaged or another kind "
        "of file. Copy it again, or make one: edgecancer convert --int8"
    )
