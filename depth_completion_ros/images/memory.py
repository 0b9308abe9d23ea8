"""What a depth camera's earlier frames say against this frame's fills. They never add one."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array, is_measured
from depth_completion_ros.base.history import Earlier, Past
from depth_completion_ros.base.masks import occupied_cells, opened, spread, square
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import NEAREST_Z_M, project, transformed
from depth_completion_ros.images.cells import NOTHING_M, Cells, nearest_in_cells

# As shares of the depth: the noise, its growth with each metre, and the distance to another surface.
NOISE, NOISE_A_METRE, OTHER_SURFACE = 0.03, 0.004, 0.1
# A frame agrees with the present one when this share of the points that both saw do, out of about so many.
AGREEING_SHARE, PROBES, FEWEST_PROBES = 0.7, 400, 12
# These bound the time. With many holes, only some of the frames are asked.
MOST_LOOKUPS, FEWEST_FRAMES, MOVED_FRAMES = 24_000, 4, 3
# In cells. An opening of this size is no mere drop-out.
WIDE_OPENING = 3
# Where so many open at once, they are the camera's habit, and one stands out only by this many times their area.
MANY_OPENINGS, STANDS_OUT = 6, 4


class Vetoes(NamedTuple):
    """Masks of empty cells."""

    obstacle: Array
    """Something nearer than the fill was just measured there."""
    opening: Array
    """The hole has opened in a surface that was steadily seen, so something may have come too near to measure."""


class Recollection(NamedTuple):
    """The earlier frames that fit the present one, and what `moved_here` makes of them."""

    frames: Sequence[Earlier]
    camera: Camera | None
    moved_m: Array


def recall(past: Past, camera: Camera | None, measured_m: Array, cells: Cells) -> Recollection:
    frames = past.frames[: count_agreeing(past.frames, camera, measured_m)]
    past.report(len(frames))
    return Recollection(frames, camera, moved_here(frames, camera, cells))


def vetoes_of(recollection: Recollection, fill_m: Array, cells: Cells) -> Vetoes:
    (frames, camera, moved_m), holes = recollection, np.flatnonzero(cells.empty)
    if not frames or not len(holes):
        return Vetoes(*np.zeros((2, *cells.empty.shape), bool))
    rows, columns = (place * cells.size_px for place in np.divmod(holes, cells.empty.shape[1]))
    asked, own_m = evenly(frames, max(MOST_LOOKUPS // len(holes), FEWEST_FRAMES)), fill_m[rows, columns]
    ratios = depth_ratios(asked, camera, rows, columns, own_m)

    last_m = np.minimum(moved_m.take(holes), last_in_line(asked, camera, ratios, own_m, cells.size_px))
    # What is still measured next door has not gone into the hole: that is the poses' error, or an edge's jitter.
    known_m = np.minimum(own_m, cv2.erode(cells.nearest_m, square(7)).take(holes))
    obstacle, was_steady = np.zeros((2, *cells.empty.shape), bool)
    obstacle.ravel()[holes] = last_m < (1 - OTHER_SURFACE) * known_m
    was_steady.ravel()[holes] = steadily_seen(ratios, own_m)
    return Vetoes(obstacle, openings(was_steady, cells))


def count_agreeing(frames: Sequence[Earlier], camera: Camera | None, depth_m: Array) -> int:
    """Of the newest frames. This is what finds a camera that moves without poses, and poses that are wrong."""
    if not frames:
        return 0
    step = max(1, round((depth_m.size / PROBES) ** 0.5))
    rows, columns = (place * step for place in np.nonzero(depth_m[::step, ::step]))
    own_m = depth_m[rows, columns]
    ratios = depth_ratios(frames, camera, rows, columns, own_m)
    seen, agreeing = (ratios > 0).sum(1), agree(ratios, own_m).sum(1)
    return int(np.append(agreeing >= np.maximum(AGREEING_SHARE * seen, FEWEST_PROBES), False).argmin())


def evenly(frames: Sequence[Earlier], most: int) -> list[Earlier]:
    """The newest and the oldest are among them."""
    return [frames[round(place)] for place in np.linspace(0, len(frames) - 1, min(most, len(frames)))]


def depth_ratios(frames: Sequence[Earlier], camera: Camera | None, rows: Array, columns: Array, own_m: Array) -> Array:
    """[frames, points]: what was measured towards the points, over their depth then. 0 in a hole, and NaN outside."""
    pixels, then_m = (rows * frames[0].measured.shape[1] + columns)[None], own_m
    if camera and any(frame.now_from_then is not None for frame in frames):
        poses = [np.eye(4) if frame.now_from_then is None else frame.now_from_then for frame in frames]
        x, y = (np.broadcast_to(ray, camera.shape)[rows, columns] for ray in camera.rays())
        points = np.stack([x * own_m, y * own_m, own_m, np.ones_like(own_m)])
        then = np.einsum("fij,jn->ifn", np.linalg.inv(poses)[:, :3].astype(np.float32), points)
        np.maximum(then[2], NEAREST_Z_M, out=then[2])
        x, y = (np.rint(place) for place in camera.project(then))
        inside = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
        pixels = np.where(inside, y, 0).astype(np.int32) * camera.width + np.where(inside, x, 0).astype(np.int32)
        then_m = np.where(inside, then[2], NAN)
    pixels = np.broadcast_to(pixels, (len(frames), len(rows)))
    found_m = np.array([frame.measured.take(there) for frame, there in zip(frames, pixels, strict=True)])
    return np.asarray(np.where(is_measured(found_m), found_m, np.float32(0)) / then_m)


def agree(ratios: Array, own_m: Array) -> Array:
    return np.asarray(np.abs(ratios - 1) < np.minimum(NOISE + NOISE_A_METRE * own_m, OTHER_SURFACE))


def steadily_seen(ratios: Array, own_m: Array) -> Array:
    """The fills that were measured, and never came back after a miss. The frames are newest first."""
    seen, (seen_since, came_back) = agree(ratios, own_m), np.zeros((2, len(own_m)), bool)
    for is_seen, is_hole in zip(seen, ratios == 0, strict=True):  # NumPy's accumulate is ten times as slow
        came_back |= is_hole & seen_since
        seen_since |= is_seen
    return np.asarray(~came_back & (seen.sum(0) >= min(2, len(ratios))))


def openings(was_steady: Array, cells: Cells) -> Array:
    wide = opened(was_steady, WIDE_OPENING)
    count, labels = cv2.connectedComponents(wide.view(np.uint8))
    areas = np.bincount(labels[wide], minlength=count)
    usual = np.sort(areas)[-MANY_OPENINGS:][0]
    return spread((areas > STANDS_OUT * usual).take(labels), cells.empty, WIDE_OPENING)


def parallax_px(frames: Sequence[Earlier], camera: Camera | None) -> Array:
    """How far the camera's travel since each frame can move a point at one metre."""
    travel_m = [0 if frame.now_from_then is None else math.hypot(*frame.now_from_then[:3, 3]) for frame in frames]
    return np.array(travel_m) * (camera.fx if camera else 0)


