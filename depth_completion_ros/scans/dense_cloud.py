"""The full circle as points: the returns, and those filled in between them."""

from typing import NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.scans.panorama import PUBLISHED, Panorama
from depth_completion_ros.scans.spherical import cartesian

# A voxel's key packs this many bits an axis. It repeats only every 8,192 voxels.
AXIS_BITS, INDEX_BITS = 13, 24
SMALLEST_VOXEL_M = 1e-3
# Unless a size is given, voxels grow until the filled points are as few as a dense LiDAR's own, which a costmap takes.
AUTOMATIC_VOXELS_M, MOST_AUTOMATIC_POINTS = (0.05, 0.1, 0.2, 0.4, 0.8), 150_000


class Filled(NamedTuple):
    points: Array
    uncertainty: Array


def voxel_keys(points: Array, voxel_m: float) -> Array:
    x, y, z = np.floor(points * np.float32(1 / voxel_m)).astype(np.int64) & (2**AXIS_BITS - 1)
    return np.asarray((x << AXIS_BITS | y) << AXIS_BITS | z)


def first_in_free_voxels(points: Array, occupants: Array, voxel_m: float) -> Array:
    """The index of one of `points` for each voxel that has none of the `occupants`."""
    keys = voxel_keys(np.hstack([occupants, points]), voxel_m)
    # Most points share their predecessor's voxel, and need not be sorted.
    candidates = np.flatnonzero(np.diff(keys, prepend=-1))
    ranked = np.sort(keys.take(candidates) << INDEX_BITS | candidates)
    first = ranked[np.diff(ranked >> INDEX_BITS, prepend=-1) > 0] & (2**INDEX_BITS - 1)
    return np.sort(first[first >= occupants.shape[1]]) - occupants.shape[1]


def filled_points(panorama: Panorama, has_return: Array, returns: Array, voxel_m: float) -> Filled:
    """The published samples, but for those that a return stands for. Points are [3, N]."""
    panorama.fill()
    wanted = panorama.state == PUBLISHED
    wanted[:: panorama.down, panorama.across // 2 :: panorama.across] &= ~has_return
    samples = np.flatnonzero(wanted)
    points = cartesian(panorama.azimuths, panorama.elevations[:, None], 1 / panorama.nearness)
    points = points.reshape(3, -1).take(samples, axis=1)
    for size_m in [voxel_m] if voxel_m else AUTOMATIC_VOXELS_M:
        if size_m > SMALLEST_VOXEL_M and (voxel_m or len(samples) > MOST_AUTOMATIC_POINTS):
            kept = first_in_free_voxels(points, returns, size_m)
            points, samples = points.take(kept, axis=1), samples.take(kept)
    return Filled(points, panorama.uncertainty.take(samples))
