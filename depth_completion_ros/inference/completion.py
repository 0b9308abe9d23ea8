"""One completed image."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.working_view import WorkingView

NAN = np.float32(np.nan)
# The uncertainty where the network was not run, for want of any data nearby.
UNKNOWN = 1.0


@dataclass(frozen=True)
class Estimate:
    """The network's results inside the working view's window, with the measurements put back."""

    view: WorkingView
    depth_m: Array
    supported: Array
    is_contour: Array
    relative_error: Array


class Completion:
    """float32 images of the input's size. All but `depth` are worked out when they are first read."""

    def __init__(self, depth: Array, estimate: Estimate | None) -> None:
        self.depth = depth
        """Metres, NaN where the data do not support a value. -Inf and +Inf pass through."""
        self._estimate = estimate

    @cached_property
    def dense(self) -> Array:
        """Metres at every pixel, for benchmarks. All NaN only if nothing at all was measured."""
        if self._estimate is None:
            return np.full_like(self.depth, NAN)
        (rows, columns), (height, width) = self._estimate.view.window, self.depth.shape
        borders = rows.start, height - rows.stop, columns.start, width - columns.stop
        return cv2.copyMakeBorder(self._estimate.depth_m, *borders, cv2.BORDER_REPLICATE)

    @cached_property
    def contour(self) -> Array:
        """Metres on object contours, NaN elsewhere. Where `depth` has no value, it is the nearer surface's."""
        image, estimate = np.full_like(self.depth, NAN), self._estimate
        if estimate:
            view = estimate.view
            on_contour = view.enlarge(estimate.is_contour, smooth=True) > 127
            rows, columns = np.divmod(np.flatnonzero(on_contour & estimate.supported), view.shape[1])
            nearer = cv2.erode(estimate.depth_m, np.ones((4 * view.factor + 1,) * 2, np.uint8))[rows, columns]
            known = self.depth[view.window][rows, columns]
            image[view.window][rows, columns] = np.where(np.isnan(known), nearer, np.where(np.isinf(known), NAN, known))
        return image

    @cached_property
    def uncertainty(self) -> Array:
        """The expected relative error of `dense`."""
        image = np.full_like(self.depth, UNKNOWN)
        if self._estimate:
            image[self._estimate.view.window] = self._estimate.view.enlarge(self._estimate.relative_error, smooth=True)
        return image
