"""Exact ray casting on a few boxes and balls, in NumPy alone. Axes: x forward, y left, z up."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.simulation.solids import Triple


class Shape(NamedTuple):
    """A box, or the ellipsoid inside it if `round`."""

    centre: Triple
    size: Triple
    colour: Triple = (160, 160, 160)
    round: bool = False
    material: Literal["matt", "black", "glass"] = "matt"

    def candidates(self, origins: Array, directions: Array) -> Array:
        """The indices of the unit rays that pass near enough to hit, from any of the origins."""
        to_centre = np.array(self.centre) - origins[:, 0]
        radius_m = np.linalg.norm(self.size) / 2 + np.linalg.norm(np.ptp(origins, axis=1))
        if (tangent_squared := to_centre @ to_centre - radius_m**2) <= 0:
            return np.arange(directions.shape[1])
        along = np.einsum("i,in->n", to_centre.astype(np.float32), directions)
        return np.flatnonzero(along >= 0.9999 * float(tangent_squared) ** 0.5)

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
    directions = (rays / np.sqrt(np.einsum("in,in->n", rays, rays))).astype(np.float32, order="C")
    for index, shape in enumerate(shapes):
        near = shape.candidates(origins, directions)
        distance = shape.distance(origins if origins.shape[1] == 1 else origins.take(near, 1), rays.take(near, 1))
        before = nearest.take(near)
        nearest[near], hit[near[distance < before]] = np.minimum(before, distance), index
    return nearest, hit
