"""Directions from a LiDAR, whose z axis is up. Angles are radians, and points are [3, N] or [3, H, W]."""

from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arithmetic import arctan2
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled

MOST_SAMPLES = 20_000


class Spherical(NamedTuple):
    azimuth: Array
    elevation: Array
    range_m: Array


@compiled
def find_angles(points: Array, found: Array) -> None:
    for index in range(points.shape[1]):
        x, y, z = points[0, index], points[1, index], points[2, index]
        squared = x * x + y * y
        found[0, index], found[1, index] = arctan2(y, x), arctan2(z, np.sqrt(squared))
        found[2, index] = np.sqrt(squared + z * z)


def spherical(points: Array) -> Spherical:
    """float32, of [3, N]."""
    found = np.empty(points.shape, np.float32)
    find_angles(np.require(points, np.float32, ["C", "W"]), found)
    return Spherical(*found)


def cartesian(azimuth: Array, elevation: Array, range_m: Array) -> Array:
    """The three broadcast against each other."""
    level = range_m * np.cos(elevation)
    return np.stack(np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), range_m * np.sin(elevation)))


def sampling_stride(count: int) -> int:
    """Odd, because an even one can pick a single beam of an interleaved scan."""
    return count // MOST_SAMPLES | 1


def sampled(values: Array) -> Array:
    return values[:: sampling_stride(len(values))]
