"""Thinning points [3, N] to one for each voxel."""

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled

# A voxel's key packs this many bits an axis. It repeats only every 2 million voxels.
AXIS_BITS = 21
NO_VOXEL = -1
# Fibonacci hashing's multiplier.
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@compiled
def write_keys(points: Array, voxels_a_metre: np.float32, keys: Array) -> None:
    for index in range(len(keys)):
        key = 0
        for axis in range(3):
            key = key << AXIS_BITS | int(np.floor(points[axis, index] * voxels_a_metre)) & (2**AXIS_BITS - 1)
        keys[index] = key


def voxel_keys(points: Array, voxel_m: float) -> Array:
    keys = np.empty(points.shape[1], np.int64)
    write_keys(np.require(points, np.float32, ["C", "W"]), np.float32(1 / voxel_m), keys)
    return keys


@compiled
def claim(keys: Array, table: Array, is_first: Array) -> None:
    """`table` is a hash set, whose length is a power of two and more than all its keys."""
    last_slot = len(table) - 1
    for index in range(len(keys)):
        slot = np.int64(np.uint64(keys[index]) * SCRAMBLE >> np.uint64(36)) & last_slot
        while table[slot] != NO_VOXEL and table[slot] != keys[index]:
            slot = (slot + 1) & last_slot
        is_first[index], table[slot] = table[slot] == NO_VOXEL, keys[index]


def first_in_free_voxels(points: Array, occupants: Array, voxel_m: float) -> Array:
    """The index of one of `points` for each voxel that has none of the `occupants`."""
    keys = np.concatenate([voxel_keys(occupants, voxel_m), voxel_keys(points, voxel_m)])
    is_first = np.empty(len(keys), bool)
    claim(keys, np.full(2 ** (len(keys) * 5 // 4).bit_length(), NO_VOXEL), is_first)
    return np.flatnonzero(is_first[occupants.shape[1] :])
