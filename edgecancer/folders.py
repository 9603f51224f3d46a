"""Finding the images under a folder."""

import os
from collections.abc import Iterable, Iterator

from edgecancer.errors import EdgeCancerError

IMAGE_ENDINGS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp")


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
        elif name.lower().endswith(IMAGE_ENDINGS):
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
