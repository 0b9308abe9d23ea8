"""The nearest of many small rectangles at each pixel."""

import math
from typing import Any, NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array, numbered_repeats

# Taller rectangles are cut into pieces of this height, because each row of height costs a pass over the image.
TALLEST_PX = 8


class Rectangles(NamedTuple):
    """int32 [N] each. None is empty, and all lie within the image."""

    left: Array
    top: Array
    width: Array
    height: Array


def ranked(inverse_depth: Array) -> tuple[Array, int]:
    """Keys that rise with nearness and end in the rectangle's number, counted from 1; and the mask of that number."""
    bits = len(inverse_depth).bit_length()
    # 11 bits tell depths apart to half a per cent, which is enough to tell two surfaces apart.
    kind: Any
    kind, levels = (np.int32, 2 ** (31 - bits)) if bits <= 20 else (np.int64, 2**16)
    rank = np.log(inverse_depth)
    rank -= rank.min()
    rank *= np.float32((levels - 2) / max(float(rank.max()), 1e-3) * (1 - 1e-6))
    return rank.astype(kind) << bits | np.arange(1, len(rank) + 1, dtype=kind), 2**bits - 1


def nearest_rectangles(rectangles: Rectangles, inverse_depth: Array, shape: tuple[int, int]) -> Array:
    """For each pixel, the number of the nearest rectangle that covers it, counted from 1; 0 for none."""
    (keys, mask), (left, top, widths, heights) = ranked(inverse_depth), rectangles
    corners = top.astype(np.intp) * shape[1] + left
    if heights.max() > TALLEST_PX:
        index, piece = numbered_repeats(-(-heights // TALLEST_PX))
        corners = corners.take(index) + piece * (TALLEST_PX * shape[1])
        keys, widths = keys.take(index), widths.take(index)
        heights = np.minimum(heights.take(index) - piece * TALLEST_PX, TALLEST_PX)

    # Only top rows are drawn, tallest first. All that has been drawn grows by a row before the next height's turn.
    drawn, grown = np.zeros((2, math.prod(shape)), keys.dtype)
    for height in range(int(heights.max()), 0, -1):
        grown[: shape[1]] = drawn[: shape[1]]
        np.maximum(drawn[shape[1] :], drawn[: -shape[1]], out=grown[shape[1] :])
        drawn, grown = grown, drawn
        chosen = np.flatnonzero(heights == height)
        pixels, values, remaining = corners.take(chosen), keys.take(chosen), widths.take(chosen)
        while len(pixels):
            for step in range(narrowest := int(remaining.min())):
                np.maximum.at(drawn[step:], pixels, values)
            wider = np.flatnonzero(remaining > narrowest)
            pixels, values, remaining = (
                pixels.take(wider) + narrowest,
                values.take(wider),
                remaining.take(wider) - narrowest,
            )
    return np.asarray((drawn & mask).astype(np.intp).reshape(shape))
