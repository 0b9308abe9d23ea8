"""Which of a depth camera's fills are probably right, and which are guesses."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.masks import grown, opened
from depth_completion_ros.images.cells import Cells
from depth_completion_ros.images.estimate import Estimate

# Where this share of a tall hole is sure, the rest may have this many times the error, within this share of its depth.
SURE_SHARE, UPRIGHT_ERROR, UPRIGHT_DEPTH = 0.15, 4, 0.2
# The share of the measurements that count as the farthest, and a wide hole's least side, in pairs of cells.
FARTHEST_SHARE, WIDE_HOLE = 0.02, 7
# A network that merely interpolates puts its false wall a little before the end of the range.
SHORT_OF_THE_LIMIT = 0.85


def probable_fills(estimate: Estimate, objects: Array, cell_px: int, most_error: float) -> Array:
    """`objects` masks the cells that may be one. The network is surest at a foot, which vouches for the top."""
    (depth_m, _, error), step = estimate.prediction, estimate.prediction.cell_px
    depth_m, is_sure = depth_m[::step, ::step], (error <= most_error) & estimate.on_a_surface
    in_hole = estimate.view.resample(objects, cell_px, error.shape)
    is_possible = in_hole & estimate.on_a_surface & (error < UPRIGHT_ERROR * most_error)
    count, parts, stats, _ = cv2.connectedComponentsWithStats(is_possible.view(np.uint8))
    (_, _, widths, heights, areas), sure = stats.T, np.flatnonzero(is_sure & is_possible)
    sure_areas, sums_m = (np.bincount(parts.take(sure), weights, count) for weights in (None, depth_m.take(sure)))
    standing_m = sums_m / np.maximum(sure_areas, 1) * ((sure_areas > SURE_SHARE * areas) & (heights > widths))
    is_upright = np.abs(standing_m.astype(np.float32).take(parts) / depth_m - 1) < UPRIGHT_DEPTH
    return estimate.view.enlarge_mask(is_sure | is_upright)


def range_limit_m(cells: Cells) -> float:
    """Where the farthest measurements line a wide hole, the camera's range ends. A fill there would be a false wall."""
    nearest_m, empty = cells.nearest_m[::2, ::2], cells.empty[::2, ::2].copy()
    if empty.all():
        return math.inf
    limit_m = quantile(nearest_m[~empty], 1 - FARTHEST_SHARE)
    lining = grown(opened(empty, WIDE_HOLE), WIDE_HOLE)[~empty & (nearest_m >= limit_m)]
    return SHORT_OF_THE_LIMIT * limit_m if lining.mean() > 0.5 else math.inf
