"""A completed scan, which any ray, camera or cloud is read from."""

import math
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import NAN, Array, quantile
from depth_completion_ros.base.completion import UNKNOWN, Completion
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.limits import MAX_RANGE_IMAGE_SAMPLES, MAX_SCAN_DENSITY
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.checks import checked_pinhole, checked_pose, checked_vectors
from depth_completion_ros.geometry.projection import Returns, project, transformed
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.dense_cloud import Filled, filled_points
from depth_completion_ros.scans.gate import PUBLISHED, UNCERTAIN
from depth_completion_ros.scans.layout import Layout, lay_out
from depth_completion_ros.scans.memory import recall
from depth_completion_ros.scans.predictor import ScanPredictor
from depth_completion_ros.scans.rays import RangeImage, RayCaster
from depth_completion_ros.scans.rendering import render
from depth_completion_ros.settings import CompletionSettings

# Unless a density is given, the 360-degree cloud's rows aim at this spacing, with so many for each ring.
ROW_SPACING, FEWEST_ROWS_A_RING, MOST_ROWS_A_RING = math.radians(0.125), 2, 4
# A scan with more cells is then filled in every other column, which halves the network's work.
MOST_CELLS_FILLED = 180_000


class Ranges(NamedTuple):
    """float32 [M], along each ray. They mean what a `Completion`'s images do."""

    depth: Array
    dense: Array
    uncertainty: Array


class Scan:
    """The network runs when something is read, and only on the sectors that this needs."""

    def __init__(
        self, returns: Array, ring: Array | None, predictor: ScanPredictor, settings: CompletionSettings, past: Past
    ) -> None:
        """The stages that complete a scan. The last is lazy: network, planes, blend and gate, for the rays read."""
        self._returns, self._predictor, self._settings = returns, predictor, settings
        self._caster, self.remembered, self.ages_s = None, returns[:, :0], returns[0, :0]
        """The earlier returns [3, N] that joined this sweep, and how old each is."""
        self._range_images: dict[int, tuple[RangeImage, Layout]] = {}
        if returns.size:
            layout = lay_out(returns, ring)
            layout, self.remembered, self.ages_s, self._farthest_m = recall(returns, layout, past, settings)
            self._caster = RayCaster(layout, self._farthest_m, predictor, settings)

    def along(self, rays: Array) -> Ranges:
        """`rays` are [M, 3] directions from the LiDAR."""
        rays = checked_vectors(rays, "The rays")
        if not (np.isfinite(rays).all() and rays.any(0).all()):
            raise BadInputError("Each ray must be a direction, and some are zero or not finite. Leave those out.")
        if self._caster is None:
            return Ranges(*(np.full(rays.shape[1], value, np.float32) for value in (NAN, NAN, UNKNOWN)))
        found, range_m = self._caster.along(*spherical(self._caster.layout.turned(rays))[:2])
        uncertainty = np.where(found.label >= UNCERTAIN, found.uncertainty, np.float32(UNKNOWN))
        return Ranges(np.where(found.label == PUBLISHED, range_m, NAN), range_m, uncertainty)

    def render(self, K: Array, camera_from_lidar: Array, shape: tuple[int, int]) -> Completion:
        """For a pinhole camera of (height, width), whose frame has x right, y down and z forward."""
        return self.seen_by(checked_pinhole(K, shape), checked_pose(camera_from_lidar, "camera_from_lidar"))

    def cloud(self, density: int = 0, voxel_m: float = 0.0) -> Array:
        """float32 [M, 3]: the returns, any remembered ones, and then the points between them."""
        if density not in range(MAX_SCAN_DENSITY + 1) or not 0 <= voxel_m < math.inf:
            raise BadInputError(
                f"density is {density} and voxel_m {voxel_m}. Give a whole number from 0 to {MAX_SCAN_DENSITY}, "
                "and a size of 0 or more."
            )
        return np.ascontiguousarray(
            np.hstack([self._returns, self.remembered, self.filled(int(density), voxel_m).points]).T
        )

    def seen_by(self, camera: Camera, pose: Array, returns: Returns | None = None) -> Completion:
        """As `render`, through any lens. `returns` spares projecting them again."""
        returns = project(transformed(pose, self._returns), camera) if returns is None else returns
        if self._caster and (seen := render(self._caster, camera, pose, returns, self._settings.contour_threshold)):
            return seen
        measured = returns.image(camera.shape)
        return Completion(np.where(measured > 0, measured, NAN), None)

    def filled(self, density: int, voxel_m: float) -> Filled:
        """The points between the returns."""
        if self._caster is None:
            return Filled(self._returns, self._returns[0])
        return filled_points(*self._range_image_at(density), np.hstack([self._returns, self.remembered]), voxel_m)

    def range_image(self, density: int) -> Array:
        """Metres, or NaN. The highest ring is on top, and left is to the left."""
        if self._caster is None:
            return np.full((1, 1), NAN)
        (rays, *_), layout = self._range_image_at(density)
        image = 1 / np.where(rays.label == PUBLISHED, rays.inverse_range, NAN)
        down, across = np.floor_divide(image.shape, layout.grid.shape)
        np.copyto(image[::down, across // 2 :: across], layout.cells[0], where=layout.has_return)
        return image[-down::-1, ::-1]

    def _range_image_at(self, density: int) -> tuple[RangeImage, Layout]:
        """Of the whole grid, with about `density` samples for each return."""
        assert self._caster
        if density not in self._range_images:
            caster, layout, down, across = self._caster, self._caster.layout, density, 1
            if layout.grid.ring_steps is None:  # there are two cells or more for each return
                down = across = max(1, round(math.sqrt((density or MOST_ROWS_A_RING) / 2)))
            elif not density:
                down = min(
                    max(math.ceil(quantile(layout.rows[2], 0.5) / ROW_SPACING), FEWEST_ROWS_A_RING), MOST_ROWS_A_RING
                )
                if layout.has_return.size > MOST_CELLS_FILLED:
                    layout, kept = layout.at_half_the_columns()
                    farthest_m = np.broadcast_to(self._farthest_m, caster.grid.shape)[:, kept]
                    caster = RayCaster(layout, farthest_m, self._predictor, self._settings)
            height, width = layout.grid.shape
            down = min(down, max(1, MAX_RANGE_IMAGE_SAMPLES // (across * height * width)))
            self._range_images[density] = caster.range_image(0, np.full(height, down), np.arange(width), across), layout
        return self._range_images[density]
