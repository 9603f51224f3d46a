"""Model files, and the runtimes that run them."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from edgecancer.errors import EdgeCancerError, UsageError
from edgecancer.manifest import BUNDLED_MODEL, Manifest, damaged, find_manifest


class Runtime(Protocol):
    """A loaded model. Not to be shared between threads."""

    backend: str
    version: str
    inputs: dict[str, list[Any]]  # each one's shape
    outputs: tuple[str, ...]

    @property
    def provider(self) -> str:
        """What really runs the graph."""

    def set_input(self, values: NDArray[Any], name: str | None = None) -> None:
        """Give the named or the only input a vector, or (height, width, 3) uint8 RGB."""

    def invoke(self) -> None: ...

    def values(self, name: str) -> list[float]:
        """A (1, n) output as real numbers."""

    def array(self, name: str) -> NDArray[Any]:
        """Any output as real numbers."""

    def layers(self) -> Iterator["Weighted"]:
        """The graph's convolutions and dense layers."""


@dataclass(frozen=True)
class Weighted:
    """A convolution or dense layer, whose every weight is used once at each output position."""

    weights: int
    biases: int
    positions: int


def count(runtime: Runtime) -> tuple[int, int]:
    """Parameters and multiply-accumulates of the graph's convolutions and dense layers."""
    layers = list(runtime.layers())
    return (
        sum(layer.weights + layer.biases for layer in layers),
        sum(layer.weights * layer.positions for layer in layers),
    )


@dataclass(frozen=True)
class ModelFile:
    name: str
    content: bytes

    @classmethod
    def read(cls, path: str | os.PathLike[str] | None) -> "ModelFile":
        """A `.tflite` or `.onnx` file, or the bundled model for None."""
        name = os.fspath(BUNDLED_MODEL if path is None else path)
        try:
            with open(name, "rb") as stream:
                return cls(name, stream.read())
        except IsADirectoryError:
            raise EdgeCancerError(
                f"{name} is a folder. Give a model file, which this makes: edgecancer convert {name}"
            ) from None
        except OSError as error:
            raise EdgeCancerError(f"Cannot read the model {name}: {error.strerror}.") from None

    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:12]

    def manifest(self) -> Manifest | None:
        return find_manifest(self.content, self.name)

    def open(self, threads: int = 1, provider: str | None = None) -> Runtime:
        if threads < 1:
            raise UsageError(f"threads must be 1 or more, not {threads}.")
        if self.content[4:8] == b"TFL3":
            from edgecancer.runtimes.litert import LiteRT

            return LiteRT(self, threads, provider)
        # An ONNX file opens with its field 1, the IR version.
        if self.content[:1] != b"\x08":
            raise damaged(self.name)
        from edgecancer.runtimes.ort import OnnxRuntime

        return OnnxRuntime(self, threads, provider)


def channels_first(shape: list[Any]) -> bool:
    return len(shape) == 4 and shape[3] != 3


def image_px(runtime: Runtime, name: str) -> tuple[int, int]:
    """The (height, width) of a stock classifier's one image input."""
    shapes = list(runtime.inputs.values())
    if len(shapes) == 1 and len(shapes[0]) == 4:
        _, *rest = shapes[0]
        height, width, channels = (*rest[1:], rest[0]) if channels_first(shapes[0]) else rest
        if channels == 3 and isinstance(height, int) and isinstance(width, int):
            return height, width
    raise EdgeCancerError(f"{name} does not take one RGB image of a fixed size: it takes {shapes}.")
