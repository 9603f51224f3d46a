"""Writing files so that they appear whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_folder() -> Path:
    """Where files that can be made again are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edgecancer")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which replaces `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The ending is kept because Keras, NumPy and Matplotlib choose the format by it.
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as stream:
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno:
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill. If the block ends well, it becomes `path`, or its files move there."""
    path = path.resolve()
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.exists():
            for file in list(partial.iterdir()):
                file.replace(path / file.name)
        else:
            partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")
