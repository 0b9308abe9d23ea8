"""What earlier sweeps add to this one. The present sweep always wins, and a hole that opens in it stays a hole.

Earlier returns join a scan without rings, whose gaps they narrow. In any scan, nothing is filled in behind an earlier
return that all the present rays have missed.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.base.history import Earlier, Past
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.comparison import AMONG, BEFORE, BEFORE_BY, BEHIND, USELESS, Compared, Present
from depth_completion_ros.scans.layout import Layout, lay_out
from depth_completion_ros.settings import CompletionSettings

# A sweep agrees with this one if this share of its returns on upright surfaces does, to within this share of their
# range and the noise. Without a pose, it takes more to believe that the scanner stood still.
WITH_A_POSE, WITHOUT_A_POSE, NOISE_M = (0.7, 0.03), (0.85, 0.012), 0.02
RETURNS_COMPARED, FEWEST_UPRIGHT, UPRIGHT = 1000, 30, 0.1
# A thing has this many returns within a few cells and this share of their range. Fewer are rain or dust.
FEWEST_ON_A_THING, THING_CELLS, THING_DEPTH = 3, 4, 0.04
# These bound the time. A denser scanner's earlier sweeps are thinned.
MOST_RECALLED, MOST_JOINED = 250_000, 70_000
# Returns from other places are no truer than their poses, so they join only while the cells stay this wide.
FINEST_ON_THE_MOVE = math.radians(0.8)
STILL_M, STILL_DEG = 0.01, 0.1


class Recalled(NamedTuple):
    """The `points` [3, N] that have joined the sweep in `layout`. No fill of a cell may lie beyond `farthest_m`."""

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


def moved(frames: tuple[Earlier, ...], stride: int) -> tuple[Array, Array]:
    """Every so many of their returns in the present frame, and where each frame's end."""
    ends = np.cumsum([math.ceil(frame.measured.shape[1] / stride) for frame in frames])
    points = np.empty((3, ends[-1]), f32)
    for frame, first in zip(frames, [0, *ends[:-1].tolist()], strict=True):
        move(np.require(frame.measured, f32, ["C", "W"]), stride, pose_of(frame), first, points)
    return points, ends


def agreeing(present: Present, frames: tuple[Earlier, ...], earlier: Compared, ends: Array) -> int:
    """How many of them, from the newest on. A floor looks the same from anywhere, so it does not count."""
    some = np.arange(0, ends[-1], ends[-1] // (RETURNS_COMPARED * len(frames)) | 1)
    earlier, frame = Compared(*(part.take(some) for part in earlier)), np.searchsorted(ends, some, "right")
    least_m, greatest_m = present.bounds.reshape(2, -1).take(earlier.cell, 1)
    needed, tolerances = np.transpose([WITHOUT_A_POSE if one.now_from_then is None else WITH_A_POSE for one in frames])
    tolerance_m = tolerances.take(frame) * earlier.range_m + NOISE_M
    floors_step = quantile(present.layout.rows[2], 0.5) / np.maximum(-earlier.elevation, 1e-3)
    is_seen = (earlier.cell > 0) & (greatest_m > 0)
    is_upright = is_seen & (greatest_m - least_m < least_m * np.minimum(UPRIGHT, 0.4 * floors_step))
    counts = is_upright if np.count_nonzero(is_upright) > FEWEST_UPRIGHT * len(frames) else is_seen
    agrees = counts & (earlier.range_m > least_m - tolerance_m) & (earlier.range_m < greatest_m + tolerance_m)
    shares = np.bincount(frame, agrees, len(frames)) / np.maximum(np.bincount(frame, counts, len(frames)), 1)
    return int(np.argmin(np.append(shares >= needed, False)))


def on_things(earlier: Compared, chosen: Array, columns: int) -> Array:
    """Those of these indices that have company."""
    places = earlier.x[chosen] / columns, earlier.y[chosen] / THING_CELLS, np.log(earlier.range_m[chosen]) / THING_DEPTH
    across, up, away = (np.floor(place).astype(np.int64) for place in places)
    _, voxel, counts = np.unique((across << 40) + (up << 20) + away, return_inverse=True, return_counts=True)
    return np.asarray(chosen[counts[voxel] >= FEWEST_ON_A_THING])


def where_things_have_gone(present: Present, body: Array) -> Array:
    """Without rings, no ray meets an earlier one exactly. But several pass through a wide thing that has moved."""
    square = np.ones((3, 3), np.uint8)
    inside = cv2.erode(cv2.morphologyEx(body, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)), square)
    gone = cv2.dilate(inside & present.layout.has_return.view(np.uint8), square, iterations=2)
    # And all that hangs together with that, as a walker's arms and legs do.
    _, labels = cv2.connectedComponents(cv2.dilate(body, square) | gone)
    is_gone = np.bincount(labels[gone > 0], minlength=labels.max() + 1) > 0
    return cv2.dilate(is_gone[labels].view(np.uint8), square).view(bool)


