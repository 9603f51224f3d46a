"""Finding the images under a folder."""

import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from edgecancer.errors import EdgeCancerError

IMAGE_ENDINGS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm")
# Listed with the images, so that each gets a message and is not passed over in silence.
SLIDE_ENDINGS = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide")
OTHER_ENDINGS = (".heic", ".heif", ".avif", ".gif", ".jp2")


def is_dicom(stream: BinaryIO) -> bool:
    stream.seek(128)
    found = stream.read(4) == b"DICM"
    stream.seek(0)
    return found


def _is_image(path: str) -> bool:
    name = os.path.basename(path).lower()
    if name.endswith(IMAGE_ENDINGS + SLIDE_ENDINGS + OTHER_ENDINGS):
        return True
    # Scanners name their slices as they like, often with no ending.
    if name == "dicomdir" or not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as stream:
        return is_dicom(stream)


def find_images(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """Image paths in name order, at any depth, without hidden files or links that loop."""
    real = os.path.realpath(folder)
    if real in above:
        return
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.startswith(".") or name == "__MACOSX":
            continue
        if os.path.isdir(path):
            yield from find_images(path, above | {real})
        elif _is_image(path):
            yield path


def expand(paths: Iterable[str]) -> Iterator[str]:
    """Each path in turn, a folder replaced by its images.

    A folder that gives none stays in the list, to be reported as an error like any bad input.
    """
    for path in paths:
        found = False
        if os.path.isdir(path):
            for image in find_images(path):
                found = True
                yield image
        if not found:
            yield path


def require_images(folder: str) -> list[str]:
    """The images under a folder, of which there must be some."""
    if not os.path.isdir(folder):
        raise EdgeCancerError(f"{folder} is not a folder. Give the folder that holds the images.")
    paths = list(find_images(folder))
    if not paths:
        raise EdgeCancerError(f"No images under {folder}. Looked for: {' '.join(IMAGE_ENDINGS)}")
    return paths
