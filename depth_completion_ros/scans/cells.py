"""Returns into the cells of a grid, as the scan network takes them. `x` and `y` count columns and rows."""

import cv2
import numpy as np

from depth_completion_ros.arrays import Array

# A cell takes a return of its own ring before one that is as many cells above or below it.
ROW_COST = 1.7
# A bid for a cell packs its distance, then the return's range, then the return's index: the least wins.
INDEX_BITS, RANGE_BITS, DISTANCE_STEPS = 24, 20, 32
NO_BID = np.iinfo(np.int64).max


def closest_returns(own: Array, across: Array, up: Array, range_m: Array, shape: tuple[int, int], wraps: bool) -> Array:
    """For each cell, the index of the return closest to its centre. -1 for none; of two on one ray, the nearer."""
    height, width = shape
    other_row = np.where(up < 0, np.float32(-1), np.float32(1))
    ranked = np.minimum(range_m * 64, 2**RANGE_BITS - 1).astype(np.int64) << INDEX_BITS | np.arange(len(own))
    bids = np.full((height + 2, width + 2), NO_BID)

    def bid(cells: Array, squared_distance: Array) -> None:
        steps = (np.minimum(squared_distance, 100) * DISTANCE_STEPS).astype(np.int64)
        np.minimum.at(bids.ravel(), cells, steps << (INDEX_BITS + RANGE_BITS) | ranked)

    off_the_row = ROW_COST * up * up
    for step in (-1, 0, 1):
        bid(own + step, (across - step) ** 2 + off_the_row)
    bid(own + other_row.astype(np.intp) * (width + 2), across * across + ROW_COST * (up - other_row) ** 2)
    if wraps:
        bids[:, [1, -2]] = np.minimum(bids[:, [1, -2]], bids[:, [-1, 0]])
    bids = bids[1:-1, 1:-1]
    return np.where(bids == NO_BID, -1, bids & (2**INDEX_BITS - 1))


def spread_along_rows(closest: Array, reach: int) -> Array:
    """Each empty cell takes the closest return of its own row that is within so many columns."""
    columns = np.arange(closest.shape[1], dtype=np.int32)
    far, held = np.int32(2 * closest.shape[1] + reach), closest >= 0
    before = np.maximum.accumulate(np.where(held, columns, -far), 1)
    after = np.minimum.accumulate(np.where(held, columns, far)[:, ::-1], 1)[:, ::-1]
    source = np.where(columns - before <= after - columns, before, after)
    return np.take_along_axis(closest, np.where(np.abs(source - columns) <= reach, source, columns), 1)


def spread_anywhere(closest: Array) -> Array:
    empty = closest < 0
    labels = cv2.distanceTransformWithLabels(empty.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return np.asarray(closest[~empty].take(labels - 1))


def fill_cells(
    x: Array, y: Array, elevation: Array, range_m: Array, rows: Array, width: int, wraps: bool = False
) -> Array:
    """float32 [5, H, W]: each cell's return as range, offset in x and in y, elevation, and its last echo's range."""
    shape = height, _ = rows.shape[1], width
    x, y, elevation, range_m = (part.astype(np.float32, copy=False) for part in (x, y, elevation, range_m))
    column, row = np.rint(x).clip(0, width - 1), np.rint(y).clip(0, height - 1)
    # With a border of one cell, so that no bid needs a bounds check.
    own = (row.astype(np.intp) + 1) * (width + 2) + column.astype(np.intp) + 1
    closest = closest_returns(own, x - column, y - row, range_m, shape, wraps)
    # Where rings lie many columns apart, an empty cell learns more from along its ring than from the next.
    if (reach := round(2 * float(np.median(rows[2] / rows[3])))) > 3:
        closest = spread_along_rows(closest, reach)
    closest = spread_anywhere(closest)
    farthest_m = np.zeros((height + 2) * (width + 2), np.float32)
    np.maximum.at(farthest_m, own, range_m)
    cells = np.stack([part.take(closest) for part in (range_m, x, y, elevation, farthest_m.take(own))])
    cells[1] -= np.arange(shape[1], dtype=np.float32)
    cells[2] -= np.arange(shape[0], dtype=np.float32)[:, None]
    if wraps:
        cells[1] -= shape[1] * np.rint(cells[1] / shape[1])
    return cells


def row_geometry(elevations: Array, column_width: float) -> Array:
    """float32 [4, H, 1]: each row's elevation, the angles to the rows below and above it, and a cell's width."""
    gaps = np.diff(elevations)
    columns = elevations, np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]], np.full(len(elevations), column_width)
    return np.array(columns, np.float32)[..., None]
