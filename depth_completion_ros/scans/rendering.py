"""A completed scan as a camera sees it."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arithmetic import exp, log
from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.base.completion import UNKNOWN, Completion
from depth_completion_ros.base.masks import square
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import Returns
from depth_completion_ros.scans.contours import draw_contours
from depth_completion_ros.scans.disocclusion import filled_from_behind
from depth_completion_ros.scans.extrapolation import AZIMUTH_STEP, extrapolate
from depth_completion_ros.scans.gate import PUBLISHED, UNCERTAIN
from depth_completion_ros.scans.patches import cells_in_view
from depth_completion_ros.scans.rays import RangeImage, RayCaster
from depth_completion_ros.scans.zbuffer import Patches

# A return lies behind a surface that is this much nearer, if parallax has moved the two by this many pixels.
HIDDEN_BEHIND, LEAST_PARALLAX_PX = 0.9, 1.0
# Samples are about this wide and high, unless there would be too many of them.
SAMPLE_PX, MOST_PATCHES = 2.2, 160_000
SHORTEST_CONTOUR_CELLS = 8
# The extrapolation is smooth, so it is drawn at about this size and enlarged.
EXTRAPOLATED_PIXELS = 60_000


@compiled
def publish(inverse_depth: Array, label: Array, depth_m: Array) -> None:
    for pixel in range(len(depth_m)):
        depth_m[pixel] = np.float32(1) / inverse_depth[pixel] if label[pixel] == PUBLISHED else NAN


@compiled
def mix(own: Array, label: Array, guess: Array, share: Array, is_beyond: Array, mixed: Array) -> None:
    """Where the scan does not show and the guess is not beyond it, the LiDAR's view was blocked. That stays 0."""
    for pixel in range(len(own)):
        faded = (
            own[pixel] * exp(share[pixel] * log(guess[pixel] / own[pixel])) if label[pixel] < UNCERTAIN else own[pixel]
        )
        mixed[pixel] = faded if own[pixel] > 0 else guess[pixel] * np.float32(is_beyond[pixel])


class Rendering:
    """The `Details` of a `Completion`."""

    def __init__(
        self,
        caster: RayCaster,
        range_image: RangeImage,
        patches: Patches,
        camera: Camera,
        pose: Array,
        contour_threshold: float,
    ) -> None:
        self._caster, self._image, self._patches, self._camera, self._pose = caster, range_image, patches, camera, pose
        self._contour_threshold = contour_threshold
        self.inverse_depth, self._label = patches.nearest()

    def depth(self, returns: Returns) -> Array:
        """The published surfaces, and the returns but for those that a nearer surface hides from the camera."""
        pixel, depth_m, camera, (x, y, z) = returns.pixel, returns.depth_m, self._camera, self._pose[:3, 3]
        cover = self.inverse_depth.take(pixel)
        behind = np.flatnonzero(HIDDEN_BEHIND * cover * depth_m > 1)
        row, column = np.divmod(pixel[behind], camera.width)
        shift_px = np.hypot(camera.fx * x - (column - camera.cx) * z, camera.fy * y - (row - camera.cy) * z)
        hidden = behind[shift_px * (cover[behind] - 1 / depth_m[behind]) > LEAST_PARALLAX_PX]
        self._visible = np.delete(pixel, hidden), np.delete(depth_m, hidden)
        published = np.empty_like(self.inverse_depth)
        publish(self.inverse_depth.ravel(), self._label.ravel(), published.ravel())
        return self._with_returns(published)

    def likely(self, depth: Array) -> Array:
        return depth

    def dense(self) -> Array:
        found = extrapolate(self._caster.layout)
        inverse_depth = self._with_extrapolation(*found) if found else self.inverse_depth
        # Where the LiDAR's view was blocked, the first pixel is as likely the near object's.
        widened = cv2.dilate(inverse_depth, square(3))
        return self._with_returns(
            1 / filled_from_behind(cv2.copyTo(inverse_depth, (inverse_depth > 0).view(np.uint8), widened))
        )

    def uncertainty(self) -> Array:
        of_pixels = self._image.rays.uncertainty.take(self._patches.owners())
        return np.where(self._label >= UNCERTAIN, of_pixels, np.float32(UNKNOWN))

    def contour(self, depth: Array) -> Array:
        shortest_px = SHORTEST_CONTOUR_CELLS * self._camera.fx * self._caster.grid.column_width
        return draw_contours(self.inverse_depth, self._label, depth, self._contour_threshold, shortest_px)

    def _with_extrapolation(self, range_image: RangeImage, takeover: Array) -> Array:
        own, camera = self.inverse_depth, self._camera
        factor = math.ceil(math.sqrt(own.size / EXTRAPOLATED_PIXELS))
        patches = Patches(range_image, AZIMUTH_STEP, camera.scaled(1 / factor), self._pose, 1)
        guess, label = patches.nearest()
        if not guess.any():
            return own
        small = (
            filled_from_behind(guess),
            takeover.take(patches.owners()) * (guess > 0),
            (label == UNCERTAIN).view(np.uint8),
        )
        guess, share, is_beyond = (
            np.ascontiguousarray(cv2.resize(image, None, fx=factor, fy=factor)[: camera.height, : camera.width])
            for image in small
        )
        mixed = np.empty_like(own)
        mix(*(image.ravel() for image in (own, self._label, guess, share, is_beyond, mixed)))
        return mixed

    def _with_returns(self, image: Array) -> Array:
        """The nearest return wins a pixel."""
        image.ravel()[self._visible[0]] = self._visible[1]
        np.minimum.at(image.ravel(), *self._visible)
        return image


def render(
    caster: RayCaster, camera: Camera, pose: Array, returns: Returns, contour_threshold: float
) -> Completion | None:
    """`pose` is the camera's from the LiDAR's frame. None if nothing is in view."""
    pose = pose if caster.layout.turn is None else pose @ caster.layout.turn.T
    pose, width = np.array(pose, np.float32, order="C"), caster.grid.column_width
    rows, columns = cells_in_view(caster.layout, camera, pose)
    if not rows:
        return None
    gaps = caster.layout.rows[2, rows.start : rows.stop, 0]
    sample = max(SAMPLE_PX / max(camera.fx, camera.fy), math.sqrt(gaps.sum() * len(columns) * width / MOST_PATCHES))
    across = max(1, round(width / sample))
    range_image = caster.range_image(
        rows.start, np.maximum(np.ceil(gaps / sample - 0.05), 1).astype(np.intp), columns, across
    )
    patches = Patches(range_image, width / across, camera, pose, caster.threads)
    rendering = Rendering(caster, range_image, patches, camera, pose, contour_threshold)
    return Completion(rendering.depth(returns), rendering) if rendering.inverse_depth.max() > 0 else None
