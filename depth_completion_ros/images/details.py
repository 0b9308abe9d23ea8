"""The images of a completion that are worked out only when they are read."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.completion import UNKNOWN
from depth_completion_ros.images.estimate import Estimate, Findings
from depth_completion_ros.images.rules.surfaces import before_a_jump, off_a_plane

CONTOUR_JUMP = 0.3
# A depth camera measures in steps that grow with the depth, so the least bend does too, between these depths.
BEND_REACH, LEAST_BEND_A_METRE, BEND_GROWS_M = 4, 0.006, (0.5, 6)


class ImageDetails(NamedTuple):
    """`drawn` marks the window's pixels that may be a contour."""

    shape: tuple[int, ...]
    estimate: Estimate
    findings: Findings
    drawn: Array
    contour_threshold: float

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
        on_contour = (view.enlarge(likelihood, smooth=True) > 127) & self.drawn
        rows, columns = np.divmod(np.flatnonzero(on_contour), view.shape[1])
        around = np.ones((4 * round(view.factor) + 1,) * 2, np.uint8)
        nearer, known = cv2.erode(self.findings.dense_m, around)[rows, columns], depth[view.window][rows, columns]
        image[view.window][rows, columns] = np.where(np.isnan(known), nearer, np.where(np.isinf(known), NAN, known))
        return image
