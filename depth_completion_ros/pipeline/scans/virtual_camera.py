"""A pinhole camera at the LiDAR's origin, for robots without a real one."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.settings import LidarSettings

# A pinhole image grows without bound towards 90 degrees.
STEEPEST_SLOPE = 1.2
ROW_STEP = 16


def cloud_from_virtual(settings: LidarSettings, cloud_from_base: Array | None) -> Array:
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler(
        "ZY", [settings.virtual_yaw_deg, settings.virtual_pitch_deg], degrees=True
    ).as_matrix()
    if cloud_from_base is not None:
        pose[:3, :3] = cloud_from_base[:3, :3] @ pose[:3, :3]
    return np.asarray(pose @ BODY_FROM_OPTICAL)


def better_yaw_deg(camera_points: Array, settings: LidarSettings) -> float | None:
    """Where to turn, if the scan covers only a sector and the camera looks past most of it."""
    x, _, z = camera_points
    # Each direction counts once, however many returns it has.
    azimuths = np.radians(np.unique(np.rint(np.degrees(np.arctan2(-x, z)))))
    left, ahead = float(np.sin(azimuths).mean()), float(np.cos(azimuths).mean())
    turn_deg = math.degrees(math.atan2(left, ahead))
    one_sided = math.hypot(left, ahead) > 0.5 and abs(turn_deg) > settings.virtual_fov_deg / 2
    return settings.virtual_yaw_deg + turn_deg if one_sided else None


def better_angles_deg(camera_points: Array, settings: LidarSettings) -> dict[str, float]:
    """The settings that bring a scan into view, if most of it is not."""
    points = transformed(cloud_from_virtual(settings, None), camera_points)
    x, y, z = (points / np.linalg.norm(points, axis=0)).mean(1).tolist()
    pitch_deg = -math.degrees(math.atan2(z, math.hypot(x, y)))
    # A cone that points up or down, further than the image's height can grow.
    if math.hypot(x, y, z) > 0.75 and abs(pitch_deg - settings.virtual_pitch_deg) > 45:
        return {"virtual_yaw_deg": math.degrees(math.atan2(y, x)), "virtual_pitch_deg": pitch_deg}
    yaw_deg = better_yaw_deg(camera_points, settings)
    return {} if yaw_deg is None else {"virtual_yaw_deg": math.remainder(yaw_deg, 360)}


class VirtualCamera:
    """Its height fits the scan, and only ever grows, so that the image's size settles at once."""

    def __init__(self, settings: LidarSettings, pose: Array) -> None:
        self.pose, self._width, self._height = pose, settings.virtual_width, settings.virtual_height
        self._half_width = math.tan(math.radians(settings.virtual_fov_deg) / 2)
        self._focal = self._width / 2 / self._half_width
        self._rows: tuple[int, int] | None = None

    def fit(self, cloud_points: Array) -> Camera:
        if not self._height:
            self._grow(cloud_points)
        top, bottom = self._rows or (-(self._height or 64) / 2, (self._height or 64) / 2)
        return Camera(self._width, int(bottom - top), self._focal, self._focal, (self._width - 1) / 2, -top - 0.5)

    def _grow(self, cloud_points: Array) -> None:
        # An odd stride, because an even one can pick a single beam of an interleaved scan.
        stride = 13 if cloud_points.shape[1] > 20_000 else 1
        x, y, z = transformed(self.pose.T, np.ascontiguousarray(cloud_points[:, ::stride]))
        ahead = np.abs(x) < z * self._half_width
        if not ahead.any():
            return
        # A beam runs farthest from the middle row at the image's sides.
        slope = y[ahead] / np.hypot(x[ahead], z[ahead])
        low, high = np.quantile(slope, [0.002, 0.998])
        stretch = math.hypot(1, self._half_width)
        limit = min(STEEPEST_SLOPE * self._focal, 2000)
        top, bottom = np.clip(
            np.array([min(low, low * stretch), max(high, high * stretch)]) * self._focal, -limit, limit
        )
        if self._rows is None or top < self._rows[0] - 2 or bottom > self._rows[1] + 2:
            fitted = math.floor((top - 4) / ROW_STEP) * ROW_STEP, math.ceil((bottom + 4) / ROW_STEP) * ROW_STEP
            known = self._rows or fitted
            self._rows = min(fitted[0], known[0]), max(fitted[1], known[1])
