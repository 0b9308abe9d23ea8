"""A scan's returns, laid out on their grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.limits import MAX_POINTS
from depth_completion_ros.scans.cells import fill_cells, row_geometry
from depth_completion_ros.scans.gaps import among_scatter
from depth_completion_ros.scans.grid import Grid, fit_grid
from depth_completion_ros.scans.rings import find_rings
from depth_completion_ros.scans.spherical import sampled, spherical

# Points outside these ranges are no return of any LiDAR, and would overflow the arithmetic.
PLAUSIBLE_M = (1e-4, 1e6)
# A cell's ray came back if its return is within this many steps of its centre.
OWN_RETURN = 0.8
# Empty rays in a line are a surface that returns nothing, once chance would seldom lose that many.
CHANCE_OF_A_RUN, LONGEST_RUN = 0.003, 15
# Two rings whose ranges differ by less than this share have met one upright surface.
UPRIGHT = 0.05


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
        near = sampled(up[(across < 0.5) & (up < 0.5)])
        bend = float(near.mean()) if len(near) else 0.0
        reach = np.maximum(OWN_RETURN, self.grid.ring_steps / 2 + 0.1)[:, None]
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

    @cached_property
    def is_sky(self) -> Array:
        """The cells above which no ring returns."""
        if self.grid.ring_steps is None:  # the edge of the pattern looks the same
            return np.zeros(self.grid.shape, bool)
        above = np.logical_and.accumulate(self.is_silent[:0:-1], axis=0)[::-1]
        sky = np.vstack([above, above[-1:]])
        # One empty row on top only pads the grid.
        return np.asarray(sky & sky[max(len(sky) - 3, 0)])

    @cached_property
    def obstacle_m(self) -> Array:
        """Where a cell agrees with the one above, the range within which a ray meets the nearest thing; else 0."""
        range_m = self.cells[0]
        above_m = np.vstack([range_m[1:], range_m[-1:]])
        nearest_m = cv2.erode(np.minimum(range_m, above_m), np.ones((1, 7), np.uint8))
        return np.asarray(nearest_m * np.float32(1 + 2 * UPRIGHT) * (cv2.absdiff(range_m, above_m) < UPRIGHT * range_m))


def checked_vectors(vectors: Any, what: str) -> Array:
    """float32 [3, N], of a user's [N, 3]."""
    vectors = np.asarray(vectors)
    if vectors.ndim != 2 or vectors.shape[1] != 3 or vectors.dtype.kind not in "fi":
        raise BadInputError(
            f"{what} must be numbers of shape [N, 3], and are {vectors.dtype} {list(vectors.shape)}. "
            "Pass x, y and z alone, as in array[:, :3]."
        )
    if len(vectors) > MAX_POINTS:
        raise BadInputError(f"{what} number {len(vectors):,}, over the limit of {MAX_POINTS:,}. Crop or thin them.")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(vectors.T, np.float32)


def checked_returns(points: Any, ring: Any) -> tuple[Array, Array | None]:
    """The real returns as [3, N], with their rings. NaN, infinite and zero points are rays that hit nothing."""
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
    real = (squared > PLAUSIBLE_M[0] ** 2) & (squared < PLAUSIBLE_M[1] ** 2)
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
