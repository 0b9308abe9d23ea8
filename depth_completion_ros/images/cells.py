"""A depth camera's image in small square cells, on which its holes are classified."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import cells_as_pixels, square

CELLS_ACROSS = 320
NOTHING_M = np.float32(1e30)


class Cells(NamedTuple):
    """`nearest_m` is each cell's nearest measurement, or `NOTHING_M`. `shape` is the image's."""

    nearest_m: Array
    empty: Array
    size_px: int
    shape: tuple[int, ...]

    def as_pixels(self, image: Array) -> Array:
        return cells_as_pixels(image, self.size_px, self.shape)


def nearest_in_cells(depth_m: Array, is_measured: Array, size_px: int) -> Array:
    image = cv2.copyTo(depth_m, is_measured.view(np.uint8), np.full_like(depth_m, NOTHING_M))
    return cv2.erode(image, square(size_px), anchor=(0, 0))[::size_px, ::size_px].copy()


def cells_of(depth_m: Array, is_measured: Array, gap_px: float) -> Cells:
    """A cell is as wide as the usual gap between measurements, so that such gaps are no holes."""
    size_px = max(1, round(max(depth_m.shape) / CELLS_ACROSS), round(gap_px))
    nearest_m = nearest_in_cells(depth_m, is_measured, size_px)
    return Cells(nearest_m, nearest_m == NOTHING_M, size_px, depth_m.shape)
