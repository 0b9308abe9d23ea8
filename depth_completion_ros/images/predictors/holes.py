"""The hole network, on a depth camera's image in cells."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.cells import Cells
from depth_completion_ros.images.measurements import NO_COLOUR
from depth_completion_ros.images.predictors.image import ImagePredictor, image_inputs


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
