"""The scan network, run on one sector of a scan at a time."""

from typing import NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.predictors.base import Predictor
from depth_completion_ros.scans.layout import Layout

# The network sees this many columns to either side, so a sector's result is that of the whole circle.
CONTEXT_COLUMNS = 32


class RayPrediction(NamedTuple):
    """`off_surface` is the closest plane's log range, less the blend's."""

    range_m: Array
    relative_error: Array
    off_surface: Array


class ScanPredictor(Predictor):
    def predict(self, layout: Layout, sector: range, row: Array, column: Array, x: Array, y: Array) -> RayPrediction:
        """`row` and `column` name C cells of the sector, and `x` and `y` broadcast to [S, C] rays within them."""
        grid = layout.grid
        first, end = sector.start - CONTEXT_COLUMNS, sector.stop + CONTEXT_COLUMNS
        if not grid.wraps:
            first, end = max(first, 0), min(end, grid.columns)
        inputs = {
            "cells": layout.cells.take(np.arange(first, end), axis=2, mode="wrap"),
            "rows": layout.rows,
            "cell": (row * (end - first) + (column - first)).astype(np.int64, copy=False),
            "x": x,
            "y": y,
        }
        return RayPrediction(*self.run(inputs))
