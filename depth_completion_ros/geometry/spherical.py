"""Directions from a LiDAR, whose z axis is up. Angles are radians, and points are [3, N] or [3, H, W]."""

from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array

MOST_SAMPLES = 20_000


class Spherical(NamedTuple):
    azimuth: Array
    elevation: Array
    range_m: Array


def spherical(points: Array) -> Spherical:
    x, y, z = points
    squared = x * x + y * y
    return Spherical(np.arctan2(y, x), np.arctan2(z, np.sqrt(squared)), np.sqrt(squared + z * z))


def cartesian(azimuth: Array, elevation: Array, range_m: Array) -> Array:
    """The three broadcast against each other."""
    level = range_m * np.cos(elevation)
    return np.stack(np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), range_m * np.sin(elevation)))


def sampling_stride(count: int) -> int:
    """Odd, because an even one can pick a single beam of an interleaved scan."""
    return count // MOST_SAMPLES | 1


def sampled(values: Array) -> Array:
    return values[:: sampling_stride(len(values))]
