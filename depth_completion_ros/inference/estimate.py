"""An image network's result on its way through the rules."""

import cv2
import numpy as np

from depth_completion_ros.arrays import NAN, Array
from depth_completion_ros.inference.completion import UNKNOWN
from depth_completion_ros.inference.measurements import Measurements
from depth_completion_ros.inference.predictors.image import ImagePrediction
from depth_completion_ros.inference.rules.surfaces import before_a_jump, between_surfaces
from depth_completion_ros.inference.working_view import WorkingView
from depth_completion_ros.settings import CompletionSettings

# A ramp steeper than this from one half-size pixel to the next is a blend of two surfaces.
STEEPEST_SURFACE = 0.1
CONTOUR_JUMP = 0.3


class Estimate:
    """Its images are those of the view's window. The rules put the measurements back into `dense_m`."""

    def __init__(
        self, given: Measurements, view: WorkingView, prediction: ImagePrediction, settings: CompletionSettings
    ) -> None:
        self.given, self.view, self._prediction, self._settings = given, view, prediction, settings
        step = prediction.depth_m.shape[0] // prediction.relative_error.shape[0]
        self._coarse_m = prediction.depth_m[::step, ::step].copy()
        mixed = between_surfaces(prediction.depth_m, step, STEEPEST_SURFACE)
        confident = (prediction.relative_error <= settings.max_uncertainty) & ~mixed
        self.confident = view.enlarge(confident.view(np.uint8), smooth=False).view(bool)
        self.dense_m = np.ascontiguousarray(view.enlarge_depth(prediction.depth_m))
        self.widest_hole_px = settings.max_hole_fraction * max(given.depth_m.shape)

    def gate(self, kept: Array, supported: Array) -> Array:
        """The whole image to drive by: the `kept` measurements, and what is both confident and `supported`."""
        self._supported, raw_m = supported, self.given.raw_m
        depth = np.full_like(raw_m, NAN)
        np.copyto(depth[self.view.window], self.dense_m, where=(self.confident & supported) | kept)
        np.copyto(depth, raw_m, where=np.isinf(raw_m))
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
        scaled = self._prediction.contour_probability * np.float32(128 / self._settings.contour_threshold)
        likelihood = np.minimum(scaled, 255).astype(np.uint8)
        # Where the network is unsure just where an edge runs, no pixel may reach the threshold.
        likelihood[before_a_jump(self._coarse_m, CONTOUR_JUMP)] = 255
        on_contour = (view.enlarge(likelihood, smooth=True) > 127) & self._supported
        rows, columns = np.divmod(np.flatnonzero(on_contour), view.shape[1])
        nearer = cv2.erode(self.dense_m, np.ones((4 * view.factor + 1,) * 2, np.uint8))[rows, columns]
        known = depth[view.window][rows, columns]
        image[view.window][rows, columns] = np.where(np.isnan(known), nearer, np.where(np.isinf(known), NAN, known))
        return image
