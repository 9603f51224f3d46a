"""Slides and videos that are made for the tests and the benchmarks."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

TILE_PX = 256


def write_slide(
    path: Path,
    pixels: Any,
    um_per_px: float,
    levels: int,
    compression: str,
    size: tuple[int, int] | None = None,
) -> None:
    """A tiled TIFF pyramid, which OpenSlide reads as a generic slide. The pixels repeat to fill `size`."""
    width, height = size or pixels.shape[1::-1]
    with tifffile.TiffWriter(path) as tiff:
        for level in range(levels):
            shape = height >> level, width >> level, 3
            wrapped = np.pad(pixels, ((0, TILE_PX), (0, TILE_PX), (0, 0)), "wrap")
            tiff.write(
                (
                    wrapped[top % len(pixels) :, left % pixels.shape[1] :][:TILE_PX, :TILE_PX]
                    for top in range(0, shape[0], TILE_PX)
                    for left in range(0, shape[1], TILE_PX)
                ),
                shape=shape,
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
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
