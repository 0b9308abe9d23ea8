"""Networks that take an image of measurements."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.measurements import NO_COLOUR, Measurements
from depth_completion_ros.images.working_view import WorkingView
from depth_completion_ros.runtime.description import Architecture
from depth_completion_ros.runtime.predictor import Predictor
from depth_completion_ros.runtime.probes import probe_scene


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
