"""What a frame shows of the microscope: the eyepiece's view, the focus and the exposure."""

from typing import Any

import cv2
import numpy as np

from edgecancer.images import Pixels

Box = tuple[int, int, int, int]  # left, top, width, height
COARSE_PX = 180
# The ring is darker than this share of the view's bright parts.
RING_LEVEL = 0.25
# The view's edge is blurred and tinted, so the square keeps clear of it.
MARGIN = 0.04
DARK_LEVEL, CLIPPED_LEVEL, CLIPPED_SHARE = 110, 253, 0.5


def view_box(frame: Pixels) -> Box:
    """The whole frame or, if it has black corners, the largest square inside the lit view."""
    height, width = frame.shape[:2]
    step = max(min(height, width) // COARSE_PX, 1)
    # Red, in which both stains are lightest.
    red = np.ascontiguousarray(frame[::step, ::step, 0])
    lit = (red > RING_LEVEL * np.quantile(red[::4, ::4], 0.98)).astype(np.uint8)
    corners = [
        lit[rows, columns].mean()
        for rows in (np.s_[:4], np.s_[-4:])
        for columns in (np.s_[:4], np.s_[-4:])
    ]
    if sum(share < 0.5 for share in corners) < 2:
        return 0, 0, width, height
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return 0, 0, width, height
    # The hull, since dark tissue may reach the view's edge.
    view = np.zeros_like(lit)
    cv2.fillConvexPoly(view, cv2.convexHull(max(outlines, key=cv2.contourArea)), (1,))
    room = cv2.distanceTransform(np.pad(view, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    half = int((room.max() - 1) * step * (1 - MARGIN))
    if half < min(height, width) / 10:
        return 0, 0, width, height
    row, column = (np.argwhere(room == room.max()).mean(axis=0) * step).astype(int).tolist()
    return column - half, row - half, 2 * half, 2 * half


def sharpness(grey: Any) -> float:
    """Fine detail as a share of all contrast, so that the lamp does not change it."""
    detail, contrast = (
        cv2.meanStdDev(one)[1].item() for one in (cv2.Laplacian(grey, cv2.CV_16S), grey)
    )
    return float(detail / (contrast + 2))


def exposure(grey: Any) -> str:
    sample = grey[::4, ::4]
    if np.quantile(sample, 0.95) < DARK_LEVEL:
        return "too dark"
    return "too bright" if (sample >= CLIPPED_LEVEL).mean() > CLIPPED_SHARE else "good"
