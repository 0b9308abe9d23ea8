"""The range along any ray of a completed scan, and the rules for what may be published of it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.predictors.scan import ScanPredictor
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.settings import CompletionSettings

# Sectors start and end on multiples of this, so that their sizes repeat, and stay small enough for the caches.
BLOCK_COLUMNS, MOST_SECTOR_CELLS = 32, 40_000
MOST_RAYS = 200_000
# Beside an empty cell, or beyond the outermost ring, a surface goes on for only this share of a row.
RIM = 0.1
# A blend this far from every plane lies between two surfaces.
BETWEEN_SURFACES = 0.05
# Real scenes hide more between two rings than simulated ones do: on real sweeps, the error is this much higher.
SURPRISE_BETWEEN_RINGS = 1.5
# A scan's errors are rare and gross, so a ray is withheld from this share of `max_uncertainty` on. A ray on an
# obstacle that both rings saw is spared that: it is less often wrong, and then too near rather than too far.
GATE_SHARE = 2 / 3


class Rays(NamedTuple):
    """`supported` rays have returns round them. Those that are `published` are certain enough too.

    `surface_m` is `range_m`, but on the closest surface where that hedges between two.
    """

    range_m: Array
    surface_m: Array
    uncertainty: Array
    supported: Array
    published: Array


class RayCaster:
    def __init__(self, layout: Layout, predictor: ScanPredictor, settings: CompletionSettings) -> None:
        self.layout, self.grid, self._predictor, self._settings = layout, layout.grid, predictor, settings
        self._answered = np.pad(~layout.is_silent, ((0, 1), (0, 0)))

    def sectors(self, blocks: Array) -> Iterator[range]:
        """Runs of columns that cover these blocks, which are in rising order."""
        longest = max(MOST_SECTOR_CELLS // (BLOCK_COLUMNS * len(self.grid.elevations)), 4)
        for run in np.split(blocks, np.flatnonzero(np.diff(blocks) > 1) + 1) if len(blocks) else ():
            for part in np.array_split(run, -(-len(run) // longest)):
                yield range(part[0] * BLOCK_COLUMNS, min((part[-1] + 1) * BLOCK_COLUMNS, self.grid.columns))

    def in_cells(self, sector: range, row: Array, column: Array, x: Array, y: Array) -> Rays:
        """As `ScanPredictor.predict` takes them. Each result is [S, C]."""
        prediction = self._predictor.predict(self.layout, sector, row, column, x, y)
        cell = row * self.grid.columns + column
        below, above = self._answered.take(cell), self._answered.take(cell + self.grid.columns)
        supported = (below | (y >= 1 - RIM)) & (above | (y <= RIM))
        uncertainty = prediction.relative_error * np.float32(
            1 if self.grid.ring_steps is None else SURPRISE_BETWEEN_RINGS
        )
        between = np.abs(prediction.off_surface) > BETWEEN_SURFACES
        limit, on_obstacle = self._settings.max_uncertainty, prediction.range_m < self.layout.obstacle_m.take(cell)
        certain = ((uncertainty <= GATE_SHARE * limit) | (on_obstacle & (uncertainty <= limit))) & ~between
        surface_m = prediction.range_m * np.exp(prediction.off_surface * between)
        return Rays(prediction.range_m, surface_m, uncertainty, supported, supported & certain)

    def along(self, azimuth: Array, elevation: Array) -> Rays:
        """Rays beyond the grid get the range at its edge, and no support."""
        grid, (height, width) = self.grid, self.grid.shape
        x, y = grid.place(azimuth, elevation)
        column, row = np.rint(x).clip(0, width - 1), np.floor(y).clip(0, height - 1)
        inside = (np.abs(x - column) < 0.51) & (y >= -RIM) & (y <= height - 1 + RIM)
        x, y = (x - column).clip(-0.5, 0.5), (y.clip(0, height - 1) - row)
        row, column = row.astype(np.intp), column.astype(np.intp)
        result = Rays(*np.zeros((3, len(x)), np.float32), *np.zeros((2, len(x)), bool))
        for sector in self.sectors(np.flatnonzero(np.bincount(column // BLOCK_COLUMNS))):
            asked = np.flatnonzero((column >= sector.start) & (column < sector.stop))
            for some in np.array_split(asked, -(-len(asked) // MOST_RAYS)):
                found = self.in_cells(sector, row[some], column[some], x[None, some], y[None, some])
                for whole, part in zip(result, found, strict=True):
                    whole[some] = part[0]
        return result._replace(supported=result.supported & inside, published=result.published & inside)
