"""From an image of a few points, through the point network, to images like the anchored network's."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.point_graph import NEIGHBOURS, PointGraph

INPUT_NAMES = ("points", "neighbours", "queries", "candidates")
# The network is asked on a grid, finer than the points but bounded in size, and the rest is interpolated.
QUERIES_A_SPACING, MOST_QUERIES = 5, 16_000
# Only a user who names this network can give it more, and then an even share of them is used.
MOST_POINTS = 5_000

RunGraph = Callable[[dict[str, Array]], list[Array]]


def complete_points(depth_m: Array, run_graph: RunGraph) -> list[Array]:
    """Metres at full size; contour probability and expected relative error at half size."""
    height, width = depth_m.shape
    measured = np.flatnonzero(depth_m > 0)
    if len(measured) > MOST_POINTS:
        measured = np.sort(np.random.default_rng(0).choice(measured, MOST_POINTS, replace=False))
    rows, columns = np.divmod(measured, width)
    graph = PointGraph(np.column_stack([columns, rows]), depth_m[rows, columns])

    step = max(1, graph.spacing_px / QUERIES_A_SPACING, math.sqrt(height * width / MOST_QUERIES))
    across, down = math.ceil(width / step), math.ceil(height / step)
    # The centres of the grid's cells, as `cv2.resize` takes them.
    centres = ((np.arange(count) + 0.5) * side / count - 0.5 for count, side in ((across, width), (down, height)))
    pixels = np.stack(np.meshgrid(*centres), -1).reshape(-1, 2)
    inputs = dict(zip(INPUT_NAMES, (graph.points, graph.neighbours, *graph.queries(pixels)), strict=True))
    relative_depth, *others = (output.reshape(down, across) for output in run_graph(inputs))
    # Interpolating inverse depth keeps planes flat.
    dense_m = np.float32(graph.median_m) / cv2.resize(1 / relative_depth, (width, height))
    if len(measured) <= NEIGHBOURS:  # too few to trust a slope beyond them
        dense_m = dense_m.clip(depth_m[rows, columns].min(), depth_m[rows, columns].max())
    return [dense_m, *(cv2.resize(image, (max(1, width // 2), max(1, height // 2))) for image in others)]
