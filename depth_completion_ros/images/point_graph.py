"""A few scattered measurements as the point network takes them: each with its nearest neighbours."""

import numpy as np
from scipy.spatial import KDTree

from depth_completion_ros.base.arrays import Array

NEIGHBOURS = 10
# Stretching x finds neighbours above and below, where poles, door frames and walls go on.
UPRIGHT_STRETCH = np.array([4.0, 1.0])
# Neighbours among every so many points give a view of the surroundings.
WIDE_STRIDES = (5, 25)
CLOSE_CANDIDATES, UPRIGHT_CANDIDATES = 6, 4


def search_tree(places: Array) -> KDTree:
    """Unbalanced: splitting at a median of 0 never ends in a process that flushes denormals, as training does."""
    return KDTree(places, balanced_tree=False)


def nearest(tree: KDTree, places: Array, count: int) -> tuple[Array, Array]:
    """Distances and indices, [len(places), count]. A tree with too few points repeats its farthest."""
    distances, indices = tree.query(places, np.minimum(np.arange(1, count + 1), tree.n))
    return distances, indices.astype(np.int64)


class PointGraph:
    """`pixels` is [N, 2] of (column, row), in raster order.

    Lengths are in units of the points' spacing and depths relative to their median, so neither
    the image's size nor the scene's matters.
    """

    def __init__(self, pixels: Array, depth_m: Array) -> None:
        self._close, self._upright = search_tree(pixels), search_tree(pixels * UPRIGHT_STRETCH)
        distances, close = nearest(self._close, pixels, NEIGHBOURS + 1)
        sets = [close[:, 1:], nearest(self._upright, pixels * UPRIGHT_STRETCH, NEIGHBOURS + 1)[1][:, 1:]]
        for wanted in WIDE_STRIDES:
            stride = max(1, min(wanted, len(pixels) // NEIGHBOURS))
            sets.append(stride * nearest(search_tree(pixels[::stride]), pixels, NEIGHBOURS)[1])
        self.neighbours = np.stack(sets, 1)
        """[N, 4, NEIGHBOURS]: close, upright, wide and wider."""
        self.spacing_px = max(float(np.median(distances[:, 4])), 1.0)
        self.median_m = float(np.median(depth_m))

        log_depth, rows = np.log(depth_m / self.median_m), pixels[:, 1]
        height = (rows - rows.mean()) / (rows.std() + 1)
        scene = np.broadcast_to([4 * log_depth.std() - 2, log_depth.max() - 1], pixels.shape)
        self.points = np.column_stack([pixels / self.spacing_px, log_depth, height, scene]).astype(np.float32)
        """[N, 6]: x, y, log depth, height in the scan, and two measures of the whole scene's depth range."""

    def closest(self, pixels: Array) -> tuple[Array, Array]:
        """The distance, in spacings, to the point closest to each pixel, and its index."""
        distances, indices = self._close.query(pixels)
        return distances / self.spacing_px, np.asarray(indices)

    def queries(self, pixels: Array) -> tuple[Array, Array]:
        """The pixels' places, and for each the points whose surfaces it may lie on, closest first."""
        close = nearest(self._close, pixels, CLOSE_CANDIDATES)[1]
        upright = nearest(self._upright, pixels * UPRIGHT_STRETCH, UPRIGHT_CANDIDATES)[1]
        return (pixels / self.spacing_px).astype(np.float32), np.hstack([close, upright])

    def inputs(self, pixels: Array) -> dict[str, Array]:
        """The network's, for these pixels."""
        queries, candidates = self.queries(pixels)
        return {"points": self.points, "neighbours": self.neighbours, "queries": queries, "candidates": candidates}
