"""A spinning LiDAR and a stereo depth camera, looking at shapes."""

from collections.abc import Sequence

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.recordings.datasets.holes import ragged_patches, smooth_noise
from depth_completion_ros.simulation.demo.shapes import Shape, cast

DEMO_REACH_M = 100.0
STEREO_BASELINE_M = 0.09


def is_black(shapes: Sequence[Shape], hit: Array) -> Array:
    return np.asarray(np.array([shape.material == "black" for shape in shapes])[hit])


def scan(shapes: Sequence[Shape], origins: Array, rays: Array) -> Array:
    """float32 points relative to their origins, and NaN where nothing returns. Black returns one ray in seven."""
    distance, hit = cast(shapes, origins, rays)
    absorbed = is_black(shapes, hit) & (np.random.default_rng(0).random(len(hit)) > 1 / 7)
    return (rays * np.where((distance < DEMO_REACH_M) & ~absorbed, distance, np.nan)).astype(np.float32)


def render(shapes: Sequence[Shape], camera: Camera, world_from_camera: Array) -> tuple[Array, Array]:
    """Exact depth, with 0 for the sky, and the index of the shape at each pixel."""
    rays = world_from_camera[:3, :3] @ camera.back_project(np.ones(camera.shape)).reshape(3, -1)
    depth, hit = cast(shapes, world_from_camera[:3, 3:], rays)
    return np.nan_to_num(depth, posinf=0).astype(np.float32).reshape(camera.shape), hit.reshape(camera.shape)


def shaded(shapes: Sequence[Shape], camera: Camera, depth: Array, hit: Array) -> Array:
    """The colour image of what `render` gave."""
    points = camera.back_project(depth)
    normals = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=2), axis=0)
    light = np.einsum("i,ihw->hw", [0.3, -0.7, -0.65], normals) / (np.linalg.norm(normals, axis=0) + 1e-12)
    shade = 0.75 + 0.25 * cv2.medianBlur(light.astype(np.float32), 5)
    return np.asarray(np.array([shape.colour for shape in shapes], float).take(hit, 0) * shade[..., None]).astype(
        np.uint8
    )


def stereo_shadows(depth: Array, camera: Camera) -> Array:
    """The second camera cannot see what a nearer surface further right covers in its own image."""
    in_second = np.arange(camera.width) - camera.fx * STEREO_BASELINE_M / np.maximum(depth, 0.1)
    return np.asarray(in_second > np.minimum.accumulate(in_second[:, ::-1], axis=1)[:, ::-1] + 0.5)


def photograph(
    shapes: Sequence[Shape], camera: Camera, world_from_camera: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Depth with shadows and random patches missing, and the colour image: an even load for timing."""
    depth, hit = render(shapes, camera, world_from_camera)
    missing = stereo_shadows(depth, camera) | ragged_patches(camera.shape, 0.1, 22, rng)
    measured = depth * ~missing * (1 + 0.0005 * depth * rng.standard_normal(camera.shape))
    return measured.astype(np.float32), shaded(shapes, camera, depth, hit)


def stereo_frame(
    shapes: Sequence[Shape], camera: Camera, world_from_camera: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Depth that fails where a real camera's does, and the colour image. Glass shows what is behind it, or nothing."""
    opaque, glass = ([shape for shape in shapes if (shape.material == "glass") == kind] for kind in (False, True))
    depth, hit = render(opaque, camera, world_from_camera)
    glass_m, pane = render(glass, camera, world_from_camera)
    rgb, on_glass = shaded(opaque, camera, depth, hit), (glass_m > 0) & (glass_m < depth)
    rgb[on_glass] = 0.6 * rgb[on_glass] + 0.4 * np.reshape([shape.colour for shape in glass], (-1, 3))[pane[on_glass]]

    blobs, specks = smooth_noise(camera.shape, 12, rng), smooth_noise(camera.shape, 3, rng)
    lost = stereo_shadows(depth, camera) | is_black(opaque, hit) | (on_glass & (blobs < 0.5))
    lost |= np.arange(camera.width) * depth < camera.fx * STEREO_BASELINE_M  # outside the second camera's view
    frayed = lost | (cv2.blur(lost.astype(np.float32), (5, 5)) * (1 + specks) > 0.4)
    return depth * ~frayed * (1 + 0.001 * depth * (blobs + specks)), rgb
