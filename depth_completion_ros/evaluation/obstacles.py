"""What filled points add to a robot's voxel map: obstacles that the input missed, and some that are not there."""

import numpy as np
from scipy.ndimage import minimum_filter

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.evaluation.baselines import nearest_fill
from depth_completion_ros.evaluation.trial import CloudInput
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.images.point_graph import search_tree

VOXEL_M, REACH_M = 0.1, 20
# An obstacle stands this far above the ground, which is the lowest return in 3x3 cells of a metre.
CLEARANCE_M = 0.3


def within_reach(points: Array) -> Array:
    """Also drops NaN and infinity."""
    return points[:, (np.abs(points) < REACH_M).all(0)]


def voxels_of(points: Array) -> Array:
    """Each once, as a flat index."""
    side = round(2 * REACH_M / VOXEL_M)
    return np.unique(np.ravel_multi_index(((points + REACH_M) / VOXEL_M).astype(int), (side,) * 3, mode="clip"))


class ObstacleMap:
    """Of one sweep, in the LiDAR's frame, with z taken as up. Only the pixels that have truth are scored."""

    def __init__(self, cloud: CloudInput, truth_m: Array) -> None:
        self._frame, self._scored = cloud.frame, truth_m > 0
        truth = self._points(truth_m)
        real = np.hstack([within_reach(cloud.frame.scan.cloud.points), truth])
        lowest = np.full((2 * REACH_M + 1,) * 2, np.inf)
        np.minimum.at(lowest, self._cells(real), real[2] + 2 * REACH_M)
        self._ground = nearest_fill(np.nan_to_num(minimum_filter(lowest, 3), posinf=0)) - 2 * REACH_M
        self._real, self._true = search_tree(np.floor(real.T / VOXEL_M)), voxels_of(self._obstacles(truth))

    def counts(self, depth_m: Array, given: CloudInput) -> dict[str, int]:
        """A voxel is false if no return lies in it or beside it."""
        missing = np.setdiff1d(self._true, voxels_of(within_reach(given.returns()[0])), assume_unique=True)
        filled = self._points(depth_m)
        marked = self._obstacles(filled)
        distance, _ = self._real.query(np.floor(marked.T / VOXEL_M), p=np.inf, distance_upper_bound=1.5)
        return {
            "voxels_missing": len(missing),
            "voxels_found": int(np.isin(missing, voxels_of(filled)).sum()),
            "voxels_false": len(voxels_of(marked[:, np.isinf(distance)])),
        }

    def _points(self, depth_m: Array) -> Array:
        x, y = (np.broadcast_to(ray, depth_m.shape)[self._scored] for ray in self._frame.camera.rays())
        in_camera = np.stack([x, y, np.ones_like(x)]) * depth_m[self._scored]
        return within_reach(transformed(np.linalg.inv(self._frame.pose), in_camera))

    def _obstacles(self, points: Array) -> Array:
        return points[:, points[2] > self._ground[self._cells(points)] + CLEARANCE_M]

    @staticmethod
    def _cells(points: Array) -> tuple[Array, ...]:
        return tuple((points[:2] + REACH_M).astype(int))
