"""A panorama's samples as small patches of plane, z-buffered into a camera."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import NEAREST_Z_M
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.panorama import PUBLISHED, Panorama

# The share by which nearness can change from one sample to the next on one surface; less if it is a guess.
STEEPEST_PATCH, STEEPEST_GUESS = 0.25, 0.04
# A guess that the camera would see magnified by more than this is left out: it would hide much, on little evidence.
MOST_MAGNIFIED_GUESS = 2.5
LARGEST_PATCH_PX = 256
COLUMN_STRIDE = 4


class Splatted(NamedTuple):
    """Images. `sample` is the flat index in the panorama of what each pixel shows, and `covered` whether any."""

    inverse_depth: Array
    sample: Array
    covered: Array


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


def nearest_patches(first: Array, widths: Array, heights: Array, inverse_depth: Array, camera: Camera) -> Array:
    """For each pixel, the index of the nearest rectangle that covers it; -1 for none. `first` is its corner."""
    # Positive floats sort as their bits do, so one maximum finds the nearest and carries its index along.
    keys = inverse_depth.view(np.int32).astype(np.int64) << 32 | np.arange(len(first))
    buffer = np.full(camera.width * camera.height, -1, np.int64)
    starts = np.cumsum(widths) - widths
    pixels = np.repeat(first - starts, widths) + np.arange(widths.sum())
    keys, heights = np.repeat(keys, widths), np.repeat(heights, widths)
    for row in range(1, heights.max(initial=0) + 1):
        np.maximum.at(buffer, pixels, keys)
        taller = np.flatnonzero(heights > row)
        pixels, keys, heights = pixels.take(taller) + camera.width, keys.take(taller), heights.take(taller)
    return buffer.astype(np.int32).reshape(camera.shape)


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
        corners = top.take(shown).astype(np.intp) * camera.width + left.take(shown)
        winner = nearest_patches(corners, widths.take(shown), heights.take(shown), centre[2].take(shown), camera)
        covered, patch = winner >= 0, shown.take(winner)

        # Inverse depth is linear over the image of a plane.
        area = across[0] * up[1] - across[1] * up[0]
        slopes = (across[2] * up[1] - up[2] * across[1]) / area, (up[2] * across[0] - across[2] * up[0]) / area
        pixel_rows, pixel_columns = np.indices(camera.shape, np.float32, sparse=True)
        change = slopes[0].take(patch) * (pixel_columns - centre[0].take(patch))
        change += slopes[1].take(patch) * (pixel_rows - centre[1].take(patch))
        limit = np.minimum(reach[2], centre[2] / 2).take(patch)
        inverse_depth = centre[2].take(patch) + np.fmax(np.fmin(change, limit), -limit)
    samples = (rows[:, None] * panorama.shape[1] + columns).ravel()
    return Splatted(inverse_depth, samples.take(patch), covered)
