"""How far apart the measurements in an image lie, and which way its scan lines run."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import occupied_cells
from depth_completion_ros.images.point_graph import search_tree

# The point network's time grows with the count, and it has seen no scan lines.
FEW_POINTS = range(16, 1501)
# Random points have a roundness of about 0.3, and those on a line of 0.
LEAST_SCATTER_PX, LEAST_ROUNDNESS = 3, 0.15


def typical_gap_px(mask: Array) -> float:
    """About the distance between scan lines, or between scattered points.

    Cells smaller than the gap cover more area each time that they double; larger ones no longer do.
    """
    size, count, growth = 1, cv2.countNonZero(mask), 4.0
    while count > 1 and min(mask.shape) > 2:
        mask = occupied_cells(mask, 2, 2)
        coarser = cv2.countNonZero(mask)
        earlier, growth = growth, 4 * coarser / count
        if growth < 1.35:
            return float(size * math.pow(2, -(1.35 - growth) / (earlier - growth)) * 1.35)
        size, count = 2 * size, coarser
    return float(size)


def lines_run_down(mask: Array, gap_px: float) -> bool:
    """Cells that lie along the scan lines cover them with fewer than cells that lie across."""
    long, short = max(4, round(gap_px)), max(1, round(gap_px / 4))
    tall, wide = (cv2.countNonZero(occupied_cells(mask, *cell)) for cell in ((long, short), (short, long)))
    return tall * 1.2 < wide


def are_few_and_scattered(mask: Array) -> bool:
    """A scattered point's closest neighbours lie all round it, and not along one line."""
    if cv2.countNonZero(mask) not in FEW_POINTS:
        return False
    pixels = cv2.findNonZero(mask).reshape(-1, 2)
    distances, closest = search_tree(pixels).query(pixels, [2, 3, 4, 5])
    offsets = (pixels[closest] - pixels[:, None]).astype(float)
    narrow, wide = np.linalg.eigvalsh(offsets.transpose(0, 2, 1) @ offsets).T
    return bool(np.median(distances[:, 0]) >= LEAST_SCATTER_PX and np.median(narrow / wide) >= LEAST_ROUNDNESS)