def hidden_by_newcomers(present: Present, earlier: Compared, frame: Array) -> Array:
    """Which lie behind a present return that their own sweep saw nothing of. Other far ones saw past an edge."""
    layout, window = present.layout, np.ones((present.reach_cells,) * 2, np.uint8)
    nearest_m = np.full((frame[-1] + 1, *layout.grid.shape), np.inf, f32)
    at = frame * layout.has_return.size + earlier.cell
    np.minimum.at(nearest_m.ravel(), at, np.nan_to_num(earlier.range_m, nan=np.inf))
    now_m = np.where(layout.has_return, layout.cells[0] * (1 + BEFORE_BY), f32(np.inf))
    for image in nearest_m:
        image[:] = cv2.erode(np.where(now_m < cv2.erode(image, window), now_m, f32(np.inf)), window)
    return np.asarray(earlier.range_m > nearest_m.take(at))


def room_to_join(layout: Layout, count: int, frames: tuple[Earlier, ...]) -> int:
    """How many returns a sweep of `count` may take in."""
    poses = np.array([pose_of(frame) for frame in frames]) - np.eye(4)
    is_still = np.abs(poses[:, :3, 3]).max() < STILL_M and np.abs(poses[:, :3, :3]).max() < math.radians(STILL_DEG)
    most = math.inf if is_still else count * (layout.grid.column_width / FINEST_ON_THE_MOVE) ** 2
    return int(min(most, MOST_JOINED)) - count if layout.grid.ring_steps is None else 0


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
    kind[before := on_things(earlier, before, THING_CELLS * stride)] = BEFORE
    if present.layout.grid.ring_steps is None and len(before):
        is_gone = where_things_have_gone(present, present.cells_of(earlier, before)).take(earlier.cell)
        # Along its outline, such a thing lies among the present returns, but before the farther of them.
        is_nearer = earlier.range_m * (1 + BEFORE_BY) < present.bounds[1].take(earlier.cell)
        kind[is_gone & (is_nearer | (kind == BEFORE))] = USELESS
    return earlier._replace(kind=kind)


def joining(present: Present, earlier: Compared, ends: Array, room: int) -> Array:
    """The indices of those that join the sweep: first what it has missed, and then the newest of the others."""
    ends = ends[: int(np.searchsorted(ends, room)) + 1]
    frame = np.repeat(range(len(ends)), np.diff(ends, prepend=0))
    newer = earlier.first(len(frame))
    kind = newer.kind * ~hidden_by_newcomers(present, newer, frame)
    return np.concatenate([np.flatnonzero(mask) for mask in (earlier.kind == BEFORE, kind == BEHIND, kind == AMONG)])[
        :room
    ]


def recall(points: Array, layout: Layout, past: Past, settings: CompletionSettings) -> Recalled:
    """`points` are the present returns, which `layout` holds."""
    alone, count = Recalled(layout, points[:, :0], points[0, :0]), points.shape[1]
    # Standing still, a scanner with rings only repeats its rays.
    if not past.frames or (layout.grid.ring_steps is not None and past.frames[0].now_from_then is None):
        past.report(0)
        return alone
    present, stride = Present(layout), sum(frame.measured.shape[1] for frame in past.frames) // MOST_RECALLED | 1
    # A few more returns would not be worth a second layout.
    will_join = (room := room_to_join(layout, count, past.frames)) > count / 2
    if will_join:
        present.open_the_patterns_holes(moved(past.frames[:1], 1)[0])
    earlier_points, ends = moved(past.frames, stride)
    earlier = present.compared(earlier_points)
    ends = ends[: agreeing(present, past.frames, earlier, ends)]
    past.report(len(ends))
    if not len(ends):
        return alone
    earlier = sort_out(present, earlier.first(ends[-1]), stride, settings)
    before = np.flatnonzero(earlier.kind == BEFORE)
    if not will_join:
        limits_m = farthest_in_cells(layout, earlier_points[:, before], earlier.range_m[before], stride + 2)
        return alone._replace(farthest_m=limits_m)

    joined = joining(present, earlier, ends, room)
    ages_s = np.array([frame.age_s for frame in past.frames], f32).take(np.searchsorted(ends, joined, "right"))
    layout = lay_out(np.hstack([points, remembered := earlier_points.take(joined, 1)]), None, may_have_rings=False)
    # What the present returns hide is never published, however likely it is to show between them.
    behind = joined[earlier.kind[joined] == BEHIND]
    range_m = np.r_[earlier.range_m[before], present.bounds[1].take(earlier.cell[behind])]
    limits_m = farthest_in_cells(layout, earlier_points[:, np.r_[before, behind]], range_m, 3)
    return Recalled(layout, remembered, ages_s, limits_m)
