"""Slides and videos that are made for the tests and the benchmarks."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import tifffile


def write_slide(path: Path, pixels: Any, um_per_px: float, levels: int, compression: str) -> None:
    """A tiled TIFF pyramid, which OpenSlide reads as a generic slide."""
    with tifffile.TiffWriter(path) as tiff:
        for level in range(levels):
            tiff.write(
                pixels,
                tile=(256, 256),
                compression=compression,
                subfiletype=int(level > 0),
                resolution=(1e4 / um_per_px / 2**level,) * 2,
                resolutionunit="CENTIMETER",
            )
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def write_video(path: Path, frames: Iterable[Any], size: tuple[int, int], fps: float = 30) -> None:
    """Motion JPEG, as a USB camera sends, from RGB frames."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, size)
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
