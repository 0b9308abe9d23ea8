"""A completed scan as a camera sees it."""

import math
from functools import cached_property

import cv2
import numpy as np

from depth_completion_ros.arrays import NAN, Array
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import Returns
from depth_completion_ros.inference.completion import UNKNOWN
from depth_completion_ros.scans.contours import STEPS, in_steps, jump_lines, on_long_lines, on_the_near_side
from depth_completion_ros.scans.panorama import PUBLISHED, SKY, UNCERTAIN, UNSUPPORTED, Panorama
from depth_completion_ros.scans.splatting import Splatted

# A return lies behind a surface that is this much nearer, if parallax has moved the two by this many pixels.
HIDDEN_BEHIND, LEAST_PARALLAX_PX = 0.9, 1.0
# Pixels this close in depth lie on one surface, and are interpolated.
SAME_SURFACE = 0.03
# Across a gap, inverse depth under this share is another surface, and not the same one sloping away.
OTHER_SIDE = 0.8
MOST_WORKING_PIXELS = 1_500_000
SHORTEST_CONTOUR_CELLS = 8


def working_factor(camera: Camera, sample_width: float) -> int:
    """Rendering finer than the panorama's samples would only draw them larger."""
    for_memory = math.ceil(math.sqrt(camera.width * camera.height / MOST_WORKING_PIXELS))
    return max(1, for_memory, min(int(min(camera.fx, camera.fy) * sample_width / 1.4), 4))


def filled_from_behind(inverse_depth: Array) -> Array:
    """What only the camera sees lies beside a nearer thing, so a gap takes the farther of its two sides."""
    covered = inverse_depth > 0
    if covered.all():
        return inverse_depth
    empty = (~covered).view(np.uint8)
    labels = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    closest = np.flatnonzero(covered).take(labels - 1)
    filled, gaps, (height, width) = inverse_depth.take(closest), np.flatnonzero(~covered), covered.shape
    (row, column), (rim_row, rim_column) = np.divmod(gaps, width), np.divmod(closest.take(gaps), width)
    farthest = filled.take(gaps)
    for reach in (1, 4, 16):
        beyond = (row + reach * (row - rim_row)).clip(0, height - 1) * width
        farthest = np.minimum(
            farthest, filled.take(beyond + (column + reach * (column - rim_column)).clip(0, width - 1))
        )
    another_surface = farthest < OTHER_SIDE * filled.take(gaps)
    filled.ravel()[gaps[another_surface]] = farthest[another_surface]
    return filled


class Rendering:
    """The `Details` of a `Completion`. `splatted` has the size of the camera shrunk by `factor`."""

    def __init__(
        self, panorama: Panorama, splatted: Splatted, camera: Camera, factor: int, contour_threshold: float
    ) -> None:
        self._panorama, self._splatted, self._camera, self._factor = panorama, splatted, camera, factor
        self._contour_threshold = contour_threshold
        states = panorama.state.take(splatted.samples)
        states[0] = UNSUPPORTED
        self._state = states.take(splatted.patch)

    def depth(self, returns: Returns, lidar_origin: Array) -> Array:
        """The published surfaces, and the returns but for those that a nearer surface hides from the camera."""
        surface = self._smoothly_enlarged(self._splatted.inverse_depth)
        pixel, depth_m = returns.pixel, returns.image(surface.shape).take(returns.pixel)
        cover, camera, (x, y, z) = surface.take(pixel), self._camera, lidar_origin
        row, column = np.divmod(pixel, camera.width)
        shift_px = np.hypot(camera.fx * x - (column - camera.cx) * z, camera.fy * y - (row - camera.cy) * z)
        hidden = (HIDDEN_BEHIND * cover * depth_m > 1) & (shift_px * (cover - 1 / depth_m) > LEAST_PARALLAX_PX)
        self._visible = pixel[~hidden], depth_m[~hidden]
        return self._with_returns(
            np.divide(1, surface, out=np.full_like(surface, NAN), where=self._enlarged(self._state) == PUBLISHED)
        )

    def dense(self) -> Array:
        return self._with_returns(1 / self._smoothly_enlarged(self._filled))

    def uncertainty(self) -> Array:
        of_pixels = self._panorama.uncertainty.take(self._splatted.samples).take(self._splatted.patch)
        return self._enlarged(np.where(self._state >= UNCERTAIN, of_pixels, np.float32(UNKNOWN)))

    def contour(self, depth: Array) -> Array:
        """Along jumps in depth, and outlines against the sky."""
        state = self._state
        steps = in_steps(np.log(self._filled)) - (state == SKY) * np.int16(2 * STEPS)
        lines = jump_lines(self._enlarged(steps, cv2.INTER_LINEAR), self._factor, self._contour_threshold)
        nearer = self._enlarged(
            cv2.dilate(self._splatted.inverse_depth * (state >= UNCERTAIN), np.ones((5, 5), np.uint8))
        )
        shortest_px = SHORTEST_CONTOUR_CELLS * self._camera.fx * self._panorama.grid.column_width
        pixels = on_the_near_side(on_long_lines(lines * (nearer > 0), shortest_px), self._enlarged(steps))
        pixels = pixels[nearer.take(pixels) > 0]
        image, known = np.full_like(depth, NAN), depth.take(pixels)
        image.ravel()[pixels] = np.where(np.isnan(known), 1 / nearer.take(pixels), known)
        return image

    @cached_property
    def _filled(self) -> Array:
        """Gaps are guessed at half size, unless that misses all there is."""
        surface = self._splatted.inverse_depth
        half = np.ascontiguousarray(surface[::2, ::2])
        if not half.any():
            return filled_from_behind(surface)
        guessed = cv2.resize(filled_from_behind(half), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        return np.where(surface > 0, surface, guessed[: surface.shape[0], : surface.shape[1]])

    def _with_returns(self, image: Array) -> Array:
        image.ravel()[self._visible[0]] = self._visible[1]
        return image

    def _enlarged(self, small: Array, interpolation: int = cv2.INTER_NEAREST) -> Array:
        if self._factor == 1:
            return small
        large = cv2.resize(small, None, fx=self._factor, fy=self._factor, interpolation=interpolation)
        return np.ascontiguousarray(large[: self._camera.height, : self._camera.width])

    def _smoothly_enlarged(self, inverse_depth: Array) -> Array:
        """Smooth on surfaces, and never between two."""
        blocky = self._enlarged(inverse_depth)
        if self._factor > 1:
            smooth = self._enlarged(inverse_depth, cv2.INTER_LINEAR)
            np.copyto(blocky, smooth, where=cv2.absdiff(smooth, blocky) < SAME_SURFACE * blocky)
        return blocky
