"""What PyTorch and our import are both given, when the two are compared."""

import zlib
from typing import Any

import numpy as np

# The pooled features are averaged in this many runs, so that each of them counts.
FEATURES = 16


def probe_image() -> Any:
    rows, columns = np.indices((224, 224))
    waves = [np.sin(rows * a + columns * b + rows * columns / 900) for a, b in np.eye(3, 2) + 0.1]
    return (128 + 100 * np.stack(waves, axis=2)).round()


def made_up(name: str, shape: tuple[int, ...]) -> Any:
    """A tensor that follows from its name, and keeps a deep network's values in range."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    if len(shape) > 1:
        return rng.standard_normal(shape, np.float32) * np.float32(np.sqrt(2 / np.prod(shape[1:])))
    near_one = name.endswith(("weight", "running_var"))
    return rng.uniform(-0.1, 0.1, shape).astype(np.float32) + near_one
