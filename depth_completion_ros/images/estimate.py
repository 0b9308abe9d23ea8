"""An image network's result on its way through the rules."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.completion import UNKNOWN
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.predictors.image import ImagePrediction
from depth_completion_ros.images.rules.surfaces import SQUARE_3, before_a_jump, between_surfaces, off_a_plane
from depth_completion_ros.images.spacing import occupied_cells
from depth_completion_ros.images.working_view import WorkingView
from depth_completion_ros.settings import CompletionSettings

# A ramp steeper than this from one half-size pixel to the next is a blend of two surfaces.
STEEPEST_SURFACE = 0.1
CONTOUR_JUMP = 0.3
BEND_REACH, LEAST_BEND = 4, 0.003


class Estimate:
    """Its images are those of the view's window. The rules put the measurements back into `dense_m`."""

    def __init__(
        self, given: Measurements, view: WorkingView, prediction: ImagePrediction, settings: CompletionSettings
    ) -> None:
        self.given, self.view, self._prediction, self.settings = given, view, prediction, settings
        step = prediction.depth_m.shape[0] // prediction.relative_error.shape[0]
        self._cell_px = view.factor * step
        self._coarse_m = prediction.depth_m[::step, ::step].copy()
        mixed = between_surfaces(prediction.depth_m, step, STEEPEST_SURFACE)
        confident = (prediction.relative_error <= settings.max_uncertainty) & ~mixed
        self.confident = np.ascontiguousarray(view.enlarge(confident.view(np.uint8), smooth=False)).view(bool)
        self.dense_m = np.ascontiguousarray(view.enlarge_depth(prediction.depth_m))
        self.footing = given.is_measured
        """The measurements between which a hole may be filled."""

    def error_at(self, pixels: Array, reach: int = 0) -> Array:
        """The greatest expected error within `reach` cells of these flat indices of an upright window."""
        error = self._prediction.relative_error
        if reach:
            error = cv2.dilate(error, np.ones((2 * reach + 1,) * 2, np.uint8))
        rows, columns = np.divmod(pixels, self.view.shape[1])
        return np.asarray(error[rows // self._cell_px, columns // self._cell_px])

    def near_error(self, least: float, steps: int) -> Array:
        """The pixels of holes that are within so many cells, through the hole, of an expected error over `least`."""
        error = self._prediction.relative_error
        holes = occupied_cells((~self.footing).view(np.uint8), self._cell_px, self._cell_px)
        open_cells = np.zeros_like(error, np.uint8)
        open_cells[: holes.shape[0], : holes.shape[1]] = holes
        cells = (error > least).view(np.uint8)
        for _ in range(steps):
            cells = cv2.dilate(cells & open_cells, SQUARE_3)
        return self.view.enlarge(cells, smooth=False).view(bool)

    def gate(self, kept: Array, supported: Array) -> Array:
        """The whole image to drive by: the `kept` measurements, and what is both confident and `supported`."""
        self._supported, raw_m = supported, self.given.raw_m
        depth = np.full_like(raw_m, NAN)
        cv2.copyTo(self.dense_m, ((self.confident & supported) | kept).view(np.uint8), depth[self.view.window])
        cv2.copyTo(raw_m, np.isinf(raw_m).view(np.uint8), depth)
        return depth

    def dense(self) -> Array:
        (rows, columns), (height, width) = self.view.window, self.given.depth_m.shape
        borders = rows.start, height - rows.stop, columns.start, width - columns.stop
        return cv2.copyMakeBorder(self.dense_m, *borders, cv2.BORDER_REPLICATE)

    def uncertainty(self) -> Array:
        image = np.full_like(self.given.depth_m, UNKNOWN)
        image[self.view.window] = self.view.enlarge(self._prediction.relative_error, smooth=True)
        return image

    def contour(self, depth: Array) -> Array:
        view, image = self.view, np.full_like(depth, NAN)
        # Scaled so that the threshold falls in the middle of a byte, which is quick to enlarge.
        scaled = self._prediction.contour_probability * np.float32(128 / self.settings.contour_threshold)
        likelihood = np.minimum(scaled, 255).astype(np.uint8)
        if view.judges_holes:  # it leans on colour, but a print on a flat surface is no contour
            likelihood *= off_a_plane(self._coarse_m, BEND_REACH, LEAST_BEND)
        # Where the network is unsure just where an edge runs, no pixel may reach the threshold.
        likelihood[before_a_jump(self._coarse_m, CONTOUR_JUMP)] = 255
        on_contour = (view.enlarge(likelihood, smooth=True) > 127) & self._supported
        rows, columns = np.divmod(np.flatnonzero(on_contour), view.shape[1])
        nearer = cv2.erode(self.dense_m, np.ones((4 * view.factor + 1,) * 2, np.uint8))[rows, columns]
        known = depth[view.window][rows, columns]
        image[view.window][rows, columns] = np.where(np.isnan(known), nearer, np.where(np.isinf(known), NAN, known))
        return image
