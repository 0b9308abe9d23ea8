"""The nearest of many small patches of plane at each pixel."""

import math
from itertools import pairwise

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arithmetic import HALF, ONE, ZERO, clip
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.base.threads import in_parallel
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.scans.patches import Corners
from depth_completion_ros.scans.rays import RangeImage

LARGEST_PATCH_PX = f32(256)
# For rounding, and for the bulge of a patch's edge.
OVERLAP_PX = 0.02
# A camera that is mounted apart sees round an edge that may lie anywhere between two rays. So that no obstacle is
# drawn too thin there, the overlap grows with the baseline, up to this much at this length.
MOST_OVERLAP_PX, LONG_BASELINE_M = 0.5, 0.1
# Rows are drawn in runs of this many pixels, because a loop of ever-changing length is twice as slow.
RUN_PX = 4
# A pixel's label rides in the last bits of its inverse depth.
LABEL_MASK = 3
# So many patches' corners stay in a core's cache.
PATCHES_AT_A_TIME = 6000


@compiled
def find_spans(
    corners: Array, axis: int, focal: f32, centre: f32, size: f32, overlap: f32, first: int, spans: Array
) -> None:
    """Along one axis of the image: the first pixel of each patch's bounding box, and the one after it."""
    a, b, c, d = corners[0, axis], corners[1, axis], corners[2, axis], corners[3, axis]
    for patch in range(len(a)):
        low = min(min(a[patch], b[patch]), min(c[patch], d[patch])) * focal + (centre - overlap)
        high = max(max(a[patch], b[patch]), max(c[patch], d[patch])) * focal + (centre + overlap)
        is_drawn = (high - low < LARGEST_PATCH_PX) & (abs(a[patch] + b[patch] + c[patch] + d[patch]) < f32(1e30))
        spans[2 * axis, u64(first + patch)] = np.int32(clip(np.ceil(low), ZERO, size))
        spans[2 * axis + 1, u64(first + patch)] = np.int32(clip(np.ceil(high) if is_drawn else ZERO, ZERO, size))


@compiled
def find_planes(corners: Array, fx: f32, fy: f32, cx: f32, cy: f32, first: int, planes: Array) -> None:
    """Inverse depth is linear over the image of a plane: a * column + b * row + c."""
    count = corners.shape[2]
    # Along each axis: the patch's centre, and its steps across and up.
    parts = np.empty((3, 3, count), f32)
    for axis, scale in enumerate((fx * HALF, fy * HALF, HALF)):
        a, b, c, d = corners[0, axis], corners[1, axis], corners[2, axis], corners[3, axis]
        for patch in range(count):
            rising, falling = d[patch] - a[patch], b[patch] - c[patch]
            parts[axis, 0, patch] = (a[patch] + b[patch] + c[patch] + d[patch]) * (HALF * scale)
            parts[axis, 1, patch], parts[axis, 2, patch] = (rising + falling) * scale, (rising - falling) * scale
    for patch in range(count):
        x, across_x, up_x = parts[0, 0, patch], parts[0, 1, patch], parts[0, 2, patch]
        y, across_y, up_y = parts[1, 0, patch], parts[1, 1, patch], parts[1, 2, patch]
        z, across_z, up_z = parts[2, 0, patch], parts[2, 1, patch], parts[2, 2, patch]
        by_x = across_z * up_y - up_z * across_y
        by_y = up_z * across_x - across_z * up_x
        area = across_x * up_y - across_y * up_x
        # A patch that is seen edge-on must not stray far from its own depth within its bounding box.
        stray = abs(by_x) * (abs(across_x) + abs(up_x)) + abs(by_y) * (abs(across_y) + abs(up_y))
        allowed = clip(f32(4) * (abs(across_z) + abs(up_z)), ZERO, z * HALF)
        scale = np.copysign(clip(allowed / stray, ZERO, ONE / clip(abs(area), f32(1e-9), f32(1e9))), area)
        by_x, by_y, at = by_x * scale, by_y * scale, u64(first + patch)
        planes[0, at], planes[1, at], planes[2, at] = by_x, by_y, z - by_x * (x + cx) - by_y * (y + cy)


