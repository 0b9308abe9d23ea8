"""An image network's answer at the image's own size, and what a sensor's rules make of it."""

from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.predictors.image import ImagePrediction
from depth_completion_ros.images.rules.surfaces import between_surfaces
from depth_completion_ros.images.working_view import WorkingView

# A ramp steeper than this from one half-size pixel to the next is a blend of two surfaces.
STEEPEST_SURFACE = 0.1


class Estimate(NamedTuple):
    """`depth_m` and `confident` are images of the view's window. No rule writes to them."""

    view: WorkingView
    prediction: ImagePrediction
    depth_m: Array
    confident: Array

    def error_at(self, pixels: Array) -> Array:
        """The expected error at flat indices of an upright window."""
        cell_px = self.view.factor * self.prediction.cell_px
        rows, columns = ((place / cell_px).astype(np.intp) for place in np.divmod(pixels, self.view.shape[1]))
        return np.asarray(self.prediction.relative_error[rows, columns])


class Findings(NamedTuple):
    """What a sensor's rules give, as images of the view's window."""

    dense_m: Array
    """The estimate, with the measurements put back."""
    sound: Array
    """The measurements that are published whatever else is said."""
    supported: Array
    """The pixels that the measurements say something of. Contours are drawn only there."""
    trusted: Array
    """The pixels in which the estimate may be believed."""
    least_error: Array | None = None
    """What is expected whatever the estimate says, because a thing may be hidden there. It may be a smaller image."""


def estimate_from(prediction: ImagePrediction, view: WorkingView, max_uncertainty: float) -> Estimate:
    mixed = between_surfaces(prediction.depth_m, prediction.cell_px, STEEPEST_SURFACE)
    confident = view.enlarge_mask((prediction.relative_error <= max_uncertainty) & ~mixed)
    return Estimate(view, prediction, np.ascontiguousarray(view.enlarge_depth(prediction.depth_m)), confident)
