"""A range image's samples as small patches of plane, as a camera sees them."""

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arithmetic import HALF, ONE, formula
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import NEAREST_Z_M
from depth_completion_ros.scans.gate import PUBLISHED
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.rays import RangeImage

# Two samples lie on one surface if their inverse ranges differ by the first share, or by up to the second where the
# next step is like this one, as on a floor far away.
JOINED_WITHIN, JOINED_ON_A_SLOPE = f32(0.04), f32(0.3)
# A guess that the camera would see magnified by more than this is left out: it would hide much, on little evidence.
MOST_MAGNIFIED_GUESS = 2.5
COLUMN_STRIDE = 8


@lru_cache(maxsize=16)
def view_bounds(camera: Camera) -> tuple[float, float, float, float]:
    """The least and greatest x, and then y, that the camera sees at z = 1."""
    x, y = (np.nan_to_num(part) for part in camera.rays())
    return float(x.min()), float(x.max()), float(y.min()), float(y.max())


def level_directions(pose: Array, azimuths: Array) -> Array:
    """[3, W], in the camera's axes."""
    return np.asarray(pose[:3, :1] * np.cos(azimuths) + pose[:3, 1:2] * np.sin(azimuths), f32)


@formula
def in_camera(
    pose: Array, level: Array, column: int, cosine: f32, sine: f32, inverse_range: f32
) -> tuple[f32, f32, f32]:
    """The point times its inverse range, so that one at infinity is finite too."""
    return (
        level[0, column] * cosine + pose[0, 2] * sine + pose[0, 3] * inverse_range,
        level[1, column] * cosine + pose[1, 2] * sine + pose[1, 3] * inverse_range,
        level[2, column] * cosine + pose[2, 2] * sine + pose[2, 3] * inverse_range,
    )


@compiled
def mark_in_view(
    range_m: Array, elevations: Array, margins: Array, pose: Array, level: Array, bounds: tuple[float, ...], seen: Array
) -> None:
    left, right, top, bottom = bounds
    for row in range(len(seen)):
        cosine, sine = np.cos(elevations[row]), np.sin(elevations[row])
        for column in range(seen.shape[1]):
            x, y, z = in_camera(pose, level, column, cosine, sine, ONE / range_m[row, column * COLUMN_STRIDE])
            outside = max(max(left * z - x, x - right * z), max(top * z - y, y - bottom * z))
            seen[row, column] = (outside < margins[row]) & (z > 0)


def cells_in_view(layout: Layout, camera: Camera, pose: Array) -> tuple[range, Array]:
    """The rows and the columns of the grid that may show in the camera."""
    grid, bounds = layout.grid, view_bounds(camera)
    level = level_directions(pose, grid.azimuth_at(np.arange(0, grid.columns, COLUMN_STRIDE)))
    stretch = math.hypot(1, max(map(abs, bounds)))
    margins = (layout.rows[1:3].max(0).ravel() + COLUMN_STRIDE * grid.column_width) * stretch
    seen = np.empty((grid.shape[0], level.shape[1]), bool)
    mark_in_view(layout.cells[0], layout.rows[0].ravel(), margins.astype(f32), pose, level, bounds, seen)
    rows, wanted = np.flatnonzero(seen.any(1)), np.zeros(grid.columns, bool)
    near = np.flatnonzero(seen.any(0))[:, None] * COLUMN_STRIDE + np.arange(-COLUMN_STRIDE, COLUMN_STRIDE)
    wanted.put(near, True, mode="wrap" if grid.wraps else "clip")
    if not len(columns := np.flatnonzero(wanted)):
        return range(0), columns
    # From the start of a run, so that a view across the grid's seam is one too.
    start = np.diff(columns, prepend=columns[-1] - grid.columns).argmax()
    return range(rows[0], rows[-1] + 1), np.roll(columns, -int(start))


@formula
def are_joined(before: f32, own: f32, other: f32, beyond: f32) -> Any:
    step, size = other - own, min(own, other)
    goes_on = max((own - before) * step, (beyond - other) * step) > HALF * step * step
    return abs(step) < (JOINED_ON_A_SLOPE if goes_on else JOINED_WITHIN) * size


