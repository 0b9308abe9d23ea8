"""Conventions for poses look alike in a file. Under the right one, two frames show the same surfaces."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.spatial import KDTree

from depth_completion_ros.base.arrays import Array, sample_of
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, OPTICAL_FROM_OPENGL
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.pipeline.units import FEWEST_VALUES

PAIRS, FRAMES_APART, POINTS_MOVED, POINTS_SEARCHED = 3, 5, 1000, 30_000
# As shares of a point's range: a larger miss is a surface that one frame does not show, and a smaller one is noise.
LARGEST_MISS, LEAST_MISS = 0.1, 0.002
# As shares of a miss. On real drives and rooms, no wrong convention fitted better than the right one at all.
BETTER, FAR_BETTER = 0.9, 0.7
# Whose else the poses may be, and the sensor's pose in that frame.
NOT_A_LIDAR_S = {"a camera's, whose z axis is forward": BODY_FROM_OPTICAL.T}
NOT_A_CAMERA_S = {"for a frame whose x axis is forward": BODY_FROM_OPTICAL, "in OpenGL's axes": OPTICAL_FROM_OPENGL}


def misses(readings: Mapping[str, Array], count: int, points_of: Callable[[int], Array]) -> dict[str, float]:
    """For each reading, how far one frame's points land from another's."""
    step, sums = min(FRAMES_APART, count - 1), dict.fromkeys(readings, LEAST_MISS)
    firsts = {(count - 1 - step) * pair // (PAIRS - 1) for pair in range(PAIRS) if step}
    for first in firsts:
        moved, searched = sample_of(points_of(first), POINTS_MOVED), sample_of(points_of(first + step), POINTS_SEARCHED)
        if min(moved.shape[1], searched.shape[1]) >= FEWEST_VALUES:
            tree, ranges = KDTree(searched.T), np.linalg.norm(moved, axis=0)
            for name, poses in readings.items():
                landed = transformed(np.linalg.inv(poses[first + step]) @ poses[first], moved)
                distances = tree.query(landed.T, distance_upper_bound=LARGEST_MISS * ranges.max())[0]
                sums[name] += float(np.minimum(distances / ranges, LARGEST_MISS).mean()) / len(firsts)
    return sums


def whose_poses(poses: Array, mounts: Mapping[str, Array], is_lidar: bool, points_of: Callable[[int], Array]) -> str:
    """Of the frames in which the sensor has these `mounts`, the likeliest first. `points_of` gives a frame's [3, N]."""
    others = NOT_A_LIDAR_S if is_lidar else NOT_A_CAMERA_S
    readings = {name: poses @ mount for name, mount in {**mounts, **others}.items()}
    readings |= {f"the inverse of {name}": np.linalg.inv(poses) @ mount for name, mount in mounts.items()}
    miss = misses(readings, len(poses), points_of)
    chosen = next(name for name in mounts if BETTER * miss[name] <= min(miss[other] for other in mounts))
    if miss[best := min(miss, key=miss.__getitem__)] > FAR_BETTER * miss[chosen]:
        return chosen
    raise BadInputError(
        f"The frames fit each other much better if these poses are {best}. Give the pose of the "
        f"{'LiDAR' if is_lidar else 'optical frame (x right, y down, z forward)'} in the world, in metres."
    )
