"""A camera in its optical frame: x right, y down, z forward. Points are [3, N]."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.lens import Lens

# The pose of an optical frame in a body frame (x forward, y left, z up) at the same place.
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
# OpenGL's cameras have y up and z backwards.
OPTICAL_FROM_OPENGL = np.diag([1.0, -1, -1, 1])


def same_aspect(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < 0.01


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    lens: Lens = field(default_factory=Lens)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of a rescaled image, by image_geometry's convention."""
        if not same_aspect((width, height), (self.width, self.height)):
            raise BadInputError(
                f"The image is {width}x{height} but its CameraInfo says {self.width}x{self.height}, another "
                "aspect. Publish the CameraInfo of this resolution, or set its roi."
            )
        across, down = width / self.width, height / self.height
        return Camera(width, height, self.fx * across, self.fy * down, self.cx * across, self.cy * down, self.lens)

    def scaled(self, scale: float) -> "Camera":
        """The camera whose pixels cover the image as those of `cv2.resize` by this factor do."""
        if scale == 1:
            return self
        width, height = (max(1, math.ceil(side * scale - 1e-6)) for side in (self.width, self.height))
        cx, cy = ((centre + 0.5) * scale - 0.5 for centre in (self.cx, self.cy))
        return Camera(width, height, self.fx * scale, self.fy * scale, cx, cy, self.lens)

    def covering(self, shape: tuple[int, ...]) -> "Camera":
        """The camera whose pixels cover the same view, as those of `cv2.resize` to this shape do."""
        if shape == self.shape:
            return self
        down, across = shape[0] / self.height, shape[1] / self.width
        cx, cy = (self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5
        return Camera(shape[1], shape[0], self.fx * across, self.fy * down, cx, cy, self.lens)

    def project(self, points: Array) -> tuple[Array, Array]:
        """Column and row of points in front of the camera; NaN for those that the lens cannot see."""
        x, y = self.lens.distort(points[0] / points[2], points[1] / points[2])
        return x * self.fx + self.cx, y * self.fy + self.cy

    def rays(self) -> tuple[Array, Array]:
        """x and y at z = 1 for every pixel, as arrays that broadcast to [H, W]."""
        return _rays(self)

    def back_project(self, depth_m: Array) -> Array:
        """[3, H, W]."""
        x, y = self.rays()
        points = np.empty((3, *depth_m.shape), np.result_type(depth_m, np.float32))
        np.multiply(depth_m, x, out=points[0])
        np.multiply(depth_m, y, out=points[1])
        points[2] = depth_m
        return points


@lru_cache(maxsize=24)
def _rays(camera: Camera) -> tuple[Array, Array]:
    x = (np.arange(camera.width)[None] - camera.cx) / camera.fx
    y = (np.arange(camera.height)[:, None] - camera.cy) / camera.fy
    if not camera.lens.is_ideal:
        x, y = camera.lens.undistort(*np.broadcast_arrays(x, y))
    return x.astype(np.float32), y.astype(np.float32)
