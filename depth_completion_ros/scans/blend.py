"""A ray's range as a blend of six returns' planes: three in the row below it, and three in the row above."""

from typing import Any

from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arithmetic import ONE, ZERO, clip, exp, formula, log, sqrt
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.scans.planes import CHUNK, PLANE_SIZE

# (row, column) offsets from the ray's cell.
CANDIDATES = ((0, -1), (0, 0), (0, 1), (1, -1), (1, 0), (1, 1))
OWN_CELL, CREASE = 1, PLANE_SIZE - 1
# The share of the planes' disagreement that adds to a ray's expected error.
ERROR_OF_DISAGREEMENT = f32(0.75)

# Where each quantity of a chunk of rays starts in the scratch array. The last three have a part for each candidate.
X, Y, ELEVATION, MEAN, TOTAL, LOG_RANGE, ERROR, DISAGREEMENT, OFF_SURFACE = range(0, 9 * CHUNK, CHUNK)
RANGES, WEIGHTS, ERRORS, SCRATCH_SIZE = ((9 + part * len(CANDIDATES)) * CHUNK for part in range(4))


@formula
def candidate(plane: Any, x: Any, y: Any, elevation: Any) -> Any:
    """A plane's log range along a ray at `x` and `y` from its cell's centre, its claim to the ray, and its error."""
    log_range, own_x, own_y, own_elevation, slope_x, slope_y, bias, lean_x, lean_y, reach_x, reach_y = plane[:11]
    dx, dy = x - own_x, y - own_y
    log_range = log_range - log(clip(ONE + slope_x * dx + slope_y * (elevation - own_elevation), f32(0.3), f32(3)))
    # Distances level off, so that a cell with only far returns round it still has weights that can be learned.
    distance = sqrt(dx * dx + dy * dy + f32(1e-6))
    fade = ONE / (ONE + f32(0.25) * distance)
    claim = bias + (lean_x * dx + reach_x * abs(dx) + lean_y * dy + reach_y * abs(dy)) * fade
    return log_range, claim, plane[11] + (plane[12] * dy + plane[13] * distance) * fade


@formula
def weight_of(claim: Any, crease: Any, behind_the_mean: Any) -> Any:
    """Where two planes meet in a crease, the surface is the nearer of them or the farther, wherever they cross."""
    return exp(clip(claim + crease * behind_the_mean / (abs(behind_the_mean) + f32(0.03)), f32(-30), f32(30)))


@formula
def expected_error(own_error: Any, disagreement: Any) -> Any:
    return exp(clip(own_error - f32(4), f32(-8), ONE)) + ERROR_OF_DISAGREEMENT * disagreement


@formula
def plane_at(t: Array, at: Any) -> Any:
    return (
        t[0, at], t[1, at], t[2, at], t[3, at], t[4, at], t[5, at], t[6, at],
        t[7, at], t[8, at], t[9, at], t[10, at], t[11, at], t[12, at], t[13, at],
    )  # fmt: skip


@compiled
def blend(table: Array, starts: Array, count: int, rays: Array) -> None:
    """The planes of ray `i` are at `starts + i` in `table`. `rays` is the scratch array, with X, Y and ELEVATION set.

    This sets LOG_RANGE, ERROR and OFF_SURFACE, which is the closest plane's log range less the blend's.
    """
    for i in range(count):
        rays[u64(MEAN + i)] = rays[u64(TOTAL + i)] = rays[u64(LOG_RANGE + i)] = rays[u64(ERROR + i)] = ZERO
        rays[u64(DISAGREEMENT + i)], rays[u64(OFF_SURFACE + i)] = ZERO, f32(1e9)
    for number, (up, across) in enumerate(CANDIDATES):
        start, part = starts[number], number * CHUNK
        for i in range(count):
            x, y = rays[u64(X + i)] - f32(across), rays[u64(Y + i)] - f32(up)
            log_range, claim, error = candidate(plane_at(table, u64(start + i)), x, y, rays[u64(ELEVATION + i)])
            rays[u64(RANGES + part + i)], rays[u64(WEIGHTS + part + i)] = log_range, claim
            rays[u64(ERRORS + part + i)] = error
            rays[u64(MEAN + i)] += log_range * f32(1 / len(CANDIDATES))
    for number in range(len(CANDIDATES)):
        start, part = starts[number], number * CHUNK
        for i in range(count):
            behind = rays[u64(RANGES + part + i)] - rays[u64(MEAN + i)]
            weight = weight_of(rays[u64(WEIGHTS + part + i)], table[CREASE, u64(start + i)], behind)
            rays[u64(WEIGHTS + part + i)] = weight
            rays[u64(TOTAL + i)] += weight
            rays[u64(LOG_RANGE + i)] += weight * behind
            rays[u64(ERROR + i)] += weight * rays[u64(ERRORS + part + i)]
    for i in range(count):
        rays[u64(LOG_RANGE + i)] = rays[u64(MEAN + i)] + rays[u64(LOG_RANGE + i)] / rays[u64(TOTAL + i)]
    for part in range(0, len(CANDIDATES) * CHUNK, CHUNK):
        for i in range(count):
            offset, least = rays[u64(RANGES + part + i)] - rays[u64(LOG_RANGE + i)], rays[u64(OFF_SURFACE + i)]
            rays[u64(DISAGREEMENT + i)] += rays[u64(WEIGHTS + part + i)] * abs(offset)
            rays[u64(OFF_SURFACE + i)] = offset if abs(offset) < abs(least) else least
    for i in range(count):
        share = ONE / rays[u64(TOTAL + i)]
        rays[u64(ERROR + i)] = expected_error(rays[u64(ERROR + i)] * share, rays[u64(DISAGREEMENT + i)] * share)
