"""A scan's returns, laid out on their grid."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.geometry.spherical import Spherical, sampled, spherical
from depth_completion_ros.scans.axis import scanner_from_cloud
from depth_completion_ros.scans.cells import fill_cells, row_geometry
from depth_completion_ros.scans.grid import COLUMN_MULTIPLE, Grid, fit_grid
from depth_completion_ros.scans.no_returns import voids_along_rings, voids_among_scatter
from depth_completion_ros.scans.rings import Rings, find_rings

# A cell's ray came back if its return is within this many steps of its centre.
OWN_RETURN = 0.8
# Rings whose returns stray by this share of the gap between them may be those of a tilted scanner.
BENT = 0.25


@dataclass(frozen=True)
class Layout:
    """As `scans.cells` makes them. They are in the scanner's axes, which a levelled cloud's differ from by `turn`."""

    grid: Grid
    cells: Array
    rows: Array
    turn: Array | None = None
    known_voids: Array | None = None
    """`is_void`, for cells that are not simply the sweep's own."""

    def turned(self, points: Array, back: bool = False) -> Array:
        """From the cloud's axes to the scanner's."""
        return points if self.turn is None else transformed(self.turn.T if back else self.turn, points)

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
    def is_void(self) -> Array:
        """The cells where rays were fired and came back empty, or where none were fired."""
        if self.known_voids is not None:
            return self.known_voids
        if self.grid.ring_steps is None:
            return voids_among_scatter(self.has_return)
        return voids_along_rings(self.has_return, self.grid.wraps)

    @property
    def may_be_supported(self) -> Array:
        """The cells whose rays are not all between two voids."""
        cells = ~self.is_void
        cells[:-1] |= ~self.is_void[1:]
        return np.asarray(cells)

    @cached_property
    def sky_from(self) -> Array:
        """For each column, the row above which no ring returns; beyond the grid for none."""
        height = self.grid.shape[0]
        highest = (~self.is_void * np.arange(height, dtype=np.int16)[:, None]).max(0)
        # It takes an empty ring to show the sky. Without rings, the edge of the pattern looks the same.
        return np.where((highest < self.grid.top_ring) & (highest <= max(height - 3, 0)), highest, np.int16(height))

    def at_half_the_columns(self) -> tuple["Layout", Array]:
        """Of a scan with rings, and the columns that are kept. A fill still lies between two real returns."""
        assert self.grid.ring_steps is not None
        count = COLUMN_MULTIPLE * math.ceil(self.grid.columns / 2 / COLUMN_MULTIPLE)
        centres = np.arange(count) * (step := self.grid.columns / count)
        cells = self.cells.take(kept := np.rint(centres).astype(np.intp), 2)
        cells[1] = (cells[1] + (kept - centres).astype(np.float32)) / np.float32(step)
        width, ring_steps = self.grid.column_width * step, np.maximum(self.grid.ring_steps / step, 1)
        grid = replace(self.grid, column_width=width, columns=count, ring_steps=ring_steps)
        return Layout(grid, cells, row_geometry(grid.elevations, width), self.turn, self.is_void.take(kept, 1)), kept


def upright_rings(points: Array, ring: Array | None) -> tuple[Spherical, Rings | None, Array | None]:
    """The returns in the axes in which their rings are the straightest, those rings, and the turn to there."""
    returns = spherical(points)
    rings = find_rings(returns, ring)
    if (rings is None or rings.bend > BENT) and (turn := scanner_from_cloud(returns, rings)) is not None:
        upright = spherical(transformed(turn, points))
        straighter = find_rings(upright, ring)
        if straighter and (rings is None or straighter.bend < rings.bend / 2):
            return upright, straighter, turn
    return returns, rings, None


def on_grid(grid: Grid, returns: Spherical, x: Array, y: Array, turn: Array | None = None) -> Layout:
    """`x` and `y` are the returns' places in the grid."""
    rows = row_geometry(grid.elevations, grid.column_width)
    cells = fill_cells(x, y, returns.elevation, returns.range_m, rows, grid.columns, grid.wraps)
    return Layout(grid, cells, rows, turn)


def lay_out(points: Array, ring: Array | None) -> Layout:
    """`points` are [3, N], and at least one."""
    returns, rings, turn = upright_rings(points, ring)
    grid = fit_grid(returns, rings)
    return on_grid(grid, returns, *grid.place(returns.azimuth, returns.elevation), turn)
