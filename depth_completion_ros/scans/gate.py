"""What may be published of a scan. This is the one place that decides it."""

import math
from typing import Any

import cv2
import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arithmetic import ONE, ZERO, formula
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.settings import CompletionSettings

# A ray's label. It has no returns round it, and may be sky; or it has, and may be certain enough.
UNSUPPORTED, SKY, UNCERTAIN, PUBLISHED = range(4)
# What is known of each cell without the network:
# - from and to which height in it a ray has returns round it, and its label elsewhere;
# - the range of an obstacle that both its rings met, or 0;
# - the range beyond which nothing is published;
# - the ranges between which a ray would lie on a raised surface, far from both rings.
EVIDENCE_SIZE = 7
SUPPORTED_FROM, SUPPORTED_TO, ELSEWHERE, OBSTACLE_M, FARTHEST_M, OVERHANG_FROM_M, OVERHANG_TO_M = range(EVIDENCE_SIZE)

# Beside an empty cell, or beyond the outermost ring, a surface goes on for only this share of a row.
OVERRUN = 0.1
# A blend this far from every plane lies between two surfaces.
BETWEEN_SURFACES = f32(0.05)
# Real scenes hide more between two rings than simulated ones do: on real sweeps, the error is this much higher.
SURPRISE_BETWEEN_RINGS = 1.5
# A scan's errors are rare and gross, so a ray is withheld from this share of `max_uncertainty` on. A ray on an
# obstacle that both rings saw is spared that: it is less often wrong, and then too near rather than too far.
GATE_SHARE = f32(2 / 3)
# A shelf or a table may end anywhere between two rings, where a floor goes on. So a ray that lies this far above the
# floor, and this far from both rings' returns, must be more certain.
OVERHANG_SHARE, ABOVE_THE_FLOOR_M, CLEAR_OF_RINGS_M = f32(0.2), f32(0.1), f32(0.15)
# Two rings whose ranges differ by less than this share have met one upright surface.
UPRIGHT_WITHIN, OBSTACLE_REACH = f32(0.05), 3
# A ring that lands this far below the floor has passed an edge. That holds along the ring while it stays below.
CLEAR_FALL_M, FALL_A_METRE, LEAST_FALL_M = f32(0.06), f32(0.02), f32(0.015)
# A floor's slope is taken over at least this length, and is no steeper than this.
FLOOR_RUN_M, STEEPEST_RAMP = f32(0.1), f32(0.5)
# No surface that is seen at a flatter angle returns, so such a return is a mix of the two beside it.
FLATTEST_VIEW, LARGEST_SMOOTH_STEP = math.radians(3), 0.1
# Between two returns that are this close, in cells, nothing that lies this much farther is filled in.
NARROW_GAP_WITHOUT_RINGS, BEHIND_A_GAP = 5, f32(1.25)


@formula
def classify(range_m: Any, uncertainty: Any, is_between: Any, y: Any, evidence: Any, limit: Any) -> Any:
    """The label on a ray at the height `y` in its cell, as a float."""
    supported_from, supported_to, elsewhere, obstacle_m, farthest_m, overhang_from_m, overhang_to_m = evidence
    share = OVERHANG_SHARE if (range_m > overhang_from_m) & (range_m < overhang_to_m) else GATE_SHARE
    is_certain = uncertainty <= (limit if range_m < obstacle_m else share * limit)
    label = f32(PUBLISHED) if is_certain & (range_m <= farthest_m) & (not is_between) else f32(UNCERTAIN)
    return label if (y >= supported_from) & (y <= supported_to) else elsewhere


def surprise(layout: Layout) -> float:
    """What the network's expected error is multiplied by."""
    return 1.0 if layout.grid.ring_steps is None else SURPRISE_BETWEEN_RINGS


@compiled
def mark_support(is_void: Array, sky_from: Array, evidence: Array) -> None:
    height, width = is_void.shape
    for row in range(height):
        own, above = is_void[row], is_void[min(row + 1, height - 1)]
        for column in range(width):
            evidence[SUPPORTED_FROM, row, u64(column + 1)] = f32(1 - OVERRUN) if own[column] else ZERO
        for column in range(width):
            evidence[SUPPORTED_TO, row, u64(column + 1)] = f32(OVERRUN) if above[column] | (row == height - 1) else ONE
        for column in range(width):
            evidence[ELSEWHERE, row, u64(column + 1)] = f32(SKY) if row >= sky_from[column] else f32(UNSUPPORTED)


@compiled
def mark_obstacles(range_m: Array, nearest_m: Array, obstacle_m: Array) -> None:
    height, width = range_m.shape
    for row in range(height):
        own, above = range_m[row], range_m[min(row + 1, height - 1)]
        for column in range(width):
            is_upright, reach_m = (
                abs(own[column] - above[column]) < UPRIGHT_WITHIN * own[column],
                nearest_m[row, column],
            )
            obstacle_m[row, u64(column + 1)] = reach_m * (ONE + UPRIGHT_WITHIN + UPRIGHT_WITHIN) if is_upright else ZERO


