"""A depth camera's image in small square cells, on which its holes are classified."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.rules.support import cells_as_pixels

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


def square(size: int) -> Array:
    return np.ones((size, size), np.uint8)


def opened(mask: Array, size: int) -> Array:
    """The parts of a bool image that hold a square of this odd size, which from 5 on has its corners cut."""
    shape = square(size)
    shape[:: size - 1, :: size - 1] = size < 5
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, shape).view(bool)


def grown(mask: Array, reach: int) -> Array:
    return cv2.dilate(mask.view(np.uint8), square(2 * reach + 1)).view(bool)


def spread(seeds: Array, through: Array, steps: int) -> Array:
    """The seeds, and what lies within so many steps of them along a path `through` the other mask."""
    reached, neighbours = seeds.astype(np.uint8), square(3)
    for _ in range(steps if seeds.any() else 0):
        cv2.copyTo(cv2.dilate(reached, neighbours), through.view(np.uint8), reached)
    return reached.view(bool)


def share_around(mask: Array, side: int) -> Array:
    return cv2.boxFilter(mask.view(np.uint8), cv2.CV_32F, (side, side))