def last_in_line(frames: Sequence[Earlier], camera: Camera | None, ratios: Array, own_m: Array, cell_px: int) -> Array:
    """What was last measured towards each fill, or `NOTHING_M`. From another place, that is not in its way now."""
    newest = (ratios > 0).argmax(0)
    ratio = ratios[newest, np.arange(len(newest))]
    in_line = parallax_px(frames, camera)[newest] * (1 - ratio) < cell_px * own_m * ratio
    return np.where(in_line, ratio * own_m, NOTHING_M)


def moved_here(frames: Sequence[Earlier], camera: Camera | None, cells: Cells) -> Array:
    """Of the frames from other places: the nearest measurement that now lies in each cell, or `NOTHING_M`."""
    is_moved = parallax_px(frames, camera) > cells.size_px * cells.nearest_m.min()
    if not camera or not is_moved.any():
        return np.full_like(cells.nearest_m, NOTHING_M)
    # In cells of twice the size, for speed.
    coarse, (height, width), clouds = camera.scaled(0.5 / cells.size_px), cells.empty.shape, []
    for frame in evenly(list(compress(frames, is_moved)), MOVED_FRAMES):
        assert frame.now_from_then is not None
        thinned_m = frame.measured[:: cells.size_px, :: cells.size_px].copy()
        then_m = nearest_in_cells(thinned_m, thinned_m > 0, 2)
        points = coarse.back_project(np.where(then_m < NOTHING_M, then_m, NAN)).reshape(3, -1)
        clouds.append(transformed(frame.now_from_then, points))
    returns = project(np.hstack(clouds), coarse)
    image = returns.image(coarse.shape, occupied_cells(cells.empty.view(np.uint8), 2, 2).take(returns.pixel) > 0)
    image[image == 0] = NOTHING_M
    return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[:height, :width]
