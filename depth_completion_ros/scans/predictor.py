"""The scan network, run on several sectors of a scan at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.threads import in_parallel
from depth_completion_ros.runtime.description import Architecture
from depth_completion_ros.runtime.predictor import Predictor
from depth_completion_ros.runtime.probes import probe_scene
from depth_completion_ros.scans.cells import fill_cells, row_geometry

if TYPE_CHECKING:
    from depth_completion_ros.scans.layout import Layout

# The network sees this many columns to either side, so a sector's result is that of the whole circle.
CONTEXT_COLUMNS = 32
# A GPU plans for each size of input, so it is asked for a multiple of this many cells.
GPU_CELL_MULTIPLE = 16_384
# A ray's verdict: it has no returns round it, or it has, or it is also certain enough. The gate leaves it to the
# panorama to tell the sky, where no ring returns from there up to the highest.
UNSUPPORTED, SKY, UNCERTAIN, PUBLISHED = range(4)


class Request(NamedTuple):
    """`row` and `column` name C cells of the sector, and `x` and `y` broadcast to [S, C] rays within them."""

    sector: range
    row: Array
    column: Array
    x: Array
    y: Array


class Rays(NamedTuple):
    """float32 each. `surface_m` is `range_m`, but on the closest surface where that hedges between two."""

    range_m: Array
    surface_m: Array
    uncertainty: Array
    verdict: Array


class ScanPredictor(Predictor):
    @staticmethod
    def probe(architecture: Architecture, down: int, across: int) -> dict[str, Array]:
        depth, _ = probe_scene(down, across, architecture.size_multiple)
        rows, columns = np.nonzero(depth)
        elevations = (np.arange(len(depth)) - len(depth) / 2) * 0.005
        geometry = row_geometry(elevations, 0.005)
        offsets = np.linspace(0, 0.4, down, dtype=np.float32)[:, None]
        return {
            "cells": fill_cells(columns, rows, elevations[rows], depth[rows, columns], geometry, depth.shape[1]),
            "rows": geometry,
            "cell": np.arange(depth.size, dtype=np.int64),
            "x": offsets,
            "y": 2 * offsets,
            "evidence": np.array([[0], [0.5], [2.2]], np.float32).repeat(depth.size, 1),
            "limits": np.array([1.5, 0.05, 0.1, 0.05], np.float32),
        }

    def predict(self, layout: "Layout", requests: Sequence[Request], limits: Array) -> list[Rays]:
        """Each result is [S, C]. `limits` are the gate's."""

        def answer(request: Request) -> Rays:
            outputs = self.backend.run(self._inputs(layout, request) | {"limits": limits})
            parts = (outputs[name][:, : len(request.row)] for name in self.architecture.output_names)
            return Rays(*map(np.ascontiguousarray, parts))

        with self.timed():
            return in_parallel(answer, requests, self.backend.parallel_runs)

    def _inputs(self, layout: "Layout", request: Request) -> dict[str, Array]:
        grid, (sector, row, column, x, y) = layout.grid, request
        if self.backend.is_gpu:
            padded = np.arange(len(row) + -len(row) % GPU_CELL_MULTIPLE)
            x, y = (part.take(padded, 1, mode="clip") if part.shape[1] > 1 else part for part in (x, y))
            row, column = row.take(padded, mode="clip"), column.take(padded, mode="clip")
        first, end = sector.start - CONTEXT_COLUMNS, sector.stop + CONTEXT_COLUMNS
        if not grid.wraps:
            first, end = max(first, 0), min(end, grid.columns)
        return {
            "cells": layout.cells.take(np.arange(first, end), axis=2, mode="wrap"),
            "rows": layout.rows,
            "cell": (row * (end - first) + (column - first)).astype(np.int64, copy=False),
            "x": x,
            "y": y,
            "evidence": layout.evidence(row, column),
        }
