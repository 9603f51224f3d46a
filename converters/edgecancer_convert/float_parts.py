"""Ever larger parts of a graph to keep in float, for a network that int8 does not suit.

What fails is nearly always one of two ends: the head, where small differences decide, or the first
layers, where a few channels have far wider ranges than the rest.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# The image is shrunk this many times by the last layer of each part.
SHRINKS = (2, 4, 8, 16)


class Op(NamedTuple):
    name: str
    inputs: Sequence[object]
    outputs: Sequence[object]
    side: int  # of its output, in pixels; 1 or less for a vector


def float_parts(ops: Sequence[Op], image_px: int) -> Iterator[tuple[str, list[str]]]:
    """A description and the names of its ops, from a graph's ops in running order."""
    # For each tensor, the largest feature map that is made from it.
    largest: dict[object, int] = {}
    reach = {}
    for op in reversed(ops):
        reach[op.name] = max([op.side, *(largest.get(tensor, 0) for tensor in op.outputs)])
        for tensor in op.inputs:
            largest[tensor] = max(largest.get(tensor, 0), reach[op.name])
    names = [name for name, side in reach.items() if side <= 1]
    yield "the head", names
    for shrink in SHRINKS:
        # Unpadded convolutions leave a map a little smaller than its stride would.
        early = [name for name, side in reach.items() if side > 0.7 * image_px / shrink]
        if len(more := sorted({*names, *early})) > len(names):
            names = more
            yield f"the head and the layers down to 1/{shrink} scale", names
