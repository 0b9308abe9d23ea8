"""A completed scan as a camera sees it."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.base.completion import UNKNOWN
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import Returns
from depth_completion_ros.scans.contours import Surfaces, draw_contours, jump_lines, log_steps
from depth_completion_ros.scans.panorama import Panorama
from depth_completion_ros.scans.predictor import PUBLISHED, UNCERTAIN
from depth_completion_ros.scans.shadows import filled_from_behind
from depth_completion_ros.scans.splatting import Splatted

# A return lies behind a surface that is this much nearer, if parallax has moved the two by this many pixels.
HIDDEN_BEHIND, LEAST_PARALLAX_PX = 0.9, 1.0
# Pixels this close in depth lie on one surface, and are interpolated.
SAME_SURFACE = 0.03
MOST_WORKING_PIXELS = 1_500_000
SHORTEST_CONTOUR_CELLS, CONTOUR_MARGIN_PX = 8, 8


def working_factor(camera: Camera, sample_width: float) -> int:
    """Rendering finer than the panorama's samples would only draw them larger."""
    for_memory = math.ceil(math.sqrt(camera.width * camera.height / MOST_WORKING_PIXELS))
    return max(1, for_memory, min(int(min(camera.fx, camera.fy) * sample_width / 1.4), 4))


@compiled
def publish(inverse_depth: Array, state: Array, depth_m: Array) -> None:
    for pixel in range(len(depth_m)):
        depth_m[pixel] = np.float32(1) / inverse_depth[pixel] if state[pixel] == PUBLISHED else NAN


class Rendering:
    """The `Details` of a `Completion`. `splatted` has the size of the camera shrunk by `factor`."""

    def __init__(
        self, panorama: Panorama, splatted: Splatted, camera: Camera, factor: int, contour_threshold: float
    ) -> None:
        self._panorama, self._splatted, self._camera, self._factor = panorama, splatted, camera, factor
        self._contour_threshold = contour_threshold
        self._surface, self._state = splatted.inverse_depth, splatted.state

    def depth(self, returns: Returns, lidar_origin: Array) -> Array:
        """The published surfaces, and the returns but for those that a nearer surface hides from the camera."""
        surface = self._smoothly_enlarged(self._surface)
        pixel, depth_m = returns.pixel, returns.image(surface.shape).take(returns.pixel)
        cover, camera, (x, y, z) = surface.take(pixel), self._camera, lidar_origin
        behind = np.flatnonzero(HIDDEN_BEHIND * cover * depth_m > 1)
        row, column = np.divmod(pixel[behind], camera.width)
        shift_px = np.hypot(camera.fx * x - (column - camera.cx) * z, camera.fy * y - (row - camera.cy) * z)
        hidden = behind[shift_px * (cover[behind] - 1 / depth_m[behind]) > LEAST_PARALLAX_PX]
        self._visible = np.delete(pixel, hidden), np.delete(depth_m, hidden)
        published = np.empty_like(surface)
        publish(surface.ravel(), self._enlarged(self._state).ravel(), published.ravel())
        return self._with_returns(published)

    def dense(self) -> Array:
        return self._with_returns(1 / self._smoothly_enlarged(filled_from_behind(self._surface)))

    def uncertainty(self) -> Array:
        *_, patches, rows, columns = self._splatted
        of_pixels = self._panorama.uncertainty[rows].take(columns, axis=1).take(patches.owners())
        return self._enlarged(np.where(self._state >= UNCERTAIN, of_pixels, np.float32(UNKNOWN)))

    def contour(self, depth: Array) -> Array:
        """Along jumps in depth, and outlines against the sky."""
        image, rows = np.full_like(depth, NAN), np.flatnonzero(self._state.max(1) >= UNCERTAIN)
        if len(rows):  # much of a camera's image lies above or below a scan
            top, end = max(rows[0] - CONTOUR_MARGIN_PX, 0) & ~1, rows[-1] + 1 + CONTOUR_MARGIN_PX
            surface, state, band = (
                self._surface[top:end],
                self._state[top:end],
                slice(top * self._factor, end * self._factor),
            )
            steps = log_steps(filled_from_behind(surface), state)
            lines = jump_lines(
                self._enlarged(steps, cv2.INTER_LINEAR)[: len(depth) - band.start],
                self._factor,
                self._contour_threshold,
            )
            shortest_px = SHORTEST_CONTOUR_CELLS * self._camera.fx * self._panorama.grid.column_width
            draw_contours(lines, Surfaces(surface, state, steps, self._factor), shortest_px, depth[band], image[band])
        return image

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