@compiled
def stop_at_mixed_returns(range_m: Array, step: f32, farthest_m: Array) -> None:
    """A beam that grazes an edge returns a range between both surfaces. It stays one point."""
    height, width = range_m.shape
    for row in range(height):
        ranges = range_m[row]
        for gap in (row, max(row - 1, 0)):
            limits = farthest_m[gap]
            for column in range(1, width - 1):
                left, own, right = ranges[u64(column - 1)], ranges[u64(column)], ranges[u64(column + 1)]
                is_mixed = (own > min(left, right) * step) & (own * step < max(left, right))
                limits[u64(column)] = ZERO if is_mixed else limits[u64(column)]


@compiled
def find_reach_and_height(range_m: Array, elevation: Array, ground: Array) -> None:
    """Each return's level distance from the scanner and its height over it, to within a thousandth up to 50 degrees."""
    for row in range(len(range_m)):
        for column in range(range_m.shape[1]):
            angle, own_m = elevation[row, column], range_m[row, column]
            square = angle * angle
            ground[0, row, column] = own_m * (ONE + square * (f32(-1 / 2) + square * f32(1 / 24)))
            ground[1, row, column] = own_m * angle * (ONE + square * (f32(-1 / 6) + square * f32(1 / 120)))


@compiled
def mark_overhang(range_m: Array, up: Array, evidence: Array) -> None:
    height, width = range_m.shape
    floor = up[0].copy()
    for row in range(height):
        own, above, heights = range_m[row], range_m[min(row + 1, height - 1)], up[row]
        for column in range(width):
            floor[column] = min(floor[column], heights[column])
        for column in range(width):
            is_raised = heights[column] > min(floor[column] + ABOVE_THE_FLOOR_M, ZERO)
            evidence[OVERHANG_FROM_M, row, u64(column + 1)] = min(own[column], above[column]) + CLEAR_OF_RINGS_M
            evidence[OVERHANG_TO_M, row, u64(column + 1)] = (
                max(own[column], above[column]) - CLEAR_OF_RINGS_M if is_raised else ZERO
            )


@compiled
def stop_at_negative_obstacles(range_m: Array, out: Array, up: Array, farthest_m: Array) -> None:
    """Where the next ring lands below the floor, as in a pit or past a kerb, the floor may end anywhere before it."""
    height, width = range_m.shape
    slope, last_slope = np.zeros(width, f32), np.zeros(width, f32)
    below_m, clear_m = np.empty(width, f32), np.empty(width, f32)
    for row in range(height - 1):
        for column in range(width):
            run, climb = out[row + 1, column] - out[row, column], up[row + 1, column] - up[row, column]
            newer, older = slope[column], last_slope[column]
            # The lesser of the last two slopes, so that the top of a kerb is no negative obstacle.
            fall_m = run * min(newer, older) - climb if (run > 0) & (up[row + 1, column] < 0) else ZERO
            is_floor = (run > FLOOR_RUN_M) & (abs(climb) < STEEPEST_RAMP * run) & (fall_m < CLEAR_FALL_M)
            slope[column], last_slope[column] = climb / run if is_floor else newer, newer if is_floor else older
            below_m[column], clear_m[column] = fall_m, CLEAR_FALL_M + FALL_A_METRE * abs(run)
        end = 0
        for column in range(width):
            if below_m[column] > clear_m[column] and column >= end:
                end = column
                while end > 0 and below_m[end - 1] > LEAST_FALL_M:
                    end -= 1
                while end < width and below_m[end] > LEAST_FALL_M:
                    farthest_m[row, end], end = min(farthest_m[row, end], range_m[row, end] * f32(1.02)), end + 1


def farthest_published(layout: Layout, ground: Array, widest_gap: float) -> Array:
    range_m, grid = layout.cells[0], layout.grid
    farthest_m = np.full(grid.shape, np.inf, f32)
    if grid.ring_steps is None:
        # As through a fence, or where a second scanner's returns lie behind a person and between the first one's.
        nearer = cv2.morphologyEx(range_m, cv2.MORPH_OPEN, np.ones((NARROW_GAP_WITHOUT_RINGS,) * 2, np.uint8))
        farthest_m = cv2.dilate(nearer, np.ones((2, 1), np.uint8), anchor=(0, 0)) * BEHIND_A_GAP
    stop_at_mixed_returns(range_m, f32(1 + min(grid.column_width / FLATTEST_VIEW, LARGEST_SMOOTH_STEP)), farthest_m)
    stop_at_negative_obstacles(range_m, ground[0], ground[1], farthest_m)
    farthest_m[layout.rows[2, :, 0] > widest_gap] = 0
    return farthest_m


def gather_evidence(layout: Layout, remembered_m: Array | float, settings: CompletionSettings, evidence: Array) -> None:
    """`evidence` is [7, H + 1, W + 2], with a border above and on both sides. Memory sets `remembered_m`."""
    mark_support(layout.is_void, layout.sky_from, evidence)
    around = np.ones((2, 2 * OBSTACLE_REACH + 1), np.uint8)
    mark_obstacles(
        layout.cells[0], cv2.erode(layout.cells[0], around, anchor=(OBSTACLE_REACH, 0)), evidence[OBSTACLE_M]
    )
    ground = np.empty((2, *layout.grid.shape), f32)
    find_reach_and_height(layout.cells[0], layout.cells[3], ground)
    mark_overhang(layout.cells[0], ground[1], evidence)
    farthest_m = farthest_published(layout, ground, settings.max_hole_fraction * math.tau)
    np.minimum(farthest_m, remembered_m, out=evidence[FARTHEST_M, :-1, 1:-1])
