"""From an image of a few points, through the point network, to images like the anchored network's."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.point_graph import NEIGHBOURS, PointGraph
from depth_completion_ros.images.predictors.image import ImagePredictor
from depth_completion_ros.runtime.description import Architecture
from depth_completion_ros.runtime.probes import probe_scene

# The network is asked on a grid, finer than the points but bounded in size, and the rest is interpolated.
QUERIES_A_SPACING, MOST_QUERIES = 5, 16_000
# Only a user who names this network can give it more, and then an even share of them is used.
MOST_POINTS = 5_000


class PointPredictor(ImagePredictor):
    @staticmethod
    def probe(architecture: Architecture, down: int, across: int) -> dict[str, Array]:
        depth, _ = probe_scene(down, across, architecture.size_multiple)
        rows, columns = np.nonzero(depth)
        return PointGraph(np.column_stack([columns, rows]), depth[rows, columns]).inputs(np.argwhere(depth.T == 0)[::3])

    def infer(self, measured_m: Array, rgb: Array | None) -> list[Array]:
        height, width = measured_m.shape
        measured = np.flatnonzero(measured_m > 0)
        if len(measured) > MOST_POINTS:
            measured = np.sort(np.random.default_rng(0).choice(measured, MOST_POINTS, replace=False))
        rows, columns = np.divmod(measured, width)
        graph = PointGraph(np.column_stack([columns, rows]), measured_m[rows, columns])

        step = max(1, graph.spacing_px / QUERIES_A_SPACING, math.sqrt(height * width / MOST_QUERIES))
        across, down = math.ceil(width / step), math.ceil(height / step)
        # The centres of the grid's cells, as `cv2.resize` takes them.
        centres = ((np.arange(count) + 0.5) * side / count - 0.5 for count, side in ((across, width), (down, height)))
        pixels = np.stack(np.meshgrid(*centres), -1).reshape(-1, 2)
        relative_depth, *others = (output.reshape(down, across) for output in self.run(graph.inputs(pixels)))
        # Interpolating inverse depth keeps planes flat.
        dense_m = np.float32(graph.median_m) / cv2.resize(1 / relative_depth, (width, height))
        if len(measured) <= NEIGHBOURS:  # too few to trust a slope beyond them
            dense_m = dense_m.clip(measured_m[rows, columns].min(), measured_m[rows, columns].max())
        return [dense_m, *(cv2.resize(image, (max(1, width // 2), max(1, height // 2))) for image in others)]
