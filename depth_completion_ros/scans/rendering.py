"""A completed scan as a camera sees it."""

import math
from functools import cached_property

import cv2
import numpy as np

from depth_completion_ros.arrays import NAN, Array
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import Returns
from depth_completion_ros.inference.completion import UNKNOWN
from depth_completion_ros.scans.panorama import PUBLISHED, SKY, UNCERTAIN, Panorama
from depth_completion_ros.scans.splatting import Splatted

# A return lies behind a surface that is this much nearer, if parallax has moved the two by this many pixels.
HIDDEN_BEHIND, LEAST_PARALLAX_PX = 0.9, 1.0
# Pixels this close in depth lie on one surface, and are interpolated.
SAME_SURFACE = 0.03
MOST_WORKING_PIXELS = 1_500_000
# A jump in log depth of this size is as likely a contour as not.
EVEN_JUMP = 0.45
SHORTEST_CONTOUR_CELLS = 5


def working_factor(camera: Camera, sample_width: float) -> int:
    """Rendering finer than the panorama's samples would only draw them larger."""
    for_memory = math.ceil(math.sqrt(camera.width * camera.height / MOST_WORKING_PIXELS))
    return max(1, for_memory, min(int(min(camera.fx, camera.fy) * sample_width / 1.4), 4))


def filled_from_behind(inverse_depth: Array, covered: Array) -> Array:
    """What only the camera sees lies beside a nearer thing, so a gap takes the farther of its two sides."""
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
    filled.ravel()[gaps] = farthest
    return filled


class Rendering:
    """The `Details` of a `Completion`. `splatted` has the size of the camera shrunk by `factor`."""

    def __init__(
        self, panorama: Panorama, splatted: Splatted, camera: Camera, factor: int, contour_threshold: float
    ) -> None:
        self._panorama, self._splatted, self._camera, self._factor = panorama, splatted, camera, factor
        self._contour_threshold = contour_threshold
        self._state = panorama.state.take(splatted.sample) * splatted.covered

    def depth(self, returns: Returns, lidar_origin: Array) -> Array:
        """The published surfaces, and the returns but for those that a nearer surface hides from the camera."""
        surface_m = self._surface_m(np.where(self._splatted.covered, self._splatted.inverse_depth, NAN))
        pixel, depth_m = returns.pixel, returns.image(surface_m.shape).take(returns.pixel)
        cover_m, camera, (x, y, z) = surface_m.take(pixel), self._camera, lidar_origin
        row, column = np.divmod(pixel, camera.width)
        shift_px = np.hypot(camera.fx * x - (column - camera.cx) * z, camera.fy * y - (row - camera.cy) * z)
        hidden = (cover_m < HIDDEN_BEHIND * depth_m) & (shift_px * (1 / cover_m - 1 / depth_m) > LEAST_PARALLAX_PX)
        self._visible = pixel[~hidden], depth_m[~hidden]
        return self._with_returns(np.where(self._enlarged(self._state) == PUBLISHED, surface_m, NAN))

    def dense(self) -> Array:
        return self._with_returns(self._surface_m(self._filled))

    def uncertainty(self) -> Array:
        splatted, known = self._splatted, self._state >= UNCERTAIN
        small = np.where(known, self._panorama.uncertainty.take(splatted.sample), np.float32(UNKNOWN))
        return np.ascontiguousarray(self._enlarged(small))

    def contour(self, depth: Array) -> Array:
        """Jumps in depth, and outlines against the sky, thinned to lines. Short ones are foliage or noise."""
        covered, camera = self._splatted.covered, self._camera
        surface = np.where(covered, self._splatted.inverse_depth, np.float32(0))
        # What only the camera sees is far, so that the line runs along the near side of that gap.
        log_nearness = np.log(np.where(covered, surface, self._filled)) - 2 * (self._state == SKY).astype(np.float32)
        log_nearness = cv2.GaussianBlur(self._enlarged(log_nearness, cv2.INTER_LINEAR), (0, 0), 0.6 * self._factor)
        # The slope that a step of 1 has after that blur, as Sobel's filter gives it, is brought to 1000.
        gain = 1000 / 8 * 2.6 * self._factor
        dx, dy = (
            cv2.Sobel(log_nearness, cv2.CV_32F, *order, scale=gain).astype(np.int16) for order in ((1, 0), (0, 1))
        )
        jump = 1000 * EVEN_JUMP * self._contour_threshold / (1 - self._contour_threshold)
        lines = cv2.Canny(dx, dy, jump / 2, jump, L2gradient=True)
        around = np.ones((3, 3), np.uint8)
        nearer = self._enlarged(cv2.dilate(surface * (self._state >= UNCERTAIN), around, iterations=2))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(lines * (nearer > 0))
        shortest_px = SHORTEST_CONTOUR_CELLS * camera.fx * self._panorama.grid.column_width
        is_long = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) >= shortest_px
        is_long[0] = False
        pixels, image = np.flatnonzero(is_long.take(labels)), np.full_like(depth, NAN)
        known = depth.take(pixels)
        image.ravel()[pixels] = np.where(np.isnan(known), 1 / nearer.take(pixels), known)
        return image

    @cached_property
    def _filled(self) -> Array:
        return filled_from_behind(self._splatted.inverse_depth, self._splatted.covered)

    def _with_returns(self, image: Array) -> Array:
        image.ravel()[self._visible[0]] = self._visible[1]
        return image

    def _enlarged(self, small: Array, interpolation: int = cv2.INTER_NEAREST) -> Array:
        if self._factor == 1:
            return small
        large = cv2.resize(small, None, fx=self._factor, fy=self._factor, interpolation=interpolation)
        return np.ascontiguousarray(large[: self._camera.height, : self._camera.width])

    def _surface_m(self, inverse_depth: Array) -> Array:
        """At full size: smooth on surfaces, and never between two."""
        blocky = self._enlarged(inverse_depth)
        if self._factor > 1:
            smooth = self._enlarged(inverse_depth, cv2.INTER_LINEAR)
            blocky = np.where(np.abs(smooth - blocky) < SAME_SURFACE * blocky, smooth, blocky)
        return 1 / blocky
