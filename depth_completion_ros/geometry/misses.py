"""Rays that hit nothing, which simulators and some drivers publish as points at the maximum range."""

import numpy as np

from depth_completion_ros.base.arrays import Array

# More than the corners of a symmetric room, with dual returns.
FEWEST_MISSES = 20


def tolerance_m(range_m: float) -> float:
    """Float32's rounding, and that of coordinates in whole millimetres."""
    return 0.002 + 1e-5 * range_m


def range_of_misses(points: Array, ranges: Array) -> float | None:
    """The greatest range, if points crowd on that sphere as they do on no real surface."""
    if len(ranges) < FEWEST_MISSES:
        return None
    farthest = float(ranges.max())
    tolerance = tolerance_m(farthest)
    on_sphere = ranges > farthest - tolerance
    count = np.count_nonzero(on_sphere)
    # A cloud that was cropped by range is as dense just inside its limit as on it.
    if count < FEWEST_MISSES or np.count_nonzero(ranges > farthest - 20 * tolerance) > 2 * count:
        return None
    # A level scanner's outermost ring on a perfect floor has one range too, and one height.
    for heights in points:
        ring = heights[on_sphere]
        if np.ptp(ring) < 2 * tolerance < abs(ring[0]) and (np.abs(heights[~on_sphere] - ring[0]) < tolerance).any():
            return None
    return farthest