@compiled
def draw(spans: Array, planes: Array, labels: Array, band: tuple[int, int], nearest: Array, owners: Array) -> None:
    """Into this band of rows. `nearest` holds floats as int32, which keeps their order. `owners` may be empty."""
    width = nearest.shape[1]
    for patch in range(len(labels)):
        top, bottom = max(spans[2, patch], band[0]), min(spans[3, patch], band[1])
        if top >= bottom:
            continue
        a, b, c, label = planes[0, patch], planes[1, patch], planes[2, patch], labels[patch] & LABEL_MASK
        left, right = spans[0, patch], spans[1, patch]
        while left < right:
            # A run stays within its row, which may be the last of this thread's band.
            start = max(min(left, width - RUN_PX), 0)
            for row in range(top, bottom):
                on_row = b * f32(row) + c
                for step in range(RUN_PX):
                    at, column = (u64(row), u64(start + step)), start + step
                    bits = f32(a * f32(column) + on_row).view(np.int32)
                    offer = np.int32(bits & ~LABEL_MASK | label if (column >= left) & (column < right) else 0)
                    if len(owners) and offer > nearest[at]:
                        owners[at] = patch
                    nearest[at] = max(nearest[at], offer)
            left += RUN_PX


class Patches:
    """A range image in a camera. `pose` is float32, and the camera's from the range image's frame."""

    def __init__(self, range_image: RangeImage, azimuth_step: float, camera: Camera, pose: Array, threads: int) -> None:
        self._labels, self._shape, self._threads = range_image.rays.label.ravel(), camera.shape, threads
        self._spans = np.empty((4, self._labels.size), np.int16)
        self._planes = np.empty((3, self._labels.size), f32)
        fx, fy, cx, cy, height, width = map(f32, (camera.fx, camera.fy, camera.cx, camera.cy, *camera.shape))
        corners, (down, across) = Corners(range_image, azimuth_step, camera, pose), range_image.rays.label.shape
        overlap = f32(np.interp(np.linalg.norm(pose[:3, 3]), [0, LONG_BASELINE_M], [OVERLAP_PX, MOST_OVERLAP_PX]))
        step = math.ceil(PATCHES_AT_A_TIME / across)

        def project(job: int) -> None:
            for row in range(job * step, down, threads * step):
                some = corners.of_rows(range(row, min(row + step, down)))
                find_spans(some, 0, fx, cx, width, overlap, row * across, self._spans)
                find_spans(some, 1, fy, cy, height, overlap, row * across, self._spans)
                find_planes(some, fx, fy, cx, cy, row * across, self._planes)

        in_parallel(project, range(threads), threads)

    def nearest(self) -> tuple[Array, Array]:
        """Each pixel's inverse depth and label. Both are 0 where no patch shows."""
        bits = self._drawn(np.empty((0, 0), np.int32))
        return bits.view(f32), bits.astype(np.int8) & LABEL_MASK

    def owners(self) -> Array:
        """The index of the patch that each pixel shows; 0 for none too."""
        owners = np.zeros((self._shape[0], max(self._shape[1], RUN_PX)), np.int32)
        self._drawn(owners)
        return owners[:, : self._shape[1]]

    def _drawn(self, owners: Array) -> Array:
        height, width = self._shape
        nearest, tops = np.zeros((height, max(width, RUN_PX)), np.int32), np.sort(self._spans[2, ::61])
        tops = tops[(tops > 0) & (tops < height)]
        borders = [
            0,
            *(int(tops[len(tops) * job // self._threads]) for job in range(1, self._threads) if len(tops)),
            height,
        ]
        in_parallel(
            lambda band: draw(self._spans, self._planes, self._labels, band, nearest, owners),
            list(pairwise(borders)),
            self._threads,
        )
        return np.ascontiguousarray(nearest[:, :width])
