"""A scan's returns, laid out on their grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.checks import checked_vectors
from depth_completion_ros.geometry.gaps import among_scatter
from depth_completion_ros.geometry.spherical import sampled, spherical
from depth_completion_ros.scans.cells import fill_cells, row_geometry
from depth_completion_ros.scans.grid import Grid, fit_grid
from depth_completion_ros.scans.rings import find_rings

# A nearer point is no return of any LiDAR, and would overflow the arithmetic.
NEAREST_RETURN_M = 1e-4
# A cell's ray came back if its return is within this many steps of its centre.
OWN_RETURN = 0.8
# Empty rays in a line are a surface that returns nothing, once chance would seldom lose that many.
CHANCE_OF_A_RUN, LONGEST_RUN = 0.003, 15
# Two rings whose ranges differ by less than this share have met one upright surface.
UPRIGHT, OBSTACLE_REACH = 0.05, 3
# Beside an empty cell, or beyond the outermost ring, a surface goes on for only this share of a row.
RIM = 0.1


@dataclass(frozen=True)
class Layout:
    """`cells` and `rows` are the network's inputs."""

    grid: Grid
    cells: Array
    rows: Array

    @cached_property
    def has_return(self) -> Array:
        """The cells whose own ray came back."""
        across, up = np.abs(self.cells[1:3])
        if self.grid.ring_steps is None:
            return np.asarray(np.maximum(across, up) <= 0.5)
        # Rings that motion or the beams' offsets have bent are given room in proportion.
        near = sampled(up.ravel())[(sampled(across.ravel()) < 0.5) & (sampled(up.ravel()) < 0.5)]
        bend = float(near.mean()) if len(near) else 0.0
        reach = np.maximum(OWN_RETURN, self.grid.ring_steps / 2 + 0.1).astype(np.float32)[:, None]
        return np.asarray((across < reach) & (up < OWN_RETURN + bend))

    @cached_property
    def is_silent(self) -> Array:
        """The cells where rays were fired and came back empty, or where none were fired."""
        if self.grid.ring_steps is None:
            return ~among_scatter(self.has_return.view(np.uint8))
        returned = self.has_return
        between_two = returned[:, :-2] & returned[:, 2:]
        lost_by_chance = np.count_nonzero(between_two & ~returned[:, 1:-1]) / (np.count_nonzero(between_two) + 100)
        run = 3  # odd, as OpenCV's opening needs it
        while lost_by_chance**run > CHANCE_OF_A_RUN and run < LONGEST_RUN:
            run += 2
        border = cv2.BORDER_WRAP if self.grid.wraps else cv2.BORDER_REPLICATE
        empty = cv2.copyMakeBorder((~returned).view(np.uint8), 0, 0, run, run, border)
        along, across = (
            cv2.morphologyEx(empty, cv2.MORPH_OPEN, np.ones(shape, np.uint8), borderValue=0)
            for shape in ((1, run), (run, 1))
        )
        return np.asarray((along | across)[:, run:-run] > 0)

    @property
    def may_be_supported(self) -> Array:
        """The cells whose rays are not all between two silent ones."""
        cells = ~self.is_silent
        cells[:-1] |= ~self.is_silent[1:]
        return np.asarray(cells)

    @cached_property
    def sky_from(self) -> Array:
        """For each column, the row above which no ring returns; beyond the grid for none."""
        height = self.grid.shape[0]
        highest = (~self.is_silent * np.arange(height, dtype=np.int16)[:, None]).max(0)
        # It takes an empty ring to show the sky. Without rings, the edge of the pattern looks the same.
        return np.where((highest < self.grid.top_ring) & (highest <= max(height - 3, 0)), highest, np.int16(height))

    def evidence(self, row: Array, column: Array) -> Array:
        """The gate's input for these cells."""
        evidence = np.empty((3, len(row)), np.float32)
        gather_evidence(self.cells[0], self.is_silent, row, column, evidence)
        return evidence


@compiled
def gather_evidence(range_m: Array, is_silent: Array, rows: Array, columns: Array, evidence: Array) -> None:
    """From and to which height in each cell a ray has returns round it, and the range of an obstacle there.

    Where a cell agrees with the one above, a ray within that range meets the nearest thing. Elsewhere it is 0.
    """
    height, width = range_m.shape
    for cell in range(len(rows)):
        row, column, above = rows[cell], columns[cell], min(rows[cell] + 1, height - 1)
        evidence[0, cell] = 1 - RIM if is_silent[row, column] else 0
        evidence[1, cell] = RIM if above == row or is_silent[above, column] else 1
        own_m, nearest_m = range_m[row, column], np.float32(0)
        if abs(own_m - range_m[above, column]) < np.float32(UPRIGHT) * own_m:
            nearest_m = own_m
            for step in range(-OBSTACLE_REACH, OBSTACLE_REACH + 1):
                beside = np.uint32(clamped(column + step, 0, width - 1))
                nearest_m = min(nearest_m, min(range_m[row, beside], range_m[above, beside]))
        evidence[2, cell] = nearest_m * np.float32(1 + 2 * UPRIGHT)


def checked_returns(points: Any, ring: Any, nearest_m: float, farthest_m: float) -> tuple[Array, Array | None]:
    """Those in range as [3, N], with their rings. NaN, infinite and zero points are rays that hit nothing."""
    points = checked_vectors(points, "The points")
    if ring is not None:
        ring = np.asarray(ring)
        if ring.shape != points.shape[1:] or ring.dtype.kind not in "iuf":
            raise BadInputError(
                f"The rings must be one number for each of the {points.shape[1]} points, and are "
                f"{ring.dtype} {list(ring.shape)}. Leave them out to have them found."
            )
    with np.errstate(all="ignore"):
        squared = np.einsum("in,in->n", points, points)
    real = (squared > max(nearest_m, NEAREST_RETURN_M) ** 2) & (squared <= farthest_m**2)
    if not real.all():
        points, ring = points[:, real], None if ring is None else ring[real]
    return points, ring if ring is not None and np.all(np.abs(ring) < 2**31) else None


def lay_out(points: Array, ring: Array | None) -> Layout:
    """`points` are [3, N], and at least one."""
    returns = spherical(points)
    grid = fit_grid(returns, find_rings(returns, ring))
    x, y = grid.place(returns.azimuth, returns.elevation)
    rows = row_geometry(grid.elevations, grid.column_width)
    return Layout(grid, fill_cells(x, y, returns.elevation, returns.range_m, rows, grid.columns, grid.wraps), rows)
