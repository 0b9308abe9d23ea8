"""A panorama's samples as small patches of plane, z-buffered into a camera."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import NEAREST_Z_M
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.panorama import PUBLISHED, Panorama
from depth_completion_ros.scans.zbuffer import Rectangles, nearest_rectangles

# The share by which nearness can change from one sample to the next on one surface; less if it is a guess.
STEEPEST_PATCH, STEEPEST_GUESS = 0.25, 0.04
# A guess that the camera would see magnified by more than this is left out: it would hide much, on little evidence.
MOST_MAGNIFIED_GUESS = 2.5
LARGEST_PATCH_PX = 256
COLUMN_STRIDE = 4


class Splatted(NamedTuple):
    """Each pixel shows a `patch`, and each patch is one of the panorama's `samples`. Patch 0 is none, at 0."""

    inverse_depth: Array
    patch: Array
    samples: Array


def in_camera(pose: Array, azimuths: Array, elevations: Array, nearness: Array) -> Array:
    """[3, H, W] points, each times its nearness, so that those at infinity are finite too."""
    pose = pose.astype(np.float32)[:3, :, None, None]
    level = pose[:, 0] * np.cos(azimuths) + pose[:, 1] * np.sin(azimuths)
    points = level * np.cos(elevations)[:, None]
    points += pose[:, 2] * np.sin(elevations)[:, None]
    points += pose[:, 3] * nearness
    return np.asarray(points)


@lru_cache(maxsize=16)
def view_bounds(camera: Camera) -> tuple[float, float, float, float]:
    """The least and greatest x, and then y, that the camera sees at z = 1."""
    x, y = (np.nan_to_num(part) for part in camera.rays())
    return float(x.min()), float(x.max()), float(y.min()), float(y.max())


def cells_in_view(layout: Layout, camera: Camera, pose: Array) -> tuple[slice, Array]:
    """The rows and the columns of the grid that may show in the camera."""
    grid = layout.grid
    columns = np.arange(0, grid.columns, COLUMN_STRIDE)
    nearness = 1 / layout.cells[0, :, ::COLUMN_STRIDE]
    x, y, z = in_camera(pose, grid.azimuth_at(columns).astype(np.float32), layout.rows[0, :, 0], nearness)
    left, right, top, bottom = view_bounds(camera)
    ahead = np.maximum(z, 1e-3)
    outside = np.hypot(x - (x / ahead).clip(left, right) * ahead, y - (y / ahead).clip(top, bottom) * ahead)
    margin = 1.5 * (layout.rows[1:3].max(0) + COLUMN_STRIDE * grid.column_width) * np.hypot(1, max(-left, right))
    seen = (outside < margin) & (z > 0)
    rows = np.flatnonzero(seen.any(1))
    near = np.flatnonzero(seen.any(0))[:, None] * COLUMN_STRIDE + np.arange(-COLUMN_STRIDE, COLUMN_STRIDE)
    wanted = np.unique(near % grid.columns if grid.wraps else near.clip(0, grid.columns - 1))
    return slice(rows[0], rows[-1] + 1) if len(rows) else slice(0, 0), wanted


def gentler_slope(values: Array, axis: int, limit: Array) -> Array:
    """Of the two one-sided differences, the smaller; 0 where they differ in sign. Exact on planes, flat at edges."""
    steps = np.diff(values, axis=axis, prepend=values.take([0], axis), append=values.take([-1], axis))
    before, after = (steps[:-1], steps[1:]) if axis == 0 else (steps[:, :-1], steps[:, 1:])
    slope = np.maximum(np.minimum(before, after), np.minimum(np.maximum(before, after), 0))
    return np.asarray(np.maximum(np.minimum(slope, limit), -limit))


def projected(points: Array, nearness: Array, camera: Camera) -> Array:
    """Column, row and inverse depth; NaN behind the camera."""
    np.copyto(points[2], np.nan, where=points[2] < NEAREST_Z_M * nearness)
    points[0], points[1] = camera.project(points)
    np.divide(nearness, points[2], out=points[2])
    return points.reshape(3, -1)


