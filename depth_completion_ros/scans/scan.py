"""A completed scan, which any ray, camera or cloud is read from."""

import math
from typing import Any, NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import NAN, Array, quantile
from depth_completion_ros.base.completion import UNKNOWN, Completion
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import MAX_PANORAMA_SAMPLES, MAX_SCAN_DENSITY
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.checks import checked_pinhole, checked_pose, checked_vectors
from depth_completion_ros.geometry.projection import Returns, project, transformed
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.dense_cloud import Filled, filled_points
from depth_completion_ros.scans.layout import checked_returns, lay_out
from depth_completion_ros.scans.panorama import Panorama
from depth_completion_ros.scans.predictor import PUBLISHED, UNSUPPORTED, ScanPredictor
from depth_completion_ros.scans.rays import RayCaster
from depth_completion_ros.scans.rendering import Rendering, working_factor
from depth_completion_ros.scans.splatting import splat
from depth_completion_ros.settings import CompletionSettings

MOST_ROWS_A_RING, SAMPLE_PX = 6, 2
# Samples may be this much higher than wide: an edge's place between two rings is a guess anyway.
SAMPLE_ASPECT = 1.1


class Ranges(NamedTuple):
    """float32 [M], along each ray. They mean what a `Completion`'s images do."""

    depth: Array
    dense: Array
    uncertainty: Array


class Scan:
    """The network runs when something is read, and only on the sectors that this needs."""

    def __init__(self, points: Any, ring: Any, predictor: ScanPredictor, settings: CompletionSettings) -> None:
        returns, ring = checked_returns(points, ring, settings.min_range_m, settings.max_range_m)
        self._returns, self._settings = returns, settings
        self._caster = RayCaster(lay_out(returns, ring), predictor, settings) if returns.size else None
        self._panoramas: dict[tuple[int, int], Panorama] = {}

    def along(self, rays: Array) -> Ranges:
        """`rays` are [M, 3] directions from the LiDAR."""
        rays = checked_vectors(rays, "The rays")
        if not (np.isfinite(rays).all() and rays.any(0).all()):
            raise BadInputError("Each ray must be a direction, and some are zero or not finite. Leave those out.")
        if self._caster is None:
            return Ranges(*(np.full(rays.shape[1], value, np.float32) for value in (NAN, NAN, UNKNOWN)))
        found = self._caster.along(*spherical(rays)[:2])
        uncertainty = np.where(found.verdict != UNSUPPORTED, found.uncertainty, np.float32(UNKNOWN))
        return Ranges(np.where(found.verdict == PUBLISHED, found.range_m, NAN), found.range_m, uncertainty)

    def render(self, K: Array, camera_from_lidar: Array, shape: tuple[int, int]) -> Completion:
        """For a pinhole camera of (height, width), whose frame has x right, y down and z forward."""
        return self.seen_by(checked_pinhole(K, shape), checked_pose(camera_from_lidar, "camera_from_lidar"))

    def cloud(self, density: int = 4, voxel_m: float = 0.0) -> Array:
        """float32 [M, 3]: the returns, and then the points between them. See `scan_density` and `scan_voxel_m`."""
        if density not in range(1, MAX_SCAN_DENSITY + 1) or not 0 <= voxel_m < math.inf:
            raise BadInputError(
                f"density is {density} and voxel_m {voxel_m}. Give a whole number from 1 to {MAX_SCAN_DENSITY}, "
                "and a size of 0 or more."
            )
        return np.ascontiguousarray(np.hstack([self._returns, self.filled(int(density), voxel_m).points]).T)

    def seen_by(self, camera: Camera, pose: Array, returns: Returns | None = None) -> Completion:
        """As `render`, through any lens. `returns` spares projecting them again."""
        returns = project(transformed(pose, self._returns), camera) if returns is None else returns
        if self._caster:
            panorama = self._panorama_for(camera)
            factor = working_factor(camera, panorama.grid.column_width / panorama.across)
            if splatted := splat(panorama, self._caster.layout, camera.scaled(1 / factor), pose):
                rendering = Rendering(panorama, splatted, camera, factor, self._settings.contour_threshold)
                return Completion(rendering.depth(returns, pose[:3, 3]), rendering)
        measured = returns.image(camera.shape)
        return Completion(np.where(measured > 0, measured, NAN), None)

    def filled(self, density: int, voxel_m: float) -> Filled:
        """The points between the returns."""
        if self._caster is None:
            return Filled(self._returns, self._returns[0])
        panorama = self._panorama_at(density)
        return filled_points(panorama, self._caster.layout, self._returns, voxel_m)

    def range_image(self, density: int) -> Array:
        """Metres, or NaN. As a panorama is looked at: the highest ring on top, and left to the left."""
        if self._caster is None:
            return np.full((1, 1), NAN)
        panorama, layout = self._panorama_at(density), self._caster.layout
        panorama.fill(layout.may_be_supported)
        image = 1 / np.where(panorama.state == PUBLISHED, panorama.nearness, NAN)
        centres = image[:: panorama.down, panorama.across // 2 :: panorama.across]
        np.copyto(centres, layout.cells[0], where=layout.has_return)
        return image[-panorama.down :: -1, ::-1]

    def _panorama_at(self, density: int) -> Panorama:
        """With about `density` samples for each return."""
        assert self._caster
        if self._caster.grid.ring_steps is not None:
            return self._panorama(density, 1)
        side = max(1, round(math.sqrt(density / 2)))  # without rings, there are two cells or more for each return
        return self._panorama(side, side)

    def _panorama_for(self, camera: Camera) -> Panorama:
        """With samples of a few pixels, but none much smaller than a cell is wide."""
        assert self._caster
        grid = self._caster.grid
        sample, gap = SAMPLE_PX / max(camera.fx, camera.fy), quantile(np.diff(grid.elevations), 0.5)
        across = 2 if grid.column_width > 1.5 * sample else 1
        for_cells = max(2, gap * across / (SAMPLE_ASPECT * grid.column_width))
        down = math.ceil(min(gap / sample, for_cells, MOST_ROWS_A_RING) - 0.05)
        return self._panorama(max(down, 1), across)

    def _panorama(self, down: int, across: int) -> Panorama:
        assert self._caster
        key = min(down, max(1, MAX_PANORAMA_SAMPLES // (across * math.prod(self._caster.grid.shape)))), across
        if key not in self._panoramas:
            self._panoramas[key] = Panorama(self._caster, *key)
        return self._panoramas[key]
