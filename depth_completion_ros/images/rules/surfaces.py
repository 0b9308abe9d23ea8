"""Jumps from one surface to another, and the pixels that lie between the two."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square


def between_surfaces(depth_m: Array, cell_px: int, jump: float) -> Array:
    """Cells that lie more than the share `jump` from both their nearest and their farthest neighbour."""
    between = np.zeros(depth_m[::cell_px, ::cell_px].shape, bool)
    # A ramp may begin inside a cell, so two opposite corners are compared.
    for offset in {0, cell_px - 1}:
        corners = np.ascontiguousarray(depth_m[offset::cell_px, offset::cell_px])
        nearest, farthest = cv2.erode(corners, square(3)), cv2.dilate(corners, square(3))
        between |= (corners > nearest * (1 + jump)) & (corners * (1 + jump) < farthest)
    return between


def before_a_jump(depth_m: Array, jump: float) -> Array:
    """Pixels with a direct neighbour that is farther by more than the share `jump`."""
    return np.asarray(cv2.dilate(depth_m, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > depth_m * (1 + jump))


def off_a_plane(depth_m: Array, reach: int, share: Array) -> Array:
    """Pixels that lie more than `share` off the line between those `reach` away on both sides, and their neighbours."""
    inverse, taps = cv2.blur(1 / depth_m, (3, 3)), np.zeros((1, 2 * reach + 1), np.float32)
    taps[0, [0, reach, -1]] = -0.5, 1, -0.5
    across, along = (np.abs(cv2.filter2D(inverse, -1, kernel)) for kernel in (taps, taps.T))
    return cv2.dilate((np.maximum(across, along) > share * inverse).view(np.uint8), square(3)).view(bool)
