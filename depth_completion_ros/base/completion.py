"""One completed image."""

from functools import cached_property
from typing import Protocol

import numpy as np

from depth_completion_ros.base.arrays import NAN, Array

# The uncertainty where there are no data nearby.
UNKNOWN = 1.0


class Details(Protocol):
    """What a `Completion` works out its other images from."""

    def likely(self, depth: Array) -> Array: ...

    def dense(self) -> Array: ...

    def contour(self, depth: Array) -> Array: ...

    def uncertainty(self) -> Array: ...


class Completion:
    """float32 images of one size. All but `depth` are worked out when they are first read."""

    def __init__(self, depth: Array, details: Details | None) -> None:
        self.depth = depth
        """Metres, NaN where the data do not support a value. -Inf and +Inf pass through."""
        self._details = details

    @cached_property
    def likely(self) -> Array:
        """`depth`, and each unmeasured surface or object where it probably is. For a LiDAR it is `depth`."""
        return self._details.likely(self.depth) if self._details else self.depth

    @cached_property
    def dense(self) -> Array:
        """Metres at every pixel, for benchmarks and display. All NaN only if nothing at all was measured."""
        return self._details.dense() if self._details else np.full_like(self.depth, NAN)

    @cached_property
    def contour(self) -> Array:
        """Metres on object contours, NaN elsewhere. Where `depth` has no value, it is the nearer surface's."""
        return self._details.contour(self.depth) if self._details else np.full_like(self.depth, NAN)

    @cached_property
    def uncertainty(self) -> Array:
        """The expected relative error of `dense`."""
        return self._details.uncertainty() if self._details else np.full_like(self.depth, UNKNOWN)
