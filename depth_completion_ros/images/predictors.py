"""One for each kind of network: from measurements, through a backend, to what the network makes of them."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square
from depth_completion_ros.images.cells import Cells
from depth_completion_ros.images.measurements import NO_COLOUR, Measurements
from depth_completion_ros.images.point_graph import NEIGHBOURS, PointGraph
from depth_completion_ros.images.working_view import WorkingView
from depth_completion_ros.runtime.description import Architecture, Den
from depth_completion_ros.runtime.predictor import Predictor
from depth_completion_ros.runtime.probes import probe_scene

# The network is asked on a grid, finer than the points but bounded in size, and the rest is interpolated.
QUERIES_A_SPACING, MOST_QUERIES = 5, 16_000
# Only a user who names this network can give it more, and then an even share of them is used.
MOST_POINTS = 5_000
# A jump of this share of the depth within three pixels makes a contour as likely as not.
EVEN_JUMP = 0.15


class ImagePrediction(NamedTuple):
    """Images of the working view. The last two may have half its size."""

    depth_m: Array
    contour_probability: Array
    relative_error: Array

    @property
    def cell_px(self) -> int:
        """The side of one of the last two's pixels, in the first's."""
        return int(self.depth_m.shape[0] // self.relative_error.shape[0])


def image_inputs(measured_m: Array, rgb: Array | None) -> dict[str, Array]:
    inputs = {"depth": measured_m[None, None]}
    if rgb is not None:
        inputs["rgb"] = np.multiply(cv2.split(rgb), np.float32(1 / 255))[None]
    return inputs


class ImagePredictor(Predictor):
    @staticmethod
    def probe(architecture: Architecture, down: int, across: int) -> dict[str, Array]:
        depth, rgb = probe_scene(down, across, architecture.size_multiple)
        return image_inputs(depth, rgb if architecture.sensor == "depth camera" else None)

    def predict(self, given: Measurements, view: WorkingView) -> ImagePrediction:
        small, colour = view.shrink_depth(given.depth_m), None
        if self.architecture.sensor == "depth camera":
            rgb = given.rgb
            colour = np.full((*small.shape, 3), NO_COLOUR, np.uint8) if rgb is None else view.shrink(rgb)
        return ImagePrediction(*self.infer(small, colour))

    def infer(self, measured_m: Array, rgb: Array | None) -> list[Array]:
        """The network's outputs for images of a size that it takes."""
        return [output[0, 0] for output in self.run(image_inputs(measured_m, rgb))]


def padded(image: Array, multiple: int) -> Array:
    """With its last row and column, so that a hole at the border stays one."""
    below, right = (-side % multiple for side in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE) if below or right else image


class HolePrediction(NamedTuple):
    """For each cell."""

    object_probability: Array
    """That an object is there which the camera has not measured."""
    false_probability: Array
    """That its measurements are false matches."""


class HolePredictor(ImagePredictor):
    def classify(self, cells: Cells, rgb: Array | None) -> HolePrediction:
        (height, width), multiple = cells.empty.shape, self.architecture.size_multiple
        # A network without the second output finds no false matches.
        found = np.zeros((2, height, width), np.float32)
        if cells.empty.any():
            if rgb is None:
                colour = np.full((height, width, 3), NO_COLOUR, np.uint8)
            else:
                colour = cv2.resize(padded(rgb, cells.size_px), (width, height), interpolation=cv2.INTER_AREA)
            (halved,) = self.run(
                image_inputs(padded(cells.nearest_m * ~cells.empty, multiple), padded(colour, multiple))
            )
            for image, half in zip(found, halved[0], strict=False):
                image[:] = cv2.resize(half, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[:height, :width]
        return HolePrediction(*found)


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


def log_spread(log_depth: Array, size: int) -> Array:
    return cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, square(size))


class PaperPredictor(ImagePredictor):
    """The papers' networks predict neither uncertainty nor contours, so a formula gives both."""

    def infer(self, measured_m: Array, rgb: Array | None) -> list[Array]:
        from scipy.ndimage import distance_transform_edt  # here, so that the default models start without it

        (predicted_m,) = super().infer(measured_m, rgb)
        distance_px, (rows, columns) = distance_transform_edt(measured_m == 0, return_indices=True)
        nearest_m = measured_m[rows, columns]
        # A regression can give any number at all where it has no data.
        depth_m = np.clip(np.nan_to_num(predicted_m), nearest_m.min() / 2, nearest_m.max() * 2)
        unknowable = np.zeros(depth_m.shape, bool)
        if isinstance(self.architecture, Den):
            unit_m = measured_m[measured_m > 0].mean() if self.architecture.relative else 1.0
            nearest, farthest = (end * unit_m for end in self.architecture.range_m)
            unknowable = (nearest_m < nearest) | (nearest_m > farthest)
            depth_m = np.where(unknowable, nearest_m, depth_m)
        log_depth = np.log(depth_m)
        jump = log_spread(log_depth, 3)
        error = 0.005 + 0.002 * distance_px + 0.15 * log_spread(log_depth, 7)
        error[unknowable & (measured_m == 0)] = np.inf
        return [depth_m, jump / (jump + EVEN_JUMP), np.minimum(error, 100).astype(np.float32)]
