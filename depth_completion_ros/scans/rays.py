"""The range along any ray of a completed scan, and the thresholds for what may be published of it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.scans.layout import RIM, Layout
from depth_completion_ros.scans.predictor import Rays, Request, ScanPredictor
from depth_completion_ros.settings import CompletionSettings

# Sectors start and end on multiples of this, so that their sizes repeat.
BLOCK_COLUMNS = 16
# A narrow sector would be mostly its context. On a CPU, a large one would outgrow the caches.
FEWEST_SECTOR_BLOCKS, LARGE_SECTOR_BLOCKS, MOST_SECTOR_CELLS = 4, 16, 20_000
MOST_RAYS = 100_000
# A blend this far from every plane lies between two surfaces.
BETWEEN_SURFACES = 0.05
# Real scenes hide more between two rings than simulated ones do: on real sweeps, the error is this much higher.
SURPRISE_BETWEEN_RINGS = 1.5
# A scan's errors are rare and gross, so a ray is withheld from this share of `max_uncertainty` on. A ray on an
# obstacle that both rings saw is spared that: it is less often wrong, and then too near rather than too far.
GATE_SHARE = 2 / 3


class RayCaster:
    def __init__(self, layout: Layout, predictor: ScanPredictor, settings: CompletionSettings) -> None:
        self.layout, self.grid, self._predictor = layout, layout.grid, predictor
        surprise, limit = 1 if self.grid.ring_steps is None else SURPRISE_BETWEEN_RINGS, settings.max_uncertainty
        self._limits = np.array([surprise, GATE_SHARE * limit, limit, BETWEEN_SURFACES], np.float32)

    def sectors(self, columns: Array) -> Iterator[range]:
        """Runs that cover these columns, and that share out evenly among the threads."""
        blocks, backend = np.flatnonzero(np.bincount(columns // BLOCK_COLUMNS)), self._predictor.backend
        if not len(blocks):
            return
        most = max(MOST_SECTOR_CELLS // (BLOCK_COLUMNS * self.grid.shape[0]), LARGE_SECTOR_BLOCKS)
        if backend.is_gpu:  # each run costs more there than the gaps between them do
            blocks, most = np.arange(blocks[0], blocks[-1] + 1), self.grid.columns
        rounds = math.ceil(len(blocks) / most / backend.parallel_runs)
        longest = max(math.ceil(len(blocks) / rounds / backend.parallel_runs), FEWEST_SECTOR_BLOCKS)
        for run in np.split(blocks, np.flatnonzero(np.diff(blocks) > 1) + 1):
            for part in np.array_split(run, math.ceil(len(run) / longest)):
                yield range(part[0] * BLOCK_COLUMNS, min((part[-1] + 1) * BLOCK_COLUMNS, self.grid.columns))

    def cast(self, requests: Sequence[Request]) -> list[Rays]:
        return self._predictor.predict(self.layout, requests, self._limits)

    def along(self, azimuth: Array, elevation: Array) -> Rays:
        """Rays beyond the grid get the range at its edge, and no support."""
        grid, (height, width) = self.grid, self.grid.shape
        x, y = grid.place(azimuth, elevation)
        column, row = np.rint(x).clip(0, width - 1), np.floor(y).clip(0, height - 1)
        inside = (np.abs(x - column) < 0.51) & (y >= -RIM) & (y <= height - 1 + RIM)
        x, y = (x - column).clip(-0.5, 0.5), (y.clip(0, height - 1) - row)
        row, column = row.astype(np.intp), column.astype(np.intp)
        batches = []
        for sector in self.sectors(column):
            asked = np.flatnonzero((column >= sector.start) & (column < sector.stop))
            batches += [(sector, some) for some in np.array_split(asked, math.ceil(len(asked) / MOST_RAYS))]
        requests = [Request(sector, row[some], column[some], x[None, some], y[None, some]) for sector, some in batches]
        result = Rays(*np.empty((len(Rays._fields), len(x)), np.float32))
        for (_, some), found in zip(batches, self.cast(requests), strict=True):
            for whole, part in zip(result, found, strict=True):
                whole[some] = part[0]
        return result._replace(verdict=result.verdict * inside)
