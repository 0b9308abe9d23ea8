"""What earlier sweeps add to this one. The present sweep always wins, and a hole that opens in it stays a hole.

Earlier returns join a scan without rings, whose edges they sharpen. In any scan, nothing is filled in behind an earlier
return that all the present rays have missed.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.base.history import Earlier, Past
from depth_completion_ros.base.masks import grown, square
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.accumulation import accumulate
from depth_completion_ros.scans.comparison import BEFORE, BEFORE_BY, USELESS, Compared, Present
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.settings import CompletionSettings

# A sweep agrees with this one if this share of its returns on upright surfaces does, to within this share of their
# range and the noise. It takes more to believe that the scanner stood still, since more returns then join.
MOVING, STANDING, NOISE_M = (0.7, 0.03), (0.85, 0.012), 0.02
RETURNS_COMPARED, FEWEST_UPRIGHT, UPRIGHT_SPREAD = 600, 18, 0.1
# An object has this many returns within a few cells and this share of their range. Fewer are rain or dust.
FEWEST_ON_AN_OBJECT, OBJECT_CELLS, OBJECT_DEPTH = 3, 4, 0.04
# These bound the time. A denser scanner's earlier sweeps are thinned.
MOST_RECALLED, MOST_JOINED = 250_000, 45_000
# Returns from other places are no truer than their poses, so they join only while the cells stay this wide.
FINEST_ON_THE_MOVE = math.radians(0.8)
STILL_M, STILL_DEG = 0.01, 0.1


class Recalled(NamedTuple):
    """`points` [3, N] have joined the sweep in `layout`, and may be shown. No fill lies beyond `farthest_m`."""

    layout: Layout
    points: Array
    ages_s: Array
    farthest_m: Array | float = math.inf


@compiled
def move(measured: Array, stride: int, pose: Array, first: int, points: Array) -> None:
    for index in range((measured.shape[1] + stride - 1) // stride):
        x, y, z = measured[0, index * stride], measured[1, index * stride], measured[2, index * stride]
        for axis in range(3):
            points[axis, first + index] = pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2] * z + pose[axis, 3]


def pose_of(frame: Earlier) -> Array:
    return np.array(np.eye(4) if frame.now_from_then is None else frame.now_from_then, f32, order="C")


def stands_still(frame: Earlier) -> bool:
    change = np.abs(pose_of(frame) - np.eye(4))
    return bool(change[:3, 3].max() < STILL_M and change[:3, :3].max() < math.radians(STILL_DEG))


def returns_in(frames: tuple[Earlier, ...]) -> int:
    return sum(frame.measured.shape[1] for frame in frames)


def moved(frames: tuple[Earlier, ...], stride: int) -> tuple[Array, Array]:
    """Every so many of their returns in the present frame, and where each frame's end."""
    ends = np.cumsum([math.ceil(frame.measured.shape[1] / stride) for frame in frames])
    points = np.empty((3, ends[-1]), f32)
    for frame, first in zip(frames, [0, *ends[:-1].tolist()], strict=True):
        move(np.require(frame.measured, f32, ["C", "W"]), stride, pose_of(frame), first, points)
    return points, ends


