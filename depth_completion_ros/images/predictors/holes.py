"""The hole network, on a depth camera's image in cells."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.cells import Cells
from depth_completion_ros.images.measurements import NO_COLOUR
from depth_completion_ros.images.predictors.image import ImagePredictor


def padded(image: Array, multiple: int) -> Array:
    """With its last row and column, so that a hole at the border stays one."""
    below, right = (-side % multiple for side in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE) if below or right else image


class HolePredictor(ImagePredictor):
    def obstacle_probability(self, cells: Cells, rgb: Array | None) -> Array:
        """For each cell, that a thing is there which the camera has not measured."""
        if not cells.empty.any():
            return np.zeros_like(cells.nearest_m)
        (height, width), multiple = cells.empty.shape, self.architecture.size_multiple
        if rgb is None:
            picture = np.full((height, width, 3), NO_COLOUR, np.uint8)
        else:
            picture = cv2.resize(padded(rgb, cells.size_px), (width, height), interpolation=cv2.INTER_AREA)
        (probability,) = self.infer(padded(cells.nearest_m * ~cells.empty, multiple), padded(picture, multiple))
        return cv2.resize(probability, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[:height, :width]
