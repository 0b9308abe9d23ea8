"""Lens distortion, between ideal and distorted coordinates on the plane z = 1."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array


@dataclass(frozen=True)
class Lens:
    """`coefficients` are in OpenCV's order, as CameraInfo's D: up to 14, with a thin prism and a tilted sensor."""

    model: str = "plumb_bob"
    coefficients: tuple[float, ...] = (0.0,) * 5

    @property
    def is_ideal(self) -> bool:
        return self.model != "equidistant" and not any(self.coefficients)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """NaN beyond the radius at which the polynomial folds back into the image."""
        if self.is_ideal:
            return x, y
        radius = np.hypot(x, y)
        radius[radius > self._radial_table[0][-1]] = np.nan
        gain, (shift_x, shift_y) = self._radial_gain(radius), self._tangential(x, y)
        return self._tilted(x * gain + shift_x, y * gain + shift_y, self._tilt)

    def undistort(self, seen_x: Array, seen_y: Array) -> tuple[Array, Array]:
        """NaN where no ray lands."""
        if self.is_ideal:
            return seen_x, seen_y
        ideal, distorted = self._radial_table
        seen_x, seen_y = self._tilted(seen_x, seen_y, np.linalg.inv(self._tilt))
        x, y = np.zeros_like(seen_x), np.zeros_like(seen_y)
        for _ in range(6):  # the tangential part is small, so this settles quickly
            shift_x, shift_y = self._tangential(x, y)
            x, y = seen_x - shift_x, seen_y - shift_y
            radius = np.maximum(np.hypot(x, y), 1e-12)
            gain = np.interp(radius, distorted, ideal, right=np.nan) / radius
            x, y = x * gain, y * gain
        return x, y

    @cached_property
    def _padded(self) -> tuple[float, ...]:
        return (*self.coefficients, *(0.0,) * 14)[:14]

    @cached_property
    def _tilt(self) -> Array:
        """OpenCV's homography onto a tilted sensor."""
        turn = Rotation.from_euler("xy", np.negative(self._padded[12:])).as_matrix()
        return np.asarray([[turn[2, 2], 0, -turn[0, 2]], [0, turn[2, 2], -turn[1, 2]], [0, 0, 1]] @ turn)

    def _tilted(self, x: Array, y: Array, homography: Array) -> tuple[Array, Array]:
        if not any(self._padded[12:]):
            return x, y
        x, y, scale = (a * x + b * y + c for a, b, c in homography.tolist())
        return x / scale, y / scale

    def _radial_gain(self, radius: Array) -> Array:
        if self.model == "equidistant":
            radius = np.maximum(radius, 1e-9)
            angle = np.arctan(radius)
            return np.asarray(angle * np.polyval([*self._padded[3::-1], 1], angle**2) / radius)
        k1, k2, _, _, k3, k4, k5, k6 = self._padded[:8]
        return np.asarray(np.polyval([k3, k2, k1, 1], radius**2) / np.polyval([k6, k5, k4, 1], radius**2))

    def _tangential(self, x: Array, y: Array) -> tuple[Array, Array]:
        p1, p2 = (0.0, 0.0) if self.model == "equidistant" else self._padded[2:4]
        squared = x * x + y * y
        across, down = 2 * p1 * x * y + p2 * (squared + 2 * x * x), p1 * (squared + 2 * y * y) + 2 * p2 * x * y
        s1, s2, s3, s4 = prism = self._padded[8:12]
        if any(prism):
            return across + squared * (s1 + s2 * squared), down + squared * (s3 + s4 * squared)
        return across, down

    @cached_property
    def _radial_table(self) -> tuple[Array, Array]:
        """Ideal radii and their distorted ones, for as long as the latter grow."""
        ideal = np.tan(np.linspace(0, math.radians(89), 4000))
        with np.errstate(all="ignore"):
            distorted = ideal * self._radial_gain(ideal)
            growing = np.append(np.diff(distorted) > 0, False)
        end = int(np.argmin(growing)) + 1
        return ideal[:end], distorted[:end]
