"""Decoded images kept in a temporary file, so that memory does not grow with the data."""

import math
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgecancer.data import read_all
from edgecancer.images import Pixels
from edgecancer.preprocessing import Preprocessing


class PixelStore:
    """A list of (height, width, 3) uint8 images, each decoded once."""

    def __init__(
        self,
        paths: Sequence[Path],
        preprocessing: Preprocessing,
        um_per_px: float | None,
        folder: Path,
    ) -> None:
        self.preprocessing = preprocessing
        self.grey = True
        # Not the system's temporary folder, which may be in memory. Not mapped either:
        # mapped pages count against a memory limit.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self._places: list[tuple[int, tuple[int, ...]]] = []
        for pixels in read_all(paths, lambda path: preprocessing.read(path, um_per_px)):
            self.grey = self.grey and bool(np.ptp(pixels[::4, ::4], axis=2).mean() < 1)
            self._places.append((self._file.tell(), pixels.shape))
            self._file.write(pixels.tobytes())

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Pixels:
        offset, shape = self._places[index]
        with self._lock:
            self._file.seek(offset)
            content = self._file.read(math.prod(shape))
        return np.frombuffer(content, np.uint8).reshape(shape)

    def close(self) -> None:
        self._file.close()
