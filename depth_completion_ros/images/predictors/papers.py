"""The papers' networks, which predict neither uncertainty nor contours, and are given both."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.predictors.image import ImagePredictor
from depth_completion_ros.runtime.description import Den

# A jump of this share of the depth within three pixels makes a contour as likely as not.
EVEN_JUMP = 0.15


def log_spread(log_depth: Array, size: int) -> Array:
    return cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, np.ones((size, size), np.uint8))


class PaperPredictor(ImagePredictor):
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
