"""Exact ray casting on a few boxes and balls, in NumPy alone. Axes: x forward, y left, z up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array

Triple = tuple[float, float, float]


class Shape(NamedTuple):
    """A box, or the ellipsoid inside it if `round`."""

    centre: Triple
    size: Triple
    colour: Triple = (160, 160, 160)
    round: bool = False

    def distance(self, origins: Array, rays: Array) -> Array:
        """In multiples of each ray [3, N]; inf for a miss."""
        half = np.array(self.size)[:, None] / 2
        start, step = (origins - np.array(self.centre)[:, None]) / half, rays / half
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.round:
                a, b = (step * step).sum(0), (start * step).sum(0)
                near = far = (-b - np.sqrt(b * b - a * ((start * start).sum(0) - 1))) / a
            else:
                low, high = (-1 - start) / step, (1 - start) / step
                near, far = np.minimum(low, high).max(0), np.maximum(low, high).min(0)
        return np.where((near > 0) & (near <= far), near, np.inf)


def cast(shapes: Sequence[Shape], origins: Array, rays: Array) -> tuple[Array, Array]:
    """The distance to the first hit, and that shape's index."""
    nearest, hit = np.full(rays.shape[1], np.inf), np.zeros(rays.shape[1], int)
    for index, shape in enumerate(shapes):
        distance = shape.distance(origins, rays)
        hit[distance < nearest] = index
        nearest = np.minimum(nearest, distance)
    return nearest, hit