def pixel_span(centre: Array, reach: Array, size: int) -> tuple[Array, Array]:
    """The first pixel that a patch touches, and their count. `fmax` turns NaN into none.

    Touching is enough, so that no crack lets the background through, and no obstacle is drawn too thin.
    """
    reach = np.minimum(reach + 1, LARGEST_PATCH_PX) * np.float32(0.5)
    first, end = (
        np.fmin(np.fmax(np.ceil(edge), 0), size).astype(np.int32) for edge in (centre - reach, centre + reach)
    )
    return first, end - first


def image_planes(centre: Array, across: Array, up: Array, reach: Array) -> Array:
    """[3, 1 + N]: inverse depth, which is linear over the image of a plane, as a * column + b * row + c."""
    area = across[0] * up[1] - across[1] * up[0]
    slopes = np.stack([across[2] * up[1] - up[2] * across[1], up[2] * across[0] - across[2] * up[0]]) / area
    # A patch that is seen edge-on must not stray far from its own depth in the pixels that it touches.
    stray = (np.abs(slopes) * (reach[:2] + 1)).sum(0)
    slopes *= np.minimum(np.minimum(4 * reach[2], centre[2] / 2) / stray, 1)
    planes = np.zeros((3, len(area) + 1), np.float32)
    np.copyto(planes[:2, 1:], slopes, where=np.isfinite(slopes))
    planes[2, 1:] = centre[2] - (planes[:2, 1:] * centre[:2]).sum(0)
    return planes


def splat(panorama: Panorama, layout: Layout, camera: Camera, pose: Array) -> Splatted | None:
    """`pose` is the camera's from the LiDAR's frame. None if nothing is in view."""
    cell_rows, cell_columns = cells_in_view(layout, camera, pose)
    if not len(cell_columns):
        return None
    panorama.fill(cell_columns)
    rows = np.arange(cell_rows.start * panorama.down, cell_rows.stop * panorama.down)
    columns = (cell_columns[:, None] * panorama.across + np.arange(panorama.across)).ravel()
    nearness = panorama.nearness[rows[0] : rows[-1] + 1].take(columns, axis=1)
    azimuths, elevations = panorama.azimuths[columns], panorama.elevations[rows]
    column_step = np.float32(panorama.grid.column_width / panorama.across)
    row_steps = np.diff(panorama.grid.elevation_at(np.arange(rows[0] - 1, rows[-1] + 2) / panorama.down))
    row_steps = np.maximum(row_steps[:-1], row_steps[1:]).astype(np.float32)

    def seen(azimuths: Array, elevations: Array, nearness: Array) -> Array:
        return projected(in_camera(pose, azimuths, elevations, nearness), nearness, camera)

    with np.errstate(all="ignore"):
        points = in_camera(pose, azimuths, elevations, nearness)
        is_guess = panorama.state[rows[0] : rows[-1] + 1].take(columns, axis=1) != PUBLISHED
        points[2][is_guess & (np.einsum("ihw,ihw->hw", points, points) < MOST_MAGNIFIED_GUESS**-2)] = np.nan
        steepest = nearness * np.where(is_guess, np.float32(STEEPEST_GUESS), np.float32(STEEPEST_PATCH))
        centre = projected(points, nearness, camera)
        across = seen(azimuths + column_step, elevations, nearness + gentler_slope(nearness, 1, steepest)) - centre
        up = seen(azimuths, elevations + row_steps, nearness + gentler_slope(nearness, 0, steepest)) - centre
        reach = np.abs(across) + np.abs(up)
        (left, widths), (top, heights) = (
            pixel_span(centre[axis], reach[axis], size) for axis, size in enumerate((camera.width, camera.height))
        )
        shown = np.flatnonzero((widths > 0) & (heights > 0))
        if not len(shown):
            return None
        rectangles = Rectangles(*(part.take(shown) for part in (left, top, widths, heights)))
        planes = image_planes(*(part.take(shown, axis=1) for part in (centre, across, up, reach)))
    patch = nearest_rectangles(rectangles, centre[2].take(shown), camera.shape)
    pixel_rows, pixel_columns = np.indices(camera.shape, np.float32, sparse=True)
    inverse_depth = planes[0].take(patch) * pixel_columns
    inverse_depth += planes[1].take(patch) * pixel_rows
    inverse_depth += planes[2].take(patch)
    samples = (rows[:, None] * panorama.shape[1] + columns).take(shown)
    return Splatted(inverse_depth, patch, np.r_[0, samples])
