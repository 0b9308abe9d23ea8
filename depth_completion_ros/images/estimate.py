"""An image network's answer at the image's own size."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.threads import side_by_side, thread_count
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.predictors.image import ImagePrediction, ImagePredictor
from depth_completion_ros.images.rules.surfaces import between_surfaces
from depth_completion_ros.images.working_view import WorkingView, choose_view
from depth_completion_ros.settings import CompletionSettings

Inspected = TypeVar("Inspected")

# A ramp steeper than this from one half-size pixel to the next is a blend of two surfaces.
STEEPEST_SURFACE = 0.1


class Estimate(NamedTuple):
    """`depth_m` is an image of the view's window. No rule writes to it."""

    view: WorkingView
    prediction: ImagePrediction
    depth_m: Array
    on_a_surface: Array
    """False where the estimate is a blend of two surfaces. It has the expected error's size."""

    def within(self, relative_error: float) -> Array:
        """The window's pixels that lie on a surface, and in which no larger error is expected."""
        return self.view.enlarge_mask((self.prediction.relative_error <= relative_error) & self.on_a_surface)

    def cells_at(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Where these pixels of an upright window lie in the expected error's image."""
        cell_px = self.view.factor * self.prediction.cell_px
        return (rows / cell_px).astype(np.intp), (columns / cell_px).astype(np.intp)


def predict_beside(
    given: Measurements,
    predictor: ImagePredictor,
    inspect: Callable[[WorkingView], Inspected],
    settings: CompletionSettings,
) -> tuple[Estimate, Inspected]:
    """What needs no prediction runs beside the network."""
    view = choose_view(given.depth_m, given.mask, predictor.architecture)

    def estimate() -> Estimate:
        prediction = predictor.predict(given, view)
        mixed = between_surfaces(prediction.depth_m, prediction.cell_px, STEEPEST_SURFACE)
        return Estimate(view, prediction, np.ascontiguousarray(view.enlarge_depth(prediction.depth_m)), ~mixed)

    return side_by_side(estimate, lambda: inspect(view), thread_count(settings.threads))
