"""Earlier returns join a sweep without rings, on a finer grid. They sharpen it, and never overrule it.

Nothing is published where the present sweep alone has no returns, nor behind a present return that is new.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.comparison import BEFORE_BY, USELESS, Compared
from depth_completion_ros.scans.grid import Grid, refined
from depth_completion_ros.scans.layout import Layout, on_grid

# The grid is refined for this share of the returns, up to so many cells. The network's time grows with those.
RESOLVED_SHARE, MOST_CELLS = 0.9, 72_000
# Earlier rays vote on whether a present return is new: those that went past it for, and those that ended there
# against. One that is over a cell away only breaks a tie.
DISTANT_VOTE = f32(0.01)
# The votes of all returns within so many cells and this share of the range are pooled. A moving object was at its
# place in some sweeps, so those against count for less.
POOLED_CELLS, POOLED_DEPTH, POOLED_AGAINST = 2, f32(0.04), f32(0.7)
# A return is new above the first pooled lead. Above the second, it is in doubt if its own votes say so.
NEW_LEAD, DOUBTFUL_LEAD = 2.5, -3.0
ROUND_A_RETURN = np.uint8(np.hypot(*np.ogrid[-2:3, -2:3]) <= 2)
# A line of returns through a hole, as of a rosette, vouches for this share of a cell to each side.
BESIDE_A_RETURN = 0.4


class Accumulated(NamedTuple):
    """`shown` are the indices of the earlier returns that may be published. No fill may lie beyond `farthest_m`."""

    layout: Layout
    shown: Array
    farthest_m: Array


@compiled
def count_votes(earlier: Compared, cells: Array, votes: Array) -> None:
    """For each cell's return: the earlier rays that went past it, and those that ended there."""
    for index in range(len(earlier.x)):
        if earlier.cell[index] > 0:
            x, y = earlier.x[index], earlier.y[index]
            row, column = np.uint32(y + f32(0.5)), np.uint32(x + f32(0.5))
            across, up = x - f32(column) - cells[1, row, column], y - f32(row) - cells[2, row, column]
            vote = f32(1) if across * across + up * up <= 1 else DISTANT_VOTE
            behind = earlier.range_m[index] / cells[0, row, column] - f32(1)
            votes[np.uint32(behind <= BEFORE_BY), row, column] += vote * f32(behind > -BEFORE_BY)


@compiled
def find_new_returns(votes: Array, range_m: Array, is_supported: Array, limits_m: Array) -> None:
    """Into `limits_m`: a little more than the range of those in doubt, and of the new ones."""
    height, width = range_m.shape
    for row in range(height):
        for column in range(width):
            if not (votes[0, row, column] and is_supported[row, column]):
                continue
            own_m, lead = range_m[row, column], f32(0)
            for up in range(max(row - POOLED_CELLS, 0), min(row + POOLED_CELLS + 1, height)):
                for across in range(max(column - POOLED_CELLS, 0), min(column + POOLED_CELLS + 1, width)):
                    is_alike = abs(range_m[up, across] - own_m) < POOLED_DEPTH * own_m
                    lead += f32(is_alike) * (votes[0, up, across] - POOLED_AGAINST * votes[1, up, across])
            if votes[0, row, column] > votes[1, row, column] and lead > DOUBTFUL_LEAD:
                limits_m[0, row, column] = own_m * (1 + BEFORE_BY)
            if lead > NEW_LEAD:
                limits_m[1, row, column] = own_m * (1 + BEFORE_BY)


@compiled
def mark_round(x: Array, y: Array, reach: f32, marked: Array) -> None:
    """The gaps between two rows that lie within `reach` cells of these places."""
    last_row, last_column = f32(marked.shape[0] - 1), f32(marked.shape[1] - 1)
    for index in range(len(x)):
        for up in (-reach, f32(0), reach):
            row = np.uint32(clamped(y[index] + up, f32(0), last_row))
            for across in (-reach, f32(0), reach):
                marked[row, np.uint32(clamped(x[index] + across + f32(0.5), f32(0), last_column))] = True


def limits_behind_new_returns(sweep: Layout, earlier: Compared) -> tuple[Array, Array]:
    """For each cell: the range beyond which nothing is published, and that beyond which no earlier return joins."""
    votes, limits_m = np.zeros((2, *sweep.grid.shape), f32), np.full((2, *sweep.grid.shape), np.inf, f32)
    count_votes(earlier, sweep.cells, votes)
    find_new_returns(votes, sweep.cells[0], sweep.has_return | ~sweep.is_void, limits_m)
    return cv2.erode(limits_m.min(0), ROUND_A_RETURN), cv2.erode(limits_m[1], ROUND_A_RETURN)


def resampled(image: Array, coarse: Grid, fine: Grid, rows_up: float) -> Array:
    """Each fine cell gets the value of the coarse cell that lies so many coarse rows above it."""
    rows = (fine.elevations - coarse.elevations[0]) / coarse.column_width + rows_up + 0.5
    columns = (np.arange(fine.columns) + 0.5) * (coarse.columns / fine.columns)
    return image.take(rows.astype(np.intp), 0, mode="clip").take(columns.astype(np.intp), 1)


def accumulate(points: Array, sweep: Layout, earlier_points: Array, earlier: Compared) -> Accumulated:
    """`points` are the present returns, which `sweep` holds."""
    published_m, joining_m = limits_behind_new_returns(sweep, earlier)
    joined = np.flatnonzero((earlier.kind != USELESS) & (earlier.range_m < joining_m.take(earlier.cell)))
    is_shown = earlier.range_m < np.where(sweep.is_void, f32(0), published_m).take(earlier.cell)

    count, coarse = points.shape[1], sweep.grid
    finer = min(RESOLVED_SHARE * (count + len(is_shown)) / count, MOST_CELLS / sweep.has_return.size)
    grid = refined(coarse, math.sqrt(max(finer, 1)))
    returns = spherical(np.hstack([points, earlier_points.take(joined, 1)]))
    x, y = grid.place(returns.azimuth, returns.elevation)
    scale, is_beside = grid.column_width / coarse.column_width, np.zeros(grid.shape, bool)
    mark_round(x[:count], y[:count], f32(max(BESIDE_A_RETURN / scale - 0.5, 0)), is_beside)
    # As in the gate, a ray needs both of the rows round it, but for their overrun.
    below, above = (resampled(sweep.is_void, coarse, grid, scale / 2 + side) for side in (-0.4, 0.4))
    farthest_m = np.where((below | above) & ~is_beside, f32(0), resampled(published_m, coarse, grid, scale / 2))
    is_void = resampled(sweep.is_void, coarse, grid, 0) & ~is_beside
    is_void[1:] &= ~is_beside[:-1]
    return Accumulated(
        replace(on_grid(grid, returns, x, y), known_voids=is_void), joined[is_shown.take(joined)], farthest_m
    )
