"""A completion's images, from what a sensor's rules found. All but `depth` are worked out only when they are read."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.completion import UNKNOWN, Completion
from depth_completion_ros.base.masks import square
from depth_completion_ros.images.estimate import Estimate
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.rules.surfaces import before_a_jump, off_a_plane
from depth_completion_ros.settings import CompletionSettings

CONTOUR_JUMP = 0.3
# A depth camera measures in steps that grow with the depth, so the least bend does too, between these depths.
BEND_REACH, LEAST_BEND_A_METRE, BEND_GROWS_M = 4, 0.006, (0.5, 6)


class Findings(NamedTuple):
    """Images of the view's window."""

    dense_m: Array
    """The estimate, with the measurements put back."""
    inliers: Array
    """The measurements that are published whatever else is said."""
    supported: Array
    """The pixels that the measurements say something of. Contours are drawn only there."""
    trusted: Array
    """The pixels in which the estimate may be believed."""
    least_error: Array | None = None
    """What is expected whatever the estimate says, because an object may be hidden there. It may be a smaller image."""
    likely: Callable[[], Array] | None = None
    """Gives the pixels in which the estimate is probably right. The window is then the whole image."""


def layers_of(given: Measurements, estimate: Estimate, findings: Findings, settings: CompletionSettings) -> Completion:
    """The one place that withholds. `depth` has the inliers, and the fills that are supported and trusted."""
    dense_m, raw_m = findings.dense_m, given.raw_m
    in_range = (dense_m >= settings.min_range_m) & (dense_m <= settings.max_range_m)
    published, depth = findings.inliers | (findings.supported & findings.trusted), np.full_like(raw_m, NAN)
    cv2.copyTo(dense_m, (published & in_range).view(np.uint8), depth[estimate.view.window])
    cv2.copyTo(raw_m, np.isinf(raw_m).view(np.uint8), depth)
    return Completion(depth, ImageDetails(depth.shape, estimate, findings, in_range, settings.contour_threshold))


def nothing_measured(given: Measurements) -> Completion:
    return Completion(np.where(np.isinf(given.raw_m), given.raw_m, NAN), None)


class ImageDetails(NamedTuple):
    shape: tuple[int, ...]
    estimate: Estimate
    findings: Findings
    in_range: Array
    contour_threshold: float

    def likely(self, depth: Array) -> Array:
        if self.findings.likely is None:
            return depth
        added = self.findings.likely() & self.in_range & np.isnan(depth)
        return cv2.copyTo(self.findings.dense_m, added.view(np.uint8), depth.copy())

    def dense(self) -> Array:
        (rows, columns), (height, width) = self.estimate.view.window, self.shape
        borders = rows.start, height - rows.stop, columns.start, width - columns.stop
        return cv2.copyMakeBorder(self.findings.dense_m, *borders, cv2.BORDER_REPLICATE)

    def uncertainty(self) -> Array:
        view, image = self.estimate.view, np.full(self.shape, UNKNOWN, np.float32)
        image[view.window] = view.enlarge(self.estimate.prediction.relative_error, smooth=True)
        if (least := self.findings.least_error) is not None:
            np.maximum(image, cv2.resize(least, self.shape[::-1], interpolation=cv2.INTER_NEAREST), out=image)
        return image

    def contour(self, depth: Array) -> Array:
        view, prediction, image = self.estimate.view, self.estimate.prediction, np.full_like(depth, NAN)
        cells_m = prediction.depth_m[:: prediction.cell_px, :: prediction.cell_px].copy()
        # Scaled so that the threshold falls in the middle of a byte, which is quick to enlarge.
        scaled = prediction.contour_probability * np.float32(128 / self.contour_threshold)
        likelihood = np.minimum(scaled, 255).astype(np.uint8)
        if view.knows_camera_faults:  # it leans on colour, but a print on a flat surface is no contour
            likelihood *= off_a_plane(cells_m, BEND_REACH, LEAST_BEND_A_METRE * cells_m.clip(*BEND_GROWS_M))
        # Where the network is unsure just where an edge runs, no pixel may reach the threshold.
        likelihood[before_a_jump(cells_m, CONTOUR_JUMP)] = 255
        on_contour = (view.enlarge(likelihood, smooth=True) > 127) & self.findings.supported & self.in_range
        rows, columns = np.divmod(np.flatnonzero(on_contour), view.shape[1])
        step, known = round(view.factor), depth[view.window][rows, columns]
        nearer = cv2.erode(self.findings.dense_m[::step, ::step], square(5))[rows // step, columns // step]
        image[view.window][rows, columns] = np.where(np.isnan(known), nearer, np.where(np.isinf(known), NAN, known))
        return image
