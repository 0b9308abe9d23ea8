"""Points into depth images."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured
from depth_completion_ros.base.masks import square
from depth_completion_ros.geometry.camera import Camera

NEAREST_Z_M = 1e-3


class Returns(NamedTuple):
    """The points that are in view: their place in the cloud, their flat pixel index and their depth."""

    point: Array
    pixel: Array
    depth_m: Array

    def image(self, shape: tuple[int, ...], chosen: Array | slice = slice(None)) -> Array:
        """The nearest return wins a pixel; the rest are 0."""
        pixel, depth_m = self.pixel[chosen], self.depth_m[chosen]
        image = np.zeros(shape[0] * shape[1], np.float32)
        image[pixel] = depth_m
        np.minimum.at(image, pixel, depth_m)
        return image.reshape(shape)


def transformed(pose: Array, points: Array) -> Array:
    """Apply a 4x4 transform to float32 [3, N]. Not a matmul, whose idle threads would slow the network."""
    pose = pose.astype(np.float32)
    moved: Array = np.einsum("ij,jn->in", pose[:3, :3], points)
    moved += pose[:3, 3:]
    return moved


def project(points: Array, camera: Camera) -> Returns:
    """Round each point of the camera's frame to its nearest pixel."""
    ahead = np.flatnonzero(points[2] > NEAREST_Z_M)
    points = points.take(ahead, axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        column, row = (np.rint(coordinate) for coordinate in camera.project(points))
    inside = np.flatnonzero((column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height))
    pixel = row[inside].astype(np.intp) * camera.width + column[inside].astype(np.intp)
    return Returns(ahead[inside], pixel, points[2, inside])


def register(depth_m: Array, source: Camera, target: Camera, target_from_source: Array) -> Array:
    """A depth image as another camera would see it, with 0 in holes and REP 117's infinities kept."""
    footprint = math.ceil(max(target.fx / source.fx, target.fy / source.fy) - 0.02)
    kernel = square(max(footprint, 1))

    def seen(depth: Array, pose: Array) -> tuple[Array, Array]:
        exact = project(transformed(pose, source.back_project(depth).reshape(3, -1)), target).image(target.shape)
        return exact, cv2.erode(np.where(exact > 0, exact, np.float32(np.inf)), kernel)

    exact, spread = seen(np.where(is_measured(depth_m), depth_m, np.float32(np.nan)), target_from_source)
    # A magnified surface has cracks between its pixels, through which the background would show.
    registered = np.where((exact > 0) & (exact / 1.05 < spread), exact, np.where(spread < 1e30, spread, np.float32(0)))
    # Their distance is unknown, so they go where a very near and a very far point would.
    for flag, stand_in_m in ((np.inf, 1000.0), (-np.inf, 0.2)):
        if (flagged := depth_m == flag).any():
            covered = seen(np.where(flagged, np.float32(stand_in_m), np.float32(np.nan)), target_from_source)[1] < 1e30
            registered[covered & ((registered == 0) | (flag < 0))] = flag
    return registered
