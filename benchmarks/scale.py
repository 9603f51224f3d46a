"""Estimates the width of an LC25000 field from its red blood cells, as no scale is published.

Usage: python -m benchmarks.scale DATA
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from edgecancer.images import read_pixels

# An assumption: a red cell is 7 to 8 µm across in blood, and shrinks when fixed and embedded.
RED_CELL_UM = 6.0
SIDE_PX = 768


def red_cells_px(path: Path) -> list[float]:
    """The diameters of the red cells that lie alone and face on."""
    pixels = read_pixels(path, SIDE_PX).astype(np.float32) + 1
    redness = cv2.GaussianBlur(
        np.log(pixels[..., 0] ** 2 / (pixels[..., 1] * pixels[..., 2])), (0, 0), 1
    )
    mask = (redness > np.median(redness) + 0.5) & (pixels[..., 0] > pixels[..., 2])
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    circles = [(cv2.minEnclosingCircle(one)[1], cv2.contourArea(one)) for one in outlines]
    return [2 * radius for radius, area in circles if radius > 5 and area > 0.7 * np.pi * radius**2]


def main(data: Path) -> None:
    widths = []
    for organ in ("colon", "lung"):
        paths = sorted((data / "lc25000").glob(f"*/{organ}_n/*"))[::3]
        cells = [size for path in paths for size in red_cells_px(path)]
        widths.append(SIDE_PX * RED_CELL_UM / np.median(cells))
        print(
            f"{organ}: {len(cells)} cells, median {np.median(cells):.1f} px, field {widths[-1]:.0f} µm"
        )
    print(f"geometric mean: {np.sqrt(np.prod(widths)):.0f} µm")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
