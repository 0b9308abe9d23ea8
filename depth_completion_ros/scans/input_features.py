"""What the scan network sees of each cell: how its return differs from its eight neighbours'."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arithmetic import ONE, clip, log
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled

# (row, column) offsets. Rows count upwards.
BELOW, LEFT, RIGHT, ABOVE = range(4)
NEIGHBOUR_CELLS = ((-1, 0), (0, -1), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
ACROSS, UP, RISE, LOG_RATIO, CHANGE = range(5)
INPUT_FEATURES = 32


class Described(NamedTuple):
    """`inputs` is [32, H, W], and `near` [5, 8, H, W]: from each return to its neighbours', as `ACROSS` and the others.

    `RISE` is in heights of the row, and `CHANGE` is that of inverse range, as a share of the return's own.
    `priors` is [3, H, 1]: each row's height, and the slopes that an upright wall and a level floor have in it.
    """

    inputs: Array
    near: Array
    priors: Array


@compiled
def pad_places(cells: Array, padded: Array) -> None:
    """Each return's x, y, elevation and range, with the outermost repeated all round."""
    _, height, width = cells.shape
    for padded_row in range(height + 2):
        row = min(max(padded_row - 1, 0), height - 1)
        for plane, source in ((0, 1), (1, 2), (2, 3), (3, 0)):
            given, line = cells[source, row], padded[plane, padded_row]
            start, step = f32(row * (plane == 1)), f32(plane == 0)
            for column in range(width):
                line[u64(column + 1)] = given[column] + (start + step * f32(np.int32(column)))
            line[0], line[-1] = line[1], line[-2]


@compiled
def compare_with_neighbours(padded: Array, row_heights: Array, near: Array) -> None:
    height, width = near.shape[2:]
    for row in range(height):
        for side, (up, across) in enumerate(NEIGHBOUR_CELLS):
            for part in (ACROSS, UP, RISE):
                own, other, step = padded[part, row + 1], padded[part, row + 1 + up], near[part, side, row]
                scale = ONE / row_heights[row] if part == RISE else ONE
                for column in range(width):
                    step[column] = (other[u64(column + 1 + across)] - own[u64(column + 1)]) * scale
            own, other = padded[3, row + 1], padded[3, row + 1 + up]
            log_ratio, change = near[LOG_RATIO, side, row], near[CHANGE, side, row]
            for column in range(width):
                ratio = own[u64(column + 1)] / other[u64(column + 1 + across)]
                log_ratio[column], change[column] = -log(ratio), min(ratio, f32(np.e)) - ONE


@compiled
def compare_with_planes(near: Array, floor_slopes: Array, inputs: Array) -> None:
    """How far the rows above and below are from lying on one plane, and on a level floor."""
    for row in range(near.shape[2]):
        up, down, floor = near[CHANGE, ABOVE, row], near[CHANGE, BELOW, row], floor_slopes[row]
        rise, fall = near[RISE, ABOVE, row], near[RISE, BELOW, row]
        for column in range(len(up)):
            bend = up[column] * clip(abs(fall[column]), f32(0.2), f32(2))
            inputs[0, row, column] = bend + down[column] * clip(abs(rise[column]), f32(0.2), f32(2))
        for column in range(len(up)):
            inputs[1, row, column] = up[column] / (floor * max(rise[column], f32(0.2)) - f32(1e-3))
            inputs[2, row, column] = down[column] / (floor * min(fall[column], f32(-0.2)) + f32(1e-3))


def row_priors(rows: Array) -> Array:
    elevation, gap_below, gap_above, _ = rows
    height, tangent = (gap_below + gap_above) / 2, np.sin(elevation) / np.maximum(np.cos(elevation), f32(0.1))
    floor = np.maximum(height / np.minimum(tangent, f32(-0.003)), f32(-1.5)) * (elevation < 0)
    return np.stack([height, -tangent * height, floor])


def describe(cells: Array, rows: Array) -> Described:
    """Of contiguous arrays as `scans.cells` makes them. Each input is scaled so that what matters lies within 1."""
    shape, priors = cells.shape[1:], row_priors(rows)
    padded, near = np.empty((4, shape[0] + 2, shape[1] + 2), f32), np.empty((5, len(NEIGHBOUR_CELLS), *shape), f32)
    inputs = np.empty((INPUT_FEATURES, *shape), f32)
    pad_places(cells, padded)
    compare_with_neighbours(padded, priors[0].ravel(), near)
    compare_with_planes(near, priors[2].ravel(), inputs[-3:])
    (range_m, x, y, elevation, last_echo_m), (_, gap_below, gap_above, width), ratio = cells, rows, near[LOG_RATIO]
    np.multiply(ratio, 2, out=inputs[:8])
    gains = (
        (ratio[ABOVE], 15),
        (ratio[BELOW], 15),
        (ratio[LEFT], 25),
        (ratio[RIGHT], 25),
        (ratio[ABOVE], 80),
        (inputs[-3], 40),
        (inputs[-3], 6),
        (ratio[LEFT] + ratio[RIGHT], 60),
        (x, 1),
        (y, 1),
        (x * x + y * y, 0.15),
        (near[UP, ABOVE] - 1, 1),
        (near[UP, BELOW] + 1, 1),
        (near[ACROSS, RIGHT] - 1, 1),
        (near[ACROSS, LEFT] + 1, 1),
        (1 - range_m / last_echo_m, 3),
        (np.log(gap_above / gap_below), 1),
        (elevation, 4),
        (np.log(gap_above) + f32(4.1), 0.5),
        (np.log(width) + f32(5.5), 0.6),
        (np.log(range_m) - f32(2.2), 0.5),
        (range_m * elevation, 0.4),
    )
    for plane, (values, gain) in zip(inputs[8:-2], gains, strict=True):
        np.multiply(values, f32(gain), out=plane)
    return Described(inputs, near, priors)
