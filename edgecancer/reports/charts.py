"""Line charts as inline SVG."""

import math
from collections.abc import Mapping
from itertools import cycle
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from edgecancer.pictures import PALETTE
from edgecancer.reports.markup import tag

LEFT, TOP, WIDTH, HEIGHT = 48, 10, 280, 230
FEW_POINTS = 20


def _ticks(low: float, high: float) -> Any:
    """Round numbers that span the range."""
    rough = (high - low or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough * 0.999)
    first = math.floor(low / step + 1e-9)
    return np.arange(first, max(math.ceil(high / step - 1e-9), first + 1) + 1) * step


def chart(
    title: str, across: str, up: str, lines: Mapping[str, tuple[Any, Any]], unit: bool = False
) -> Element:
    """Each line is its x and y values. With `unit`, both axes run from 0 to 1, with a diagonal."""
    xs, ys = (
        _ticks(0, 1) if unit else _ticks(min(map(min, axis)), max(map(max, axis)))
        for axis in zip(*lines.values(), strict=True)
    )

    def place(x: Any, y: Any) -> Any:
        right, down = (np.asarray(x) - xs[0]) / np.ptp(xs), (ys[-1] - np.asarray(y)) / np.ptp(ys)
        return np.column_stack([LEFT + WIDTH * right, TOP + HEIGHT * down]).round(1)

    def line(x: Any, y: Any, **style: object) -> Element:
        points = dict.fromkeys(f"{a:g},{b:g}" for a, b in place(x, y))
        return tag("polyline", points=" ".join(points), **style)

    parts = [line([0, 1], [0, 1], class_="diagonal")] if unit else []
    for x in xs:
        parts.append(line([x, x], ys[[0, -1]], class_="grid"))
        parts.append(tag("text", f"{x:g}", x=place(x, 0)[0, 0], y=TOP + HEIGHT + 15))
    for y in ys:
        parts.append(line(xs[[0, -1]], [y, y], class_="grid"))
        parts.append(tag("text", f"{y:g}", x=LEFT - 5, y=place(0, y)[0, 1] + 4, class_="end"))
    parts.append(tag("text", across, x=LEFT + WIDTH / 2, y=TOP + HEIGHT + 32))
    parts.append(tag("text", up, transform=f"translate(11 {TOP + HEIGHT / 2}) rotate(-90)"))
    legend = []
    for (name, (x, y)), rgb in zip(lines.items(), cycle(PALETTE)):
        colour = f"rgb{rgb}"
        parts.append(line(x, y, stroke=colour))
        if len(x) <= FEW_POINTS:
            parts += [tag("circle", cx=a, cy=b, r=2.5, fill=colour) for a, b in place(x, y)]
        legend.append(tag("li", tag("i", style=f"background:{colour}"), name))
    drawing = tag("svg", *parts, viewBox="0 0 340 280", role="img", aria_label=title)
    return tag("figure", tag("h3", title), drawing, tag("ul", *legend, class_="legend"))
