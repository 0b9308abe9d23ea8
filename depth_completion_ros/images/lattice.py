"""Coarse depth that a driver has registered to a larger colour image, where it lies as a lattice of dots."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array, is_measured, sample_of
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.measurements import MOST_UPSAMPLING, Measurements, checked_image
from depth_completion_ros.images.upsampling import upsampled

# A denser image has cracks between its measurements, which are holes like any other.
DENSEST = 0.4
DOTS_SAMPLED, FEWEST_DOTS = 200, 64
SAME_SURFACE = 0.03
# In a lattice, most dots have four neighbours at about one distance. Scattered points and lines have not.
MOST_UNEVEN_DOTS = 1.55


class Lattice(NamedTuple):
    """A grid with a dot in the middle of each cell. It covers the image, and `margins` above, below, left and right."""

    shape: tuple[int, int]
    padded_shape: tuple[int, int]
    margins: tuple[int, int, int, int]

    def depth(self, depth_m: Array) -> Array:
        return self._gathered(depth_m)[0]

    def measurements(self, given: Measurements) -> Measurements:
        """The coarse image, with each dot's own colour."""
        depth_m, cells, dots = self._gathered(given.raw_m)
        if given.rgb is None:
            return checked_image(depth_m, None)
        rgb = cv2.resize(self._padded(given.rgb), self.shape[::-1])
        rgb.reshape(-1, 3)[cells] = given.rgb.reshape(-1, 3)[dots]
        return checked_image(depth_m, rgb)

    def camera(self, camera: Camera) -> Camera:
        top, _, left, _ = self.margins
        padded = Camera(*self.padded_shape[::-1], camera.fx, camera.fy, camera.cx + left, camera.cy + top, camera.lens)
        return padded.covering(self.shape)

    def upsampled(self, coarse: Completion, samples: Measurements, given: Measurements, threads: int) -> Completion:
        rgb = None if given.rgb is None else self._padded(given.rgb)
        top, _, left, _ = self.margins
        window = slice(top, top + given.raw_m.shape[0]), slice(left, left + given.raw_m.shape[1])
        details = Cropped(upsampled(coarse, samples.rgb, rgb, self.padded_shape, threads), window)
        depth_m = details.whole.depth[window].copy()
        # A dot that the result bears out stays as it was measured. Beside a hole, only its own cell has a value.
        dots = np.flatnonzero(given.is_measured)
        rows, columns = (place.astype(np.intp) for place in self._places(dots, depth_m.shape[1]))
        found_m = np.where(np.isnan(depth_m.take(dots)), coarse.depth[rows, columns], depth_m.take(dots))
        dots = dots[np.abs(found_m / given.depth_m.take(dots) - 1) < SAME_SURFACE]
        depth_m.ravel()[dots] = given.depth_m.take(dots)
        return Completion(depth_m, details)

    def _padded(self, image: Array) -> Array:
        return cv2.copyMakeBorder(image, *self.margins, cv2.BORDER_REPLICATE)

    def _places(self, dots: Array, width: int) -> list[Array]:
        """The rows and the columns of the grid at which these flat indices lie, with their fractions."""
        axes = zip(np.divmod(dots, width), self.margins[::2], self.shape, self.padded_shape, strict=True)
        return [((place + margin + 0.5) * (cells / pixels)).astype(np.float32) for place, margin, cells, pixels in axes]

    def _gathered(self, depth_m: Array) -> tuple[Array, Array, Array]:
        """The coarse image, in which a cell's nearest dot wins; and those dots' flat indices there and here."""
        dots = np.flatnonzero(is_measured(depth_m) | np.isinf(depth_m))
        dots = dots[np.argsort(-depth_m.take(dots))]
        y, x = self._places(dots, depth_m.shape[1])
        cells = y.astype(np.intp) * self.shape[1] + x.astype(np.intp)
        coarse_m, (down, across) = np.zeros(self.shape, np.float32), np.indices(self.shape, np.float32)
        coarse_m.ravel()[cells] = depth_m.take(dots)
        # A dot lies off its cell's middle, which on a slope would leave ripples.
        down.ravel()[cells], across.ravel()[cells] = y // 1 + 0.5 - y % 1, x // 1 + 0.5 - x % 1
        own_m = np.where(is_measured(coarse_m), coarse_m, NAN)
        middle_m = cv2.remap(own_m, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.where(np.abs(middle_m - own_m) < SAME_SURFACE * own_m, middle_m, coarse_m), cells, dots


class Cropped(NamedTuple):
    whole: Completion
    window: tuple[slice, slice]

    def likely(self, depth: Array) -> Array:
        return np.where(np.isnan(depth), self.whole.likely[self.window], depth)

    def dense(self) -> Array:
        return self.whole.dense[self.window].copy()

    def contour(self, depth: Array) -> Array:
        return self.whole.contour[self.window].copy()

    def uncertainty(self) -> Array:
        return self.whole.uncertainty[self.window].copy()


def find_lattice(is_dot: Array) -> Lattice | None:
    if not FEWEST_DOTS < np.count_nonzero(is_dot) < DENSEST * is_dot.size:
        return None
    (rows, columns), reach = (
        np.divmod(sample_of(np.flatnonzero(is_dot), DOTS_SAMPLED), is_dot.shape[1]),
        MOST_UPSAMPLING + 1,
    )
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(is_dot, reach), (2 * reach + 1,) * 2)[rows, columns]
    offsets = np.arange(-reach, reach + 1)
    distances = np.where(windows, np.hypot(offsets[:, None], offsets), 10 * reach).reshape(len(rows), -1)
    closest = np.sort(distances, axis=1)[:, 1:5]
    regular = (closest[:, 3] <= MOST_UNEVEN_DOTS * closest[:, 0]) & (closest[:, 0] > 1) & (closest[:, 3] <= reach)
    if regular.mean() < 0.6:
        return None
    pitch = float(np.median(closest))
    if np.mean(closest[regular] == pitch) < 0.9:  # no whole number
        pitch = float(closest[regular].mean())
    down, across = (
        axis_of(places[regular], side, pitch) for places, side in zip((rows, columns), is_dot.shape, strict=True)
    )
    return Lattice((down[0], across[0]), (down[1], across[1]), (*down[2:], *across[2:]))


def axis_of(places: Array, side: int, pitch: float) -> tuple[int, int, int, int]:
    """The cells along one axis, the pixels that they cover, and the margins before and after the image."""
    phase = np.angle(np.exp(2j * np.pi * (places + 0.5) / pitch).sum()) / (2 * np.pi)
    before = round((0.5 - phase) * pitch) % round(pitch)
    count = math.ceil((side + before) / pitch)
    return count, round(count * pitch), before, round(count * pitch) - side - before
