"""The scan network, run on a scan sector by sector."""

import math
from collections.abc import Iterator

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.runtime.description import Architecture
from depth_completion_ros.runtime.predictor import Predictor
from depth_completion_ros.runtime.probes import probe_scene
from depth_completion_ros.scans.cells import fill_cells, row_geometry
from depth_completion_ros.scans.input_features import describe
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.planes import fit_planes

# The network sees this many columns to either side, so a sector's result is that of the whole circle.
CONTEXT_COLUMNS = 32
BLOCK_COLUMNS = 16
# A narrow sector would be mostly its context. On a CPU, a large one would outgrow the caches.
FEWEST_SECTOR_BLOCKS, LARGE_SECTOR_BLOCKS, MOST_SECTOR_CELLS = 4, 16, 24_000


def gpu_size(size: int) -> int:
    """A GPU plans for each size of input, so sizes are rounded up to two in each doubling."""
    step = max(2 ** (size.bit_length() - 2), BLOCK_COLUMNS)
    return size + -size % step


class ScanPredictor(Predictor):
    @staticmethod
    def probe(architecture: Architecture, down: int, across: int) -> dict[str, Array]:
        depth, _ = probe_scene(down, across, architecture.size_multiple)
        rows, columns = np.nonzero(depth)
        elevations = (np.arange(len(depth)) - len(depth) / 2) * 0.005
        geometry = row_geometry(elevations, 0.005)
        cells = fill_cells(columns, rows, elevations[rows], depth[rows, columns], geometry, depth.shape[1])
        return {"cues": describe(cells, geometry).inputs[None]}

    def fit(self, layout: Layout, sector: range, planes: Array) -> None:
        """The planes of these columns, into an array whose first column is a border."""
        first, end = sector.start - CONTEXT_COLUMNS, sector.stop + CONTEXT_COLUMNS
        if not layout.grid.wraps:
            first, end = max(first, 0), min(end, layout.grid.columns)
        is_inside = first >= 0 and end <= layout.grid.columns
        cells = (
            layout.cells[..., first:end].copy() if is_inside else layout.cells.take(range(first, end), 2, mode="wrap")
        )
        described, own = describe(cells, layout.rows), (sector.start - first, sector.stop - first)
        fit_planes(cells, described, self._features(described.inputs), own, sector.start + 1, planes)

    def _features(self, inputs: Array) -> Array:
        if self.backend.is_gpu:
            inputs = np.pad(inputs, [(0, 0), *((0, gpu_size(size) - size) for size in inputs.shape[1:])])
        return np.ascontiguousarray(self.backend.run({"cues": inputs[None]})["features"][0])

    def sectors(self, wanted: Array, height: int) -> Iterator[range]:
        """Runs that cover this mask of columns, and that share out evenly among the threads."""
        blocks, runs = np.unique(np.flatnonzero(wanted) // BLOCK_COLUMNS), self.backend.parallel_runs
        most = max(MOST_SECTOR_CELLS // (BLOCK_COLUMNS * height), LARGE_SECTOR_BLOCKS)
        rounds = math.ceil(len(blocks) / most / runs)
        longest = max(math.ceil(len(blocks) / rounds / runs), FEWEST_SECTOR_BLOCKS)
        for run in np.split(blocks, np.flatnonzero(np.diff(blocks) > 1) + 1):
            for part in np.array_split(run, math.ceil(len(run) / longest)):
                yield range(int(part[0]) * BLOCK_COLUMNS, min(int(part[-1] + 1) * BLOCK_COLUMNS, len(wanted)))
