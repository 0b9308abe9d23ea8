"""Small built-in inputs for any network, on which two backends can be compared."""

from collections.abc import Iterator

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.description import Architecture
from depth_completion_ros.inference.point_graph import PointGraph
from depth_completion_ros.inference.predictors.image import image_inputs


def probe(height: int, width: int) -> tuple[Array, Array]:
    """A slope with a box in front of it, measured at a tenth of its pixels, and noise for colour."""
    rng = np.random.default_rng(0)
    depth = np.linspace(8, 3, height, dtype=np.float32)[:, None].repeat(width, 1)
    depth[height // 4 : height // 2, width // 4 : width // 2] = 2
    return depth * (rng.random(depth.shape) < 0.1), rng.integers(0, 256, (height, width, 3), np.uint8)


def probe_inputs(architecture: Architecture, down: int, across: int) -> dict[str, Array]:
    """The probe's size is so many times the least that the network takes."""
    side = max(architecture.size_multiple, 16)
    depth, rgb = probe(down * side, across * side)
    if architecture.takes == "image":
        return image_inputs(depth, rgb if architecture.sensor == "depth camera" else None)
    rows, columns = np.nonzero(depth)
    if architecture.takes == "points":
        graph = PointGraph(np.column_stack([columns, rows]), depth[rows, columns])
        return graph.inputs(np.argwhere(depth.T == 0)[::3])
    from depth_completion_ros.scans.cells import fill_cells, row_geometry  # only scans need Numba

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


def extreme_inputs(architecture: Architecture) -> Iterator[dict[str, Array]]:
    """The smallest, the highest and the widest inputs that usual sensors give."""
    highest, widest = ((32, 12), (5, 160)) if architecture.takes == "scan" else ((64, 4), (4, 64))
    return (probe_inputs(architecture, *size) for size in ((1, 1), highest, widest))


def relative_difference(found: Array, expected: Array, quantile: float) -> float:
    """Not the greatest, because a choice between two tied surfaces or bins may flip on the last digit."""
    difference = np.nan_to_num(np.abs(found - expected) / (np.abs(expected) + 0.1), nan=np.inf)
    return float(np.quantile(difference, quantile, method="higher"))
