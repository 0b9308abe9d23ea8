"""Morphology on masks, which are bool or uint8."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array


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


def occupied_cells(mask: Array, height: int, width: int) -> Array:
    """Which cells of this size hold anything, of a uint8 mask."""
    widened = cv2.dilate(mask, np.ones((height, width), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(widened[::height, ::width])


def cells_as_pixels(mask: Array, cell_px: int, shape: tuple[int, ...]) -> Array:
    """A mask of cells as a bool image of this shape."""
    wide = cv2.resize(mask.view(np.uint8), None, fx=cell_px, fy=1, interpolation=cv2.INTER_NEAREST)
    return wide.view(bool)[:, : shape[1]].repeat(cell_px, 0)[: shape[0]]
