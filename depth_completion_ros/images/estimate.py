"""An image network's answer at the image's own size."""

from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.predictors import ImagePrediction
from depth_completion_ros.images.rules.surfaces import between_surfaces
from depth_completion_ros.images.working_view import WorkingView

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


def estimate_of(view: WorkingView, prediction: ImagePrediction, depth_m: Array) -> Estimate:
    """`depth_m` is the prediction's, or what rules have made of it."""
    mixed = between_surfaces(prediction.depth_m, prediction.cell_px, STEEPEST_SURFACE)
    return Estimate(view, prediction, np.ascontiguousarray(view.enlarge_depth(depth_m)), ~mixed)
