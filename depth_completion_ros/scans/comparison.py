"""Earlier returns, held against the present sweep."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.silence import opened

# An earlier return lies among the present ones round it, before them all, or behind them all. It is of no use if it
# is out of sight or in a hole, or if a present ray has passed through its place.
USELESS, AMONG, BEFORE, BEHIND = range(4)
# As shares of the range.
AMONG_WITHIN, BEFORE_BY = f32(0.03), f32(0.08)
SAME_RAY = f32(math.radians(0.05))
# If this share of the present returns lies in the last sweep's holes, the scanner's pattern has holes that move.
MOVING_HOLES = 0.015


class Compared(NamedTuple):
    """For each earlier return: its place in the grid, its elevation and range, its kind, and its cell's flat index."""

    x: Array
    y: Array
    elevation: Array
    range_m: Array
    kind: Array
    cell: Array

    def first(self, count: int) -> "Compared":
        return Compared(*(part[:count] for part in self))


@compiled
def compare(earlier: Compared, cells: Array, bounds: Array, column_width: f32) -> None:
    _, height, width = cells.shape
    for index in range(len(earlier.x)):
        x, y, range_m, kind, cell = earlier.x[index], earlier.y[index], earlier.range_m[index], USELESS, 0
        if (x > -0.5) & (x < width - 0.51) & (y > -0.5) & (y < height - 0.51):
            column, row, ring = np.uint32(x + f32(0.5)), np.uint32(max(y, f32(0))), np.uint32(y + f32(0.5))
            least_m, greatest_m, cell = bounds[0, row, column], bounds[1, row, column], row * width + column
            is_among = (range_m * (f32(1) + AMONG_WITHIN) > least_m) & (range_m < greatest_m * (f32(1) + AMONG_WITHIN))
            kind = AMONG if is_among else BEFORE if range_m * (f32(1) + BEFORE_BY) < least_m else USELESS
            kind = BEHIND if (kind == USELESS) & (range_m > greatest_m) & (greatest_m > 0) else kind
            if abs(earlier.elevation[index] - cells[3, ring, column]) < SAME_RAY:
                aside = abs(x - f32(column) - cells[1, ring, column]) * column_width
                is_passed = range_m * (f32(1) + BEFORE_BY) < cells[0, ring, column]
                kind = USELESS if is_passed & (aside < max(SAME_RAY, f32(0.6) * column_width)) else kind
        earlier.kind[index], earlier.cell[index] = kind, cell


def extremes(image: Array, height: int, width: int) -> Array:
    """The least and the greatest round each cell. An even height reaches one row further up than down."""
    kernel, anchor = np.ones((height, width), np.uint8), ((width - 1) // 2, (height - 1) // 2)
    return np.stack([extreme(image, kernel, anchor=anchor) for extreme in (cv2.erode, cv2.dilate)])


class Present:
    """`bounds` are the least and the greatest range round each gap. In a hole, the greatest is 0.

    A square of `reach_cells` nearly always holds a return.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, self.reach_cells = layout, 5
        self.bounds = extremes(layout.cells[0], 4 if layout.grid.ring_steps is None else 2, 3)
        self.bounds[1, layout.is_silent] = 0

    def compared(self, points: Array) -> Compared:
        azimuth, elevation, range_m = spherical(self.layout.turned(points))
        kind, cell = np.empty(len(range_m), np.int8), np.empty(len(range_m), np.int32)
        earlier = Compared(*self.layout.grid.place(azimuth, elevation), elevation, range_m, kind, cell)
        compare(earlier, self.layout.cells, self.bounds, f32(self.layout.grid.column_width))
        return earlier

    def cells_of(self, earlier: Compared, chosen: Array | slice = slice(None)) -> Array:
        """A uint8 mask."""
        mask = np.zeros(self.layout.grid.shape, np.uint8)
        mask.put(earlier.cell[chosen], 1)
        return mask

    def open_the_patterns_holes(self, last_sweep: Array) -> None:
        """A rosette leaves other holes in each sweep, which are no warning. One that is larger than those is."""
        is_empty = 1 - self.cells_of(self.compared(last_sweep))
        distances = cv2.distanceTransform(is_empty, cv2.DIST_C, 3)[self.layout.has_return]
        radius = int(min(quantile(distances, 1 - MOVING_HOLES), 20)) if len(distances) else 0
        if radius < 2:
            return
        self.reach_cells = side = 2 * radius + 3
        is_pattern = self.layout.is_silent & (opened((~self.layout.has_return).view(np.uint8), side, side) == 0)
        np.copyto(self.bounds, extremes(self.layout.cells[0], 2 * radius + 2, 2 * radius + 1), where=is_pattern)
