"""A depth camera's organised cloud, as the depth image, colour image and camera that it was made from."""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from depth_completion_ros.base.arrays import Array, sample_of
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.lens import Lens
from depth_completion_ros.recordings.loose_files.clouds import coordinates
from depth_completion_ros.recordings.loose_files.tables import CloudFile

SHORTEST_SIDE_PX, FEWEST_FITTED, POINTS_FITTED = 24, 100, 2000
# Nine in ten points must fall this near their own pixels. A pinhole that does better than the second needs no lens.
WORST_PX, EXACT_PX = 1.0, 0.2
# A LiDAR's narrow sector also fits a camera, but its columns are finer than its rows.
MOST_STRETCH = 1.25
# Drivers and viewers differ in which axis looks ahead and which points up, and some mirror the image.
AXES = [np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]


class CloudCamera(NamedTuple):
    camera: Camera
    optical_from_cloud: Array
    """[3, 3], which swaps and flips axes."""

    def depth(self, cloud: CloudFile) -> Array | None:
        """float32 [H, W] in the cloud's unit; None if the cloud is not this camera's."""
        if cloud.table.shape != self.camera.shape or (points := from_the_sensor(cloud)) is None:
            return None
        some, pixels = sampled(points)
        if some.size and miss_px(self.camera, self.optical_from_cloud @ some, pixels) > WORST_PX:
            return None
        return np.asarray(np.tensordot(self.optical_from_cloud[2], points, 1), np.float32)


def from_the_sensor(cloud: CloudFile) -> Array | None:
    """[3, H, W], with NaN where there is no point."""
    if (points := coordinates(cloud.table)) is None:
        return None
    points[:, ~(np.isfinite(points).all(0) & points.any(0))] = np.nan
    return (
        points
        if cloud.viewpoint is None
        else np.tensordot(cloud.viewpoint[:3, :3].T, (points.T - cloud.viewpoint[:3, 3]).T, 1)
    )


def sampled(points: Array) -> tuple[Array, Array]:
    """Points [3, N], and their columns and rows."""
    rows, columns = np.divmod(sample_of(np.flatnonzero(np.isfinite(points[0])), POINTS_FITTED), points.shape[2])
    return points[:, rows, columns], np.array([columns, rows], float)


def misses_px(camera: Camera, points: Array, pixels: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.array(camera.project(points)) - pixels, nan=100, posinf=100, neginf=100)


def miss_px(camera: Camera, points: Array, pixels: Array) -> float:
    return float(np.quantile(np.hypot(*misses_px(camera, points, pixels)), 0.9))


def pinhole(points: Array, pixels: Array, shape: tuple[int, ...]) -> Camera:
    (fx, cx), (fy, cy) = (
        np.linalg.lstsq(np.vander(points[axis] / points[2], 2), pixels[axis], rcond=None)[0].tolist() for axis in (0, 1)
    )
    return Camera(shape[1], shape[0], fx, fy, cx, cy)


def with_lens(start: Camera, points: Array, pixels: Array) -> Camera:
    """Time-of-flight cameras give their raw pixels' rays."""

    def camera(values: Array) -> Camera:
        fx, fy, cx, cy, *coefficients = values.tolist()
        return Camera(start.width, start.height, fx, fy, cx, cy, Lens("plumb_bob", tuple(coefficients)))

    first = [start.fx, start.fy, start.cx, start.cy, *[0] * 5]
    return camera(
        least_squares(lambda v: misses_px(camera(v), points, pixels).ravel(), first, x_scale="jac", max_nfev=30).x
    )


def camera_of(cloud: CloudFile) -> CloudCamera | None:
    """None for any cloud but a depth camera's."""
    shape = cloud.table.shape
    if len(shape) < 2 or min(shape) < SHORTEST_SIDE_PX or (points := from_the_sensor(cloud)) is None:
        return None
    some, pixels = sampled(points)
    if some.shape[1] < FEWEST_FITTED:
        return None
    pinholes = [CloudCamera(pinhole(axes @ some, pixels, shape), axes) for axes in AXES if (axes[2] @ some > 0).all()]
    upright = [
        one for one in pinholes if 0 < one.camera.fy / MOST_STRETCH < one.camera.fx < one.camera.fy * MOST_STRETCH
    ]
    if not upright:
        return None
    camera, axes = min(upright, key=lambda one: miss_px(one.camera, one.optical_from_cloud @ some, pixels))
    if miss_px(camera, axes @ some, pixels) > EXACT_PX:
        camera = with_lens(camera, axes @ some, pixels)
    return CloudCamera(camera, axes) if miss_px(camera, axes @ some, pixels) <= WORST_PX else None


def colour_of(table: Array) -> Array | None:
    """uint8 RGB [H, W, 3], from PCL's packed field or from PLY's three."""
    names = table.dtype.names or ()
    if packed := next((name for name in ("rgb", "rgba") if name in names and table.dtype[name].itemsize == 4), None):
        return np.ascontiguousarray(table[packed]).view(np.uint8).reshape(*table.shape, 4)[..., 2::-1]
    if all(name in names and table.dtype[name] == np.uint8 for name in ("red", "green", "blue")):
        return np.stack([table["red"], table["green"], table["blue"]], -1)
    return None
