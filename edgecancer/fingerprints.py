"""Short hashes of a model's training files, by which `evaluate` knows them under any name."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path

# A stranger matches one of 25,000 files about once in 40 million tries.
BYTES = 5


def fingerprint(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()[:BYTES]


def pack(paths: Iterable[Path]) -> str:
    return base64.b64encode(b"".join(sorted(set(map(fingerprint, paths))))).decode()


def unpack(text: str) -> set[bytes]:
    packed = base64.b64decode(text)
    return {packed[at : at + BYTES] for at in range(0, len(packed), BYTES)}
