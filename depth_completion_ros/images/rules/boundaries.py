"""A fill is held to the measurements on its hole's boundary."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square
from depth_completion_ros.images.cells import NOTHING_M, Cells

# A fill takes on the misfit of measurements within this share of it, and within so many pixels, most of the nearest.
SEAM_MISFIT, SEAM_PX, SEAM_FALL_PX = 0.025, 4, 0.45
# The share by which a surface may recede from one pixel to the next.
SLOPE = 0.01
# A fill that is this many times as far as its neighbours is the background in an object's shadow.
SHADOW_JUMP = 1.6
# The share by which an object may bulge out of its hole, or lean over its foot.
BULGE = 0.05


def joined(fill_m: Array, measured_m: Array) -> Array:
    """The network blends cells of several pixels, so its fill is bent to meet the measurements of the same surface."""
    misfit = measured_m / fill_m - 1
    same = (np.abs(misfit) < SEAM_MISFIT).astype(np.float32)
    taps = np.exp(-np.abs(np.arange(-SEAM_PX, SEAM_PX + 1, dtype=np.float32)) / SEAM_FALL_PX)
    # The added weight lets the bend fade out.
    weight = cv2.sepFilter2D(same, -1, taps, taps, delta=float(taps[0] / 10))
    return np.asarray(fill_m + cv2.sepFilter2D(misfit * same, -1, taps, taps) * fill_m / weight)


def pulled_to_the_boundary(fill_m: Array, measured_m: Array) -> Array:
    """The network's edges are some pixels coarse, so no fill lies just behind all the measurements that it touches."""
    limit_m = cv2.dilate(measured_m, square(3))
    limit_m *= np.float32(1 + SLOPE)
    is_behind = (fill_m > limit_m) & (fill_m < limit_m * np.float32(SHADOW_JUMP / (1 + SLOPE)))
    return cv2.copyTo(limit_m, is_behind.view(np.uint8), fill_m.copy())


def least_depth_m(cells: Cells) -> Array:
    """For each cell. A screen is no nearer than its frame, nor an object than its foot. 0 where a hole is open."""
    count, holes = cv2.connectedComponents(cells.empty.view(np.uint8))
    beside_m, least_m = cv2.erode(cells.nearest_m, square(3)), np.full(count, NOTHING_M)
    boundary = np.flatnonzero(cells.empty & (beside_m < NOTHING_M))
    np.minimum.at(least_m, holes.take(boundary), beside_m.take(boundary))
    least_m[np.concatenate([[0], holes[0], holes[-1], holes[:, 0], holes[:, -1]])] = 0
    return (least_m * np.float32(1 - BULGE)).take(holes)
