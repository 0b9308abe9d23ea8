"""A panorama's samples as small patches of plane, z-buffered into a camera."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import NEAREST_Z_M
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.panorama import Panorama
from depth_completion_ros.scans.predictor import PUBLISHED
from depth_completion_ros.scans.zbuffer import Patches

# The share by which nearness can change from one sample to the next on one surface; less if it is a guess.
STEEPEST_PATCH, STEEPEST_GUESS = f32(0.25), f32(0.04)
# A guess that the camera would see magnified by more than this is left out: it would hide much, on little evidence.
MOST_MAGNIFIED_GUESS = 2.5
COLUMN_STRIDE = 4


class Splatted(NamedTuple):
    """Each pixel's inverse depth, 0 for none, and state. The patches are a window of the panorama, row by row."""

    inverse_depth: Array
    state: Array
    patches: Patches
    rows: slice
    columns: Array


def level_directions(pose: Array, azimuths: Array) -> Array:
    """[3, W], in the camera's axes."""
    return np.asarray(pose[:3, :1] * np.cos(azimuths) + pose[:3, 1:2] * np.sin(azimuths), f32)


@compiled
def in_camera(pose: Array, level: Array, elevations: Array, nearness: Array, points: Array) -> None:
    """[3, H, W] points, each times its nearness, so that those at infinity are finite too."""
    for row in range(nearness.shape[0]):
        cosine, sine = np.cos(elevations[row]), np.sin(elevations[row])
        for axis in range(3):
            upwards, origin = pose[axis, 2] * sine, pose[axis, 3]
            around, near, coordinates = level[axis], nearness[row], points[axis, row]
            for column in range(len(near)):
                coordinates[column] = around[column] * cosine + upwards + origin * near[column]


@compiled
def project_in_place(points: Array, nearness: Array, is_guess: Array) -> None:
    """Into x and y at z = 1, and inverse depth. NaN for what is behind the camera or too much magnified."""
    xs, ys, zs = points[0], points[1], points[2]
    for index in range(len(nearness)):
        x, y, z = xs[index], ys[index], zs[index]
        magnified = is_guess[index] & (x * x + y * y + z * z < f32(MOST_MAGNIFIED_GUESS**-2))
        scale = f32(1) / (f32(np.nan) if magnified | (z < f32(NEAREST_Z_M) * nearness[index]) else z)
        xs[index], ys[index], zs[index] = x * scale, y * scale, nearness[index] * scale


@compiled
def one_sample_on(padded: Array, is_guess: Array, up: int, across: int, moved: Array) -> None:
    """Nearness along the lesser one-sided slope, or none where they differ in sign: exact on planes, flat at edges."""
    for row in range(len(moved)):
        before, here, after = (
            padded[row + 1 - up, 1 - across :],
            padded[row + 1, 1:],
            padded[row + 1 + up, 1 + across :],
        )
        for column in range(moved.shape[1]):
            own = here[column]
            back, forth = own - before[column], after[column] - own
            slope = clamped(f32(0), min(back, forth), max(back, forth))
            steepest = own * (STEEPEST_GUESS if is_guess[row, column] else STEEPEST_PATCH)
            moved[row, column] = own + clamped(slope, -steepest, steepest)


@lru_cache(maxsize=16)
def view_bounds(camera: Camera) -> tuple[float, float, float, float]:
    """The least and greatest x, and then y, that the camera sees at z = 1."""
    x, y = (np.nan_to_num(part) for part in camera.rays())
    return float(x.min()), float(x.max()), float(y.min()), float(y.max())


def cells_in_view(layout: Layout, camera: Camera, pose: Array) -> tuple[slice, Array]:
    """The rows and the columns of the grid that may show in the camera."""
    grid, nearness = layout.grid, 1 / layout.cells[0, :, ::COLUMN_STRIDE]
    level = level_directions(pose, grid.azimuth_at(np.arange(0, grid.columns, COLUMN_STRIDE)))
    x, y, z = points = np.empty((3, *nearness.shape), f32)
    in_camera(pose, level, layout.rows[0].ravel(), nearness, points)
    left, right, top, bottom = view_bounds(camera)
    ahead = np.maximum(z, 1e-3)
    outside = (x - (x / ahead).clip(left, right) * ahead) ** 2 + (y - (y / ahead).clip(top, bottom) * ahead) ** 2
    margin = 1.5 * (layout.rows[1:3].max(0) + COLUMN_STRIDE * grid.column_width) * f32(np.hypot(1, max(-left, right)))
    seen = (outside < margin**2) & (z > 0)
    rows, wanted = np.flatnonzero(seen.any(1)), np.zeros(grid.columns, bool)
    near = np.flatnonzero(seen.any(0))[:, None] * COLUMN_STRIDE + np.arange(-COLUMN_STRIDE, COLUMN_STRIDE)
    wanted.put(near, True, mode="wrap" if grid.wraps else "clip")
    return slice(rows[0], rows[-1] + 1) if len(rows) else slice(0, 0), np.flatnonzero(wanted)


def patch_corners(
    panorama: Panorama, rows: slice, columns: Array, is_guess: Array, camera: Camera, pose: Array
) -> Array:
    """As `Patches` takes them, of these rows and columns of the panorama."""
    padded = cv2.copyMakeBorder(panorama.nearness[rows].take(columns, axis=1), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    column_step = f32(panorama.grid.column_width / panorama.across)
    row_steps = np.diff(panorama.grid.elevation_at(np.arange(rows.start - 1, rows.stop + 1) / panorama.down))
    row_steps = np.maximum(row_steps[:-1], row_steps[1:]).astype(f32)
    corners, nearness = np.empty((3, 3, is_guess.size), f32), np.empty(is_guess.shape, f32)
    for corner, (up, across) in zip(corners, ((0, 0), (0, 1), (1, 0)), strict=True):
        one_sample_on(padded, is_guess, up, across, nearness)
        level = level_directions(pose, panorama.azimuths[columns] + across * column_step)
        in_camera(pose, level, panorama.elevations[rows] + up * row_steps, nearness, corner.reshape(3, *nearness.shape))
        project_in_place(corner, nearness.ravel(), is_guess.ravel())
        if not camera.lens.is_ideal:
            with np.errstate(all="ignore"):
                corner[0], corner[1] = camera.lens.distort(corner[0], corner[1])
    return corners


def splat(panorama: Panorama, layout: Layout, camera: Camera, pose: Array) -> Splatted | None:
    """`pose` is the camera's from the LiDAR's frame. None if nothing is in view."""
    pose = np.array(pose, f32, order="C")
    cell_rows, cell_columns = cells_in_view(layout, camera, pose)
    if not len(cell_columns):
        return None
    cells = np.zeros(layout.grid.shape, bool)
    cells[cell_rows, cell_columns] = True
    panorama.fill(cells)
    rows = slice(cell_rows.start * panorama.down, cell_rows.stop * panorama.down)
    columns = (cell_columns[:, None] * panorama.across + np.arange(panorama.across)).ravel()
    state = panorama.state[rows].take(columns, axis=1)
    corners = patch_corners(panorama, rows, columns, state != PUBLISHED, camera, pose)
    patches = Patches(corners, state.ravel(), camera)
    splatted = Splatted(*patches.nearest(), patches, rows, columns)
    return splatted if splatted.inverse_depth.max() > 0 else None
