"""The nearest of many small patches of plane at each pixel."""

import math

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.geometry.camera import Camera

LARGEST_PATCH_PX = f32(256)
# Rows are drawn in runs of this many pixels, because a loop of ever-changing length is twice as slow.
RUN_PX = 4
# A pixel's label rides in the last bits of its inverse depth.
LABEL_MASK = 3


@compiled
def find_spans(corners: Array, axis: int, focal: f32, centre: f32, size: f32, spans: Array) -> None:
    """Along one axis of the image: the first pixel that each patch touches, and their count. NaN touches none.

    Touching is enough, so that no crack lets the background through, and no obstacle is drawn too thin.
    """
    middles, acrosses, ups, firsts, counts = corners[0, axis], corners[1, axis], corners[2, axis], spans[0], spans[1]
    for patch in range(len(middles)):
        reach = (abs(acrosses[patch] - middles[patch]) + abs(ups[patch] - middles[patch])) * focal
        middle, half = middles[patch] * focal + centre, clamped(reach + f32(1), f32(0), LARGEST_PATCH_PX) * f32(0.5)
        first, end = clamped(np.ceil(middle - half), f32(0), size), clamped(np.ceil(middle + half), f32(0), size)
        firsts[patch], counts[patch] = np.int32(first), np.int32(end - first)


@compiled
def find_planes(corners: Array, fx: f32, fy: f32, cx: f32, cy: f32, planes: Array) -> None:
    """Inverse depth is linear over the image of a plane: a * column + b * row + c."""
    for patch in range(corners.shape[2]):
        x, y, z = corners[0, 0, patch], corners[0, 1, patch], corners[0, 2, patch]
        across_x, up_x = (corners[1, 0, patch] - x) * fx, (corners[2, 0, patch] - x) * fx
        across_y, up_y = (corners[1, 1, patch] - y) * fy, (corners[2, 1, patch] - y) * fy
        across_z, up_z = corners[1, 2, patch] - z, corners[2, 2, patch] - z
        a, b = across_z * up_y - up_z * across_y, up_z * across_x - across_z * up_x
        area = across_x * up_y - across_y * up_x
        # A patch that is seen edge-on must not stray far from its own depth in the pixels that it touches.
        stray = abs(a) * (abs(across_x) + abs(up_x) + f32(1)) + abs(b) * (abs(across_y) + abs(up_y) + f32(1))
        allowed = clamped(f32(4) * (abs(across_z) + abs(up_z)), f32(0), z * f32(0.5))
        scale = np.copysign(clamped(allowed / stray, f32(0), f32(1) / clamped(abs(area), f32(1e-9), f32(1e9))), area)
        a, b = (a * scale, b * scale) if stray < f32(1e30) else (f32(0), f32(0))
        planes[0, patch], planes[1, patch], planes[2, patch] = a, b, z - a * (x * fx + cx) - b * (y * fy + cy)


@compiled
def draw(columns: Array, rows: Array, planes: Array, labels: Array, width: int, nearest: Array, owners: Array) -> None:
    """`nearest` holds floats as int32, which keeps the order of positive ones. `owners` may be empty."""
    for patch in range(len(labels)):
        a, b, c, label = planes[0, patch], planes[1, patch], planes[2, patch], labels[patch] & LABEL_MASK
        left, right = columns[0, patch], columns[0, patch] + columns[1, patch]
        while left < right:
            for row in range(rows[0, patch], rows[0, patch] + rows[1, patch]):
                on_row = b * f32(row) + c
                for step in range(RUN_PX):
                    at, bits = u64(row * width + left + step), f32(a * f32(left + step) + on_row).view(np.int32)
                    offer = np.int32(bits & ~LABEL_MASK | label if left + step < right else 0)
                    if len(owners) and offer > nearest[at]:
                        owners[at] = patch
                    nearest[at] = max(nearest[at], offer)
            left += RUN_PX


class Patches:
    """`corners` is [3, 3, N]: each patch's centre and its steps across and up, as x and y at z = 1 and inverse depth.

    `labels` are int8, from 0 to 3.
    """

    def __init__(self, corners: Array, labels: Array, camera: Camera) -> None:
        fx, fy, cx, cy, height, width = map(f32, (camera.fx, camera.fy, camera.cx, camera.cy, *camera.shape))
        (columns, rows), planes = np.empty((2, 2, len(labels)), np.int32), np.empty((3, len(labels)), f32)
        find_spans(corners, 0, fx, cx, width, columns)
        find_spans(corners, 1, fy, cy, height, rows)
        find_planes(corners, fx, fy, cx, cy, planes)
        self._patches, self._shape = (columns, rows, planes, labels), camera.shape

    def nearest(self) -> tuple[Array, Array]:
        """Each pixel's inverse depth and label. Both are 0 where no patch shows."""
        bits = self._drawn(np.empty(0, np.int32))
        return bits.view(f32), bits.astype(np.int8) & LABEL_MASK

    def owners(self) -> Array:
        """The index of the patch that each pixel shows; 0 for none too."""
        owners = np.zeros(self._shape, np.int32)
        self._drawn(owners.ravel())
        return owners

    def _drawn(self, owners: Array) -> Array:
        nearest = np.zeros(math.prod(self._shape) + RUN_PX, np.int32)
        draw(*self._patches, self._shape[1], nearest, owners)
        return nearest[:-RUN_PX].reshape(self._shape)
