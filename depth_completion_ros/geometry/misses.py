"""Rays that hit nothing, which simulators and some drivers publish as points at the maximum range."""

from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array, quantile

# More than the corners of a symmetric room, with dual returns.
FEWEST_MISSES = 20
# A simulator may put its noise on them too. It is looked for within these shares of the range.
NOISY_SHELLS = (0.03, 0.005)


class Misses(NamedTuple):
    """Their ranges lie between these."""

    from_m: float
    to_m: float


def rounding_m(range_m: float) -> float:
    """Float32's, and that of coordinates in whole millimetres."""
    return 0.002 + 1e-5 * range_m


def is_ring_on_a_floor(points: Array, on_sphere: Array, tolerance_m: float) -> bool:
    """A level scanner's outermost ring on a perfect floor has one range too, and one height."""
    for heights in points:
        low, height, high = (quantile(heights[on_sphere], share) for share in (0.2, 0.5, 0.8))
        if high - low < tolerance_m < abs(height) / 2 and (np.abs(heights[~on_sphere] - height) < tolerance_m).any():
            return True
    return False


def find_misses(points: Array, ranges: Array) -> Misses | None:
    """At the greatest range, if points crowd on that sphere as they do on no real surface."""
    if len(ranges) < FEWEST_MISSES:
        return None
    farthest = float(ranges.max())
    inside_m = farthest - ranges[ranges > farthest - 20 * (NOISY_SHELLS[0] * farthest / 2 + rounding_m(farthest))]
    for share in (*NOISY_SHELLS, 0):
        shell_m = inside_m[inside_m < share * farthest + rounding_m(farthest)]
        if len(shell_m) < FEWEST_MISSES:
            return None
        spread_m = max(quantile(shell_m, 0.9), rounding_m(farthest))
        # A cloud that was cropped by range is as dense just inside its limit as on it, and so is a real surface.
        if np.count_nonzero(inside_m < 20 * spread_m) > (1.25 if share else 2) * len(shell_m):
            continue
        if share and spread_m > share * farthest / 2:
            continue
        if not is_ring_on_a_floor(points, ranges > farthest - spread_m, spread_m):
            margin_m = 3 * spread_m if spread_m > rounding_m(farthest) else spread_m
            return Misses(farthest - margin_m, farthest + margin_m)
    return None