def agreeing(present: Present, frames: tuple[Earlier, ...]) -> int:
    """How many of them, from the newest on. A floor looks the same from anywhere, so it does not count."""
    some, ends = moved(frames, returns_in(frames) // (RETURNS_COMPARED * len(frames)) | 1)
    earlier, frame = present.compared(some), np.repeat(range(len(frames)), np.diff(ends, prepend=0))
    least_m, greatest_m = present.bounds.reshape(2, -1).take(earlier.cell, 1)
    needed, tolerances = np.transpose([STANDING if stands_still(one) else MOVING for one in frames])
    tolerance_m = tolerances.take(frame) * earlier.range_m + NOISE_M
    floors_step = quantile(present.layout.rows[2], 0.5) / np.maximum(-earlier.elevation, 1e-3)
    is_seen = (earlier.cell > 0) & present.layout.has_return.take(earlier.cell)
    is_upright = is_seen & (greatest_m - least_m < least_m * np.minimum(UPRIGHT_SPREAD, 0.4 * floors_step))
    counts = is_upright if np.count_nonzero(is_upright) > FEWEST_UPRIGHT * len(frames) else is_seen
    agrees = counts & (earlier.range_m > least_m - tolerance_m) & (earlier.range_m < greatest_m + tolerance_m)
    shares = np.bincount(frame, agrees, len(frames)) / np.maximum(np.bincount(frame, counts, len(frames)), 1)
    return int(np.argmin(np.append(shares >= needed, False)))


def on_objects(earlier: Compared, chosen: Array, columns: int) -> Array:
    """Those of these indices that have company."""
    places = (
        earlier.x[chosen] / columns,
        earlier.y[chosen] / OBJECT_CELLS,
        np.log(earlier.range_m[chosen]) / OBJECT_DEPTH,
    )
    across, up, away = (np.floor(place).astype(np.int64) for place in places)
    _, voxel, counts = np.unique((across << 40) + (up << 20) + away, return_inverse=True, return_counts=True)
    return np.asarray(chosen[counts[voxel] >= FEWEST_ON_AN_OBJECT])


def where_objects_have_gone(present: Present, body: Array) -> Array:
    """Without rings, no ray meets an earlier one exactly. But several pass through a wide object that has moved."""
    inside = cv2.erode(cv2.morphologyEx(body, cv2.MORPH_CLOSE, square(5)), square(3))
    gone = cv2.dilate(inside & present.layout.has_return.view(np.uint8), square(5))
    # And all that hangs together with that, as a walker's arms and legs do.
    _, labels = cv2.connectedComponents(cv2.dilate(body, square(3)) | gone)
    is_gone = np.bincount(labels[gone > 0], minlength=labels.max() + 1) > 0
    return grown(is_gone[labels], 1)


def frames_to_join(layout: Layout, count: int, frames: tuple[Earlier, ...]) -> tuple[Earlier, ...]:
    """The newest, as far as a sweep of `count` returns has room. A few more returns are not worth a second layout."""
    most = math.inf if all(map(stands_still, frames)) else count * (layout.grid.column_width / FINEST_ON_THE_MOVE) ** 2
    if layout.grid.ring_steps is not None or (room := min(most, MOST_JOINED) - count) <= count / 2:
        return ()
    return frames[: max(round(room * len(frames) / returns_in(frames)), 1)]


def while_aligned(present: Present, earlier: Compared, ends: Array) -> Compared:
    """The returns of the newest frames, up to the first that the poses have misplaced."""
    for first, end in pairwise([0, *ends.tolist()]):
        if not present.is_aligned(earlier.cell[first:end], earlier.range_m[first:end]):
            return Compared(*(part[:first] for part in earlier))
    return earlier


def farthest_in_cells(layout: Layout, points: Array, range_m: Array, columns: int) -> Array:
    """A little more than the least `range_m` of the points in each cell. Each counts for so many `columns`."""
    (height, width), (x, y) = layout.grid.shape, layout.grid.place(*spherical(layout.turned(points))[:2])
    image = np.full(height * width, np.inf, f32)
    cells = y.clip(0, height - 1).astype(np.intp) * width + np.rint(x).clip(0, width - 1).astype(np.intp)
    np.minimum.at(image, cells, range_m * (1 + BEFORE_BY))
    return cv2.erode(image.reshape(height, width), np.ones((1, columns), np.uint8))


def sort_out(present: Present, earlier: Compared, stride: int, settings: CompletionSettings) -> Compared:
    """What is out of range, what is rain, and what has gone becomes useless."""
    kind = earlier.kind * ((earlier.range_m > settings.min_range_m) & (earlier.range_m <= settings.max_range_m))
    before = np.flatnonzero(kind == BEFORE)
    kind[before] = USELESS
    kind[before := on_objects(earlier, before, OBJECT_CELLS * stride)] = BEFORE
    if present.layout.grid.ring_steps is None and len(before):
        body = np.zeros(present.layout.grid.shape, np.uint8)
        body.put(earlier.cell[before], 1)
        is_gone = where_objects_have_gone(present, body).take(earlier.cell)
        # Along its outline, such an object lies among the present returns, but before the farther of them.
        is_nearer = earlier.range_m * (1 + BEFORE_BY) < present.bounds[1].take(earlier.cell)
        kind[is_gone & (is_nearer | (kind == BEFORE))] = USELESS
    return earlier._replace(kind=kind)


def recall(points: Array, layout: Layout, past: Past, settings: CompletionSettings) -> Recalled:
    """`points` are the present returns, which `layout` holds."""
    alone, count, frames = Recalled(layout, points[:, :0], points[0, :0]), points.shape[1], past.frames
    # Standing still, a scanner with rings only repeats its rays.
    if not frames or (layout.grid.ring_steps is not None and frames[0].now_from_then is None):
        past.report(0)
        return alone
    if not (frames := frames[: agreeing(present := Present(layout), frames)]):
        past.report(0)
        return alone
    joining = frames_to_join(layout, count, frames)
    frames = joining or frames
    earlier_points, ends = moved(frames, stride := returns_in(frames) // MOST_RECALLED | 1)
    earlier = present.compared(earlier_points)
    earlier = sort_out(present, while_aligned(present, earlier, ends) if joining else earlier, stride, settings)
    past.report(int(np.searchsorted(ends, len(earlier.kind), "right")))
    if not len(earlier.kind):
        return alone
    layout, shown, farthest_m = (
        accumulate(points, layout, earlier_points, earlier) if joining else (layout, ends[:0], math.inf)
    )
    before = np.flatnonzero(earlier.kind == BEFORE)
    before_m = farthest_in_cells(layout, earlier_points[:, before], earlier.range_m[before], stride + 2)
    ages_s = np.array([frame.age_s for frame in frames], f32).take(np.searchsorted(ends, shown, "right"))
    return Recalled(layout, earlier_points.take(shown, 1), ages_s, np.minimum(before_m, farthest_m))
