"""From the scan network's features to a plane and an extent for each return.

A plane is linear in inverse range over the true angles, which makes it exact between uneven rings too.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arithmetic import ONE, TWO, clip, exp, formula, log
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.scans.input_features import ABOVE, BELOW, LEFT, RIGHT, Described

# The network's features. The first four weight the direct neighbours, and the nine from EXTENT on go to the blend.
RIDGE, LEVEL, SHIFT, EXTENT = 4, 5, 6, 7
EXTENT_GAINS, EXTENT_STARTS = (3, 3, 3, 3, 3, 1, 1, 1, 6), (0, 0, 0, -2, -3, 0, 0, 0, 0)
# A neighbour counts as the sum of these two features, so a diagonal one needs none of its own.
NEIGHBOUR_FEATURES = (
    *((side, side) for side in (BELOW, LEFT, RIGHT, ABOVE)),
    *((up, across) for up in (BELOW, ABOVE) for across in (LEFT, RIGHT)),
)
# A plane: log range, the return's x, y and elevation, two slopes, and the extent.
PLANE_SIZE = 6 + len(EXTENT_GAINS)
# Loops work on this many values at a time, in a scratch array whose parts the compiler can tell apart.
CHUNK = 256


@formula
def neighbour_terms(logit: Any, across: Any, up: Any, rise: Any, log_ratio: Any, change: Any) -> Any:
    """What one neighbour adds to the sums of a weighted least-squares fit through the cell's own return."""
    apart = (ONE + f32(100) * log_ratio * log_ratio) * (f32(0.3) + across * across + up * up)
    weight = exp(clip(logit, f32(-10), f32(4))) / apart
    by_x, by_y = weight * across, weight * rise
    return by_x * across, by_x * rise, by_y * rise, by_x * change, by_y * change


@formula
def fitted_slopes(sums: Any, ridge: Any, level: Any, row_height: Any, wall: Any, floor: Any) -> Any:
    """Along a column's width and a radian upwards. `ridge` pulls them to a wall's or, by `level`, a floor's."""
    xx, xy, yy, x_change, y_change = sums
    pull = exp(clip(TWO * ridge - f32(4), f32(-9), f32(4)))
    prior = wall + (floor - wall) / (ONE + exp(ONE - TWO * level))
    xx, yy, y_change = xx + pull, yy + pull, y_change + pull * prior
    scale = ONE / clip(xx * yy - xy * xy, f32(1e-8), f32(1e30))
    return (yy * x_change - xy * y_change) * scale, (xx * y_change - xy * x_change) * scale / row_height


@formula
def shifted_log_range(range_m: Any, shift: Any) -> Any:
    return log(range_m) + f32(0.01) * shift


@compiled
def fit_planes(
    cells: Array, described: Described, features: Array, columns: tuple[int, int], first: int, planes: Array
) -> None:
    """Of these `columns` of a sector, into those of `planes` from `first` on."""
    near, priors, sums = described.near, described.priors, np.empty(5 * CHUNK, f32)
    across, up, rise, ratio, change = near[0], near[1], near[2], near[3], near[4]
    for row in range(cells.shape[1]):
        row_height, wall, floor = priors[0, row, 0], priors[1, row, 0], priors[2, row, 0]
        for start in range(columns[0], columns[1], CHUNK):
            count, target = min(CHUNK, columns[1] - start), first + start - columns[0]
            sums[:] = 0
            for side, (one, other) in enumerate(NEIGHBOUR_FEATURES):
                for i in range(count):
                    at = u64(start + i)
                    place, logit = (side, row, at), features[one, row, at] + features[other, row, at]
                    terms = neighbour_terms(logit, across[place], up[place], rise[place], ratio[place], change[place])
                    sums[u64(i)] += terms[0]
                    sums[u64(CHUNK + i)] += terms[1]
                    sums[u64(2 * CHUNK + i)] += terms[2]
                    sums[u64(3 * CHUNK + i)] += terms[3]
                    sums[u64(4 * CHUNK + i)] += terms[4]
            for i in range(count):
                at, to = u64(start + i), u64(target + i)
                own = (
                    sums[i],
                    sums[u64(CHUNK + i)],
                    sums[u64(2 * CHUNK + i)],
                    sums[u64(3 * CHUNK + i)],
                    sums[u64(4 * CHUNK + i)],
                )
                ridge, level = features[RIDGE, row, at], features[LEVEL, row, at]
                planes[4, row, to], planes[5, row, to] = fitted_slopes(own, ridge, level, row_height, wall, floor)
            for i in range(count):
                at = u64(start + i)
                planes[0, row, u64(target + i)] = shifted_log_range(cells[0, row, at], features[SHIFT, row, at])
            for part in range(1, 4):
                for i in range(count):
                    planes[part, row, u64(target + i)] = cells[part, row, u64(start + i)]
            for part in range(len(EXTENT_GAINS)):
                gain, offset = f32(EXTENT_GAINS[part]), f32(EXTENT_STARTS[part])
                for i in range(count):
                    planes[6 + part, row, u64(target + i)] = (
                        gain * features[EXTENT + part, row, u64(start + i)] + offset
                    )
