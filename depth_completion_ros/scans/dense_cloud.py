"""The 360-degree cloud: the returns, and those filled in between them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.geometry.spherical import cartesian
from depth_completion_ros.scans.gate import PUBLISHED
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.rays import RangeImage
from depth_completion_ros.scans.voxels import first_in_free_voxels, voxel_keys

SMALLEST_VOXEL_M = 1e-3
# Unless a size is given, voxels grow until the filled points are as few as a dense LiDAR's own, which a costmap takes.
AUTOMATIC_VOXELS_M, MOST_AUTOMATIC_POINTS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8), 150_000


class Filled(NamedTuple):
    points: Array
    uncertainty: Array


class RingGaps:
    """What lies between each cell's return and the one above it, which tells where samples would add points."""

    def __init__(self, layout: Layout, samples: int) -> None:
        self._layout, self._supported = layout, layout.may_be_supported
        if samples == 1:
            self._supported &= ~layout.has_return
        self._angles = layout.grid.azimuth_at(np.arange(layout.grid.columns)).astype(np.float32), layout.rows[0]

    @cached_property
    def _corners(self) -> Array:
        corners = cartesian(*self._angles, self._layout.cells[0])
        return self._layout.turned(corners.reshape(3, -1), back=True).reshape(corners.shape)

    @cached_property
    def _squared_length(self) -> Array:
        """Infinite where either end is no return of its own."""
        steps, has_return = np.diff(self._corners, axis=1), self._layout.has_return
        squared = np.full(has_return.shape, np.inf, np.float32)
        np.copyto(squared[:-1], np.einsum("ihw,ihw->hw", steps, steps), where=has_return[:-1] & has_return[1:])
        return squared

    def worth_filling(self, voxel_m: float) -> Array:
        """Not those shorter than a voxel, nor those that join the same two voxels as their neighbour does."""
        if voxel_m <= SMALLEST_VOXEL_M:
            return self._supported
        keys = voxel_keys(self._corners.reshape(3, -1), voxel_m).reshape(self._supported.shape)
        cells = self._supported & (self._squared_length > voxel_m**2)
        same_voxel = keys[:, 1:] == keys[:, :-1]
        cells[:-1, 1:] &= ~(same_voxel[:-1] & same_voxel[1:] & cells[:-1, :-1])
        return np.asarray(cells)


@compiled
def place_samples(samples: Array, inverse_range: Array, around: Array, upwards: Array, points: Array) -> None:
    """`samples` are flat indices in rising order. `around` and `upwards` hold the cosines and sines of their angles."""
    row, width = 0, inverse_range.shape[1]
    for index in range(len(samples)):
        while samples[index] >= (row + 1) * width:
            row += 1
        column = samples[index] - row * width
        range_m = np.float32(1) / inverse_range[row, column]
        level_m, points[2, index] = range_m * upwards[0, row], range_m * upwards[1, row]
        points[0, index], points[1, index] = level_m * around[0, column], level_m * around[1, column]


def published_points(range_image: RangeImage, cells: Array, has_return: Array) -> Filled:
    """The samples of these cells, but for those that a return stands for."""
    down, across = len(range_image.y) // len(cells), len(range_image.x) // cells.shape[1]
    wanted = (range_image.rays.label == PUBLISHED) & cells.repeat(across, 1).repeat(down, 0)
    wanted[::down, across // 2 :: across] &= ~has_return
    samples = np.flatnonzero(wanted)
    around, upwards = (
        np.stack([np.cos(angle), np.sin(angle)]) for angle in (range_image.azimuths, range_image.elevations)
    )
    points = np.empty((3, len(samples)), np.float32)
    place_samples(samples, range_image.rays.inverse_range, around, upwards, points)
    return Filled(points, range_image.rays.uncertainty.take(samples))


def filled_points(range_image: RangeImage, layout: Layout, returns: Array, voxel_m: float) -> Filled:
    """Points are [3, N]."""
    gaps = RingGaps(layout, range_image.rays.label.size // layout.has_return.size)
    sizes_m = [voxel_m] if voxel_m else list(AUTOMATIC_VOXELS_M)
    cells = gaps.worth_filling(sizes_m[0])
    # A cell that is worth filling gives about one point that stays.
    while len(sizes_m) > 1 and np.count_nonzero(cells) > MOST_AUTOMATIC_POINTS:
        del sizes_m[0]
        cells = gaps.worth_filling(sizes_m[0])
    points, uncertainty = published_points(range_image, cells, layout.has_return)
    points = layout.turned(points, back=True)
    for size_m in sizes_m:
        if size_m > SMALLEST_VOXEL_M:
            kept = first_in_free_voxels(points, returns, size_m)
            points, uncertainty = points.take(kept, axis=1), uncertainty.take(kept)
        if len(uncertainty) <= MOST_AUTOMATIC_POINTS:
            break
    return Filled(points, uncertainty)
