"""Earlier returns, held against the present sweep."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.layout import Layout

# An earlier return lies before all the present ones round it, or not. It is of no use if it is out of sight, if its
# surface has moved, or if a present ray has passed through its place.
USELESS, AMONG, BEFORE = range(3)
# As shares of the range.
AMONG_WITHIN, BEFORE_BY = f32(0.03), f32(0.08)
SAME_RAY, ASIDE_CELLS = f32(math.radians(0.05)), 2


class Compared(NamedTuple):
    """For each earlier return: its place in the grid, its elevation and range, its kind, and its nearest cell."""

    x: Array
    y: Array
    elevation: Array
    range_m: Array
    kind: Array
    cell: Array


@compiled
def compare(earlier: Compared, cells: Array, bounds: Array, column_width: f32) -> None:
    _, height, width = cells.shape
    for index in range(len(earlier.x)):
        x, y, range_m, kind, cell = earlier.x[index], earlier.y[index], earlier.range_m[index], USELESS, 0
        if (x > -0.5) & (x < width - 0.51) & (y > -0.5) & (y < height - 0.51):
            column, row, ring = np.uint32(x + f32(0.5)), np.uint32(max(y, f32(0))), np.uint32(y + f32(0.5))
            least_m, cell = bounds[0, row, column], ring * width + column
            is_among, is_before = range_m * (f32(1) + AMONG_WITHIN) > least_m, range_m * (f32(1) + BEFORE_BY) < least_m
            # A little behind them all lay a surface that has come nearer. Far behind lies what shows through gaps.
            behind = range_m / bounds[1, row, column] - f32(1)
            is_among &= (behind < AMONG_WITHIN) | (behind > BEFORE_BY)
            kind = AMONG if is_among else BEFORE if is_before else USELESS
            if abs(earlier.elevation[index] - cells[3, ring, column]) < SAME_RAY:
                aside = abs(x - f32(column) - cells[1, ring, column]) * column_width
                is_passed = range_m * (f32(1) + BEFORE_BY) < cells[0, ring, column]
                kind = USELESS if is_passed & (aside < max(SAME_RAY, f32(0.6) * column_width)) else kind
        earlier.kind[index], earlier.cell[index] = kind, cell


@compiled
def count_misfits(cells: Array, range_m: Array, bounds: Array, width: int, misfits: Array) -> None:
    """The returns that lie outside the bounds of their own cell, and of one on each side. Cells are flat indices."""
    for index, cell in enumerate(cells):
        if ASIDE_CELLS * width <= cell < bounds.shape[1] - ASIDE_CELLS * width:
            nearest_m, farthest_m = range_m[index] * (f32(1) - BEFORE_BY), range_m[index] * (f32(1) + BEFORE_BY)
            for side, step in enumerate((0, -1, 1, -width, width)):
                at = np.uint32(cell + ASIDE_CELLS * step)
                misfits[side] += (farthest_m < bounds[0, at]) | (nearest_m > bounds[1, at])


class Present:
    """`bounds` are the least and the greatest range round each gap between two rows."""

    def __init__(self, layout: Layout) -> None:
        height = 4 if layout.grid.ring_steps is None else 2
        kernel, anchor = np.ones((height, 3), np.uint8), (1, height // 2 - 1)
        self.layout = layout
        self.bounds = np.stack([bound(layout.cells[0], kernel, anchor=anchor) for bound in (cv2.erode, cv2.dilate)])

    def is_aligned(self, cells: Array, range_m: Array) -> bool:
        """Unless these returns fit better aside, beyond chance. A slow turn that the poses miss shows only at edges."""
        cells, misfits = cells * self.layout.has_return.take(cells), np.zeros(5, np.int64)
        count_misfits(cells, range_m, self.bounds.reshape(2, -1), self.layout.grid.columns, misfits)
        return bool(misfits[0] <= misfits.min() + 2 * math.sqrt(misfits[0]))

    def compared(self, points: Array) -> Compared:
        azimuth, elevation, range_m = spherical(self.layout.turned(points))
        kind, cell = np.empty(len(range_m), np.int8), np.empty(len(range_m), np.int32)
        earlier = Compared(*self.layout.grid.place(azimuth, elevation), elevation, range_m, kind, cell)
        compare(earlier, self.layout.cells, self.bounds, f32(self.layout.grid.column_width))
        return earlier
