"""Returns into the cells of a grid, as the scan network takes them. `x` and `y` count columns and rows."""

import numpy as np
from numpy import float32 as f32

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.scans.nearest import closest_held

# A cell takes a return of its own ring before one that is as many cells above or below it.
ROW_COST = f32(1.7)
# A sort key for a cell packs its distance, then the return's range, then the return's index: the least wins.
INDEX_BITS, RANGE_BITS, DISTANCE_STEPS = 24, 20, 32
NO_KEY = np.iinfo(np.int64).max


@compiled
def sort_key(squared_distance: f32, rank: int) -> int:
    return int(clamped(squared_distance, f32(0), f32(100)) * f32(DISTANCE_STEPS)) << (INDEX_BITS + RANGE_BITS) | rank


@compiled
def own_cell(place: f32, count: int) -> f32:
    return f32(clamped(np.rint(place), f32(0), f32(count - 1)))


@compiled
def scatter_min(x: Array, y: Array, range_m: Array, keys: Array, farthest_m: Array) -> None:
    """Each return offers its key to its cell and three beside it. A border round `keys` spares the checks."""
    height, width = farthest_m.shape
    for index in range(len(x)):
        own_x, own_y = own_cell(x[index], width), own_cell(y[index], height)
        across, up, column, row = x[index] - own_x, y[index] - own_y, np.uint32(own_x), np.uint32(own_y)
        farthest_m[row, column] = max(farthest_m[row, column], range_m[index])
        rank = int(clamped(range_m[index] * f32(64), f32(0), f32(2**RANGE_BITS - 1))) << INDEX_BITS | index
        for step in range(3):
            aside = across - f32(step - 1)
            offer = sort_key(aside * aside + ROW_COST * up * up, rank)
            keys[row + 1, column + step] = min(keys[row + 1, column + step], offer)
        other_row, aside = (row + 0, up + f32(1)) if up < 0 else (row + 2, up - f32(1))
        offer = sort_key(across * across + ROW_COST * (aside * aside), rank)
        keys[other_row, column + 1] = min(keys[other_row, column + 1], offer)


@compiled
def take_minima(keys: Array, reach: int, closest: Array) -> None:
    """An empty cell takes the closest return of its own row that is within `reach` columns; else -1."""
    height, width = closest.shape
    for row in range(height):
        held = -width - reach
        for column in range(width):
            best = keys[row + 1, column + 1]
            if best == NO_KEY:
                closest[row, column] = closest[row, held] if column - held <= reach else -1
                continue
            for nearer in range(max((held + column) // 2 + 1, column - reach, 0), column):
                closest[row, nearer] = best & (2**INDEX_BITS - 1)
            closest[row, column], held = best & (2**INDEX_BITS - 1), column


@compiled
def describe_cells(
    closest: Array, x: Array, y: Array, elevation: Array, range_m: Array, farthest_m: Array, wraps: bool, cells: Array
) -> None:
    height, width = closest.shape
    for row in range(height):
        for column in range(width):
            index = np.uint32(closest[row, column])
            across = x[index] - f32(column)
            if wraps and abs(across) > width / 2:
                across -= f32(width if across > 0 else -width)
            cells[0, row, column], cells[3, row, column] = range_m[index], elevation[index]
            cells[1, row, column], cells[2, row, column] = across, y[index] - f32(row)
            own = np.uint32(own_cell(y[index], height)), np.uint32(own_cell(x[index], width))
            cells[4, row, column] = farthest_m[own]


def fill_cells(
    x: Array, y: Array, elevation: Array, range_m: Array, rows: Array, width: int, wraps: bool = False
) -> Array:
    """float32 [5, H, W]: each cell's return as range, offset in x and in y, elevation, and its last echo's range.

    That return is the closest to the cell's centre, and of two on one ray the nearer. There must be one.
    """
    shape = height, _ = rows.shape[1], width
    x, y, elevation, range_m = (np.ascontiguousarray(part, f32) for part in (x, y, elevation, range_m))
    keys, farthest_m = np.full((height + 2, width + 2), NO_KEY), np.zeros(shape, f32)
    scatter_min(x, y, range_m, keys, farthest_m)
    if wraps:
        keys[:, [1, -2]] = np.minimum(keys[:, [1, -2]], keys[:, [-1, 0]])
    # Where rings lie many columns apart, an empty cell learns more from along its ring than from the next.
    reach, closest = round(2 * quantile(rows[2] / rows[3], 0.5)), np.empty(shape, np.int32)
    take_minima(keys, reach if reach > 3 else 0, closest)
    cells = np.empty((5, *shape), f32)
    describe_cells(closest_held(closest), x, y, elevation, range_m, farthest_m, wraps, cells)
    return cells


def row_geometry(elevations: Array, column_width: float) -> Array:
    """float32 [4, H, 1]: each row's elevation, the angles to the rows below and above it, and a cell's width."""
    gaps = np.diff(elevations)
    columns = elevations, np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]], np.full(len(elevations), column_width)
    return np.array(columns, f32)[..., None]