@compiled
def find_joins(padded: Array, joins: Array) -> None:
    """Whether each sample lies on one surface with the next above, and the next across. `padded` has two more."""
    for row in range(1, len(padded) - 2):
        before, own, other, beyond = padded[row - 1], padded[row], padded[row + 1], padded[row + 2]
        for column in range(len(own)):
            joins[0, row, column] = are_joined(before[column], own[column], other[column], beyond[column])
        for first in range(len(own) - 3):
            at = u64(first + 1)
            joins[1, row, at] = are_joined(own[first], own[at], own[u64(first + 2)], own[u64(first + 3)])


@compiled
def place_corners(
    padded: Array,
    joins: Array,
    label: Array,
    first_row: int,
    edges: Array,
    pose: Array,
    levels: Array,
    corners: Array,
) -> None:
    """`corners` is [4, 3, rows, W]: x and y at z = 1, and inverse depth. NaN is behind the camera, or too magnified.

    The samples round a corner that lie on one surface all put it in one place, so no crack opens between them.
    """
    width = corners.shape[3]
    mean = np.empty(width, f32)
    for row in range(corners.shape[2]):
        at = first_row + row + 2
        for corner in range(4):
            up, across = corner >> 1, corner & 1
            own, other, upwards = padded[at], padded[at - 1 + 2 * up], joins[0, at - 1 + up]
            own_across, other_across = joins[1, at], joins[1, at - 1 + 2 * up]
            for column in range(width):
                here, beside, link = u64(column + 2), u64(column + 1 + 2 * across), u64(column + 1 + across)
                to_side, to_other = f32(own_across[link]), f32(upwards[here])
                to_diagonal = max(to_side * f32(upwards[beside]), to_other * f32(other_across[link]))
                total = own[here] + to_side * own[beside] + to_other * other[here] + to_diagonal * other[beside]
                mean[column] = total / (ONE + to_side + to_other + to_diagonal)
            elevation, level, labels = edges[first_row + row + up], levels[across], label[first_row + row]
            xs, ys, zs = corners[corner, 0, row], corners[corner, 1, row], corners[corner, 2, row]
            cosine, sine = np.cos(elevation), np.sin(elevation)
            for column in range(width):
                x, y, z = in_camera(pose, level, column, cosine, sine, mean[column])
                is_magnified = (labels[column] != PUBLISHED) & (x * x + y * y + z * z < f32(MOST_MAGNIFIED_GUESS**-2))
                scale = ONE / (f32(np.nan) if is_magnified | (z < f32(NEAREST_Z_M) * mean[column]) else z)
                xs[column], ys[column], zs[column] = x * scale, y * scale, mean[column] * scale


class Corners:
    """Of the patches, each of which reaches half way to the samples round it. `pose` is float32, and the camera's."""

    def __init__(self, range_image: RangeImage, azimuth_step: float, camera: Camera, pose: Array) -> None:
        self._label, self._camera, self._pose = range_image.rays.label, camera, pose
        self._padded = cv2.copyMakeBorder(range_image.rays.inverse_range, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
        self._joins = np.zeros((2, *self._padded.shape), bool)
        find_joins(self._padded, self._joins)
        heights = range_image.elevations
        # The outermost reach no further than they would with square samples.
        self._edges = np.r_[
            heights[0] - azimuth_step / 2, (heights[:-1] + heights[1:]) / 2, heights[-1] + azimuth_step / 2
        ].astype(f32)
        self._levels = np.stack(
            [level_directions(pose, range_image.azimuths + side * azimuth_step) for side in (-0.5, 0.5)]
        )

    def of_rows(self, rows: range) -> Array:
        """[4, 3, N]."""
        corners = np.empty((4, 3, len(rows), self._label.shape[1]), f32)
        place_corners(
            self._padded, self._joins, self._label, rows.start, self._edges, self._pose, self._levels, corners
        )
        if not self._camera.lens.is_ideal:
            with np.errstate(all="ignore"):
                corners[:, 0], corners[:, 1] = self._camera.lens.distort(corners[:, 0], corners[:, 1])
        return corners.reshape(4, 3, -1)
