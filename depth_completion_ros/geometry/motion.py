"""Undoing the sensor's motion during a sweep."""

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.transforms import TransformBuffer

# At 30 m/s, the nearest of this many poses in a 0.1 s sweep is at most 3 mm off.
POSES_A_SWEEP = 512


def deskewed(
    points: Array,
    offsets_s: Array,
    frame: str,
    stamp: int,
    fixed_frame: str,
    target_from_fixed: Array,
    tf: TransformBuffer,
) -> Array:
    """Points [3, N], each taken `offsets_s` after `stamp`, in the target's frame."""
    first, last = float(offsets_s.min()), float(offsets_s.max())
    # Float32 offsets can overshoot a transform at the sweep's very end by some nanoseconds.
    knots_us = np.rint(np.linspace(first, last, POSES_A_SWEEP) * 1e6).astype(np.int64)
    poses = (target_from_fixed @ tf.lookup_many(fixed_frame, frame, stamp + knots_us * 1000)).astype(np.float32)
    knot = np.rint((offsets_s - first) * ((POSES_A_SWEEP - 1) / max(last - first, 1e-9))).astype(np.intp)
    moved = np.empty_like(points)
    for axis in range(3):
        moved[axis] = poses[:, axis, 3].take(knot) + sum(poses[:, axis, i].take(knot) * points[i] for i in range(3))
    return moved
