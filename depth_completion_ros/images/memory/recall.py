"""Asking the earlier frames about this frame's holes."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.history import Earlier, Past
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import project, transformed
from depth_completion_ros.images.cells import NOTHING_M, Cells, grown, nearest_in_cells, opened, spread, square
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.memory.blinking import blinking
from depth_completion_ros.images.memory.impression import CONFIRMED, UNJUDGED, unchanged_cells
from depth_completion_ros.images.memory.sightings import (
    OTHER_SURFACE,
    Sightings,
    depth_ratios,
    evenly,
    places_in,
    tolerance,
)
from depth_completion_ros.images.spacing import occupied_cells

# A frame agrees with the present one when this share of the points that both saw do, out of about so many.
AGREEING_SHARE, PROBES, FEWEST_PROBES = 0.7, 400, 12
# These bound the time. With many holes, only some of the frames are asked.
MOST_LOOKUPS, FEWEST_FRAMES, MOVED_FRAMES = 120_000, 4, 3
# In cells. An opening of this size is no mere drop-out.
WIDE_OPENING = 3


class Recalled(NamedTuple):
    """Two masks of cells, and the verdicts that the last completed frame had on them."""

    confirmed: Array
    vetoed: Array
    last_verdicts: Array


def recall(past: Past, camera: Camera | None, given: Measurements, fill_m: Array, cells: Cells) -> Recalled:
    """`fill_m` is the network's answer."""
    frames = past.frames[: count_agreeing(past.frames, camera, given.depth_m)]
    past.report(len(frames))
    holes = np.flatnonzero(cells.empty)
    nothing = Recalled(np.zeros_like(cells.empty), np.zeros_like(cells.empty), np.full(cells.empty.shape, UNJUDGED))
    if not frames or not len(holes):
        return nothing
    rows, columns = (place * cells.size_px for place in np.divmod(holes, cells.empty.shape[1]))
    asked, own_m = evenly(frames, max(MOST_LOOKUPS // len(holes), FEWEST_FRAMES)), fill_m[rows, columns]
    ratios = depth_ratios(asked, places_in(asked, camera, rows, columns, own_m))
    measured_now = occupied_cells(given.mask, cells.size_px, cells.size_px) > 0
    sightings = Sightings(asked, holes, own_m, ratios, np.abs(ratios - 1) < tolerance(own_m), measured_now)

    # What is still measured next door has not gone into the hole: that is the poses' error, or an edge's jitter.
    known_m = np.minimum(fill_m[:: cells.size_px, :: cells.size_px], cv2.erode(cells.nearest_m, square(7)))
    hidden = cells.empty & (obstacles_m(frames, sightings, camera, cells) < (1 - OTHER_SURFACE) * known_m)
    vetoed = grown(hidden | openings(sightings, cells), 1)
    completed = [frame for frame in frames if frame.impression and frame.impression.fits(cells)]
    if not completed:
        return nothing._replace(vetoed=vetoed)

    last_places = places_in(completed[:1], camera, rows, columns, own_m)
    last = last_places.look_up([completed[0].impression.verdicts], cells.size_px) * np.isfinite(last_places.depth_m)
    last_verdicts = sightings.as_image(last[0], cells)
    # Only the picture can show a thing that has come before a blinking surface.
    if given.rgb is None:
        return Recalled(nothing.confirmed, vetoed, last_verdicts)
    confirmed = blinking(sightings, cells, last_verdicts == CONFIRMED) & ~vetoed
    if confirmed.any():
        confirmed &= unchanged_cells(given.rgb, completed, camera, fill_m, cells)
    return Recalled(confirmed, vetoed, last_verdicts)


def openings(sightings: Sightings, cells: Cells) -> Array:
    """The holes that have opened where a surface was steadily seen."""
    was_steady = sightings.as_image(sightings.was_steady(sightings.agrees), cells)
    return spread(opened(was_steady, WIDE_OPENING), cells.empty, WIDE_OPENING)


def obstacles_m(frames: Sequence[Earlier], sightings: Sightings, camera: Camera | None, cells: Cells) -> Array:
    """The depth of what was last measured in each empty cell, or `NOTHING_M`."""
    newest = (sightings.ratios > 0).argmax(0)
    ratio, fill_m = sightings.ratios[newest, np.arange(len(newest))], sightings.fill_m
    # From another place, what lay before the fill is not in its way now.
    in_line = parallax_px(sightings.frames, camera)[newest] * (1 - ratio) < cells.size_px * fill_m * ratio
    found_m = np.full_like(cells.nearest_m, NOTHING_M)
    found_m.ravel()[sightings.holes] = np.where(in_line, ratio * fill_m, NOTHING_M)
    if camera:
        is_moved = parallax_px(frames, camera) > cells.size_px * cells.nearest_m.min()
        for frame in evenly(list(compress(frames, is_moved)), MOVED_FRAMES):
            np.minimum(found_m, moved_here(frame, camera, cells), out=found_m)
    return found_m


def count_agreeing(frames: Sequence[Earlier], camera: Camera | None, depth_m: Array) -> int:
    """Of the newest frames. This is what finds a camera that moves without poses, and poses that are wrong."""
    if not frames:
        return 0
    step = max(1, round((depth_m.size / PROBES) ** 0.5))
    rows, columns = (place * step for place in np.nonzero(depth_m[::step, ::step]))
    own_m = depth_m[rows, columns]
    ratios = depth_ratios(frames, places_in(frames, camera, rows, columns, own_m))
    seen, agreeing = (ratios > 0).sum(1), (np.abs(ratios - 1) < tolerance(own_m)).sum(1)
    return int(np.append(agreeing >= np.maximum(AGREEING_SHARE * seen, FEWEST_PROBES), False).argmin())


def parallax_px(frames: Sequence[Earlier], camera: Camera | None) -> Array:
    """How far the camera's travel since each frame can move a point at one metre."""
    travel_m = [0 if frame.now_from_then is None else np.linalg.norm(frame.now_from_then[:3, 3]) for frame in frames]
    return np.array(travel_m) * (camera.fx if camera else 0)


def moved_here(frame: Earlier, camera: Camera, cells: Cells) -> Array:
    """The nearest of an earlier frame's measurements that now lie in each cell, or `NOTHING_M`."""
    assert frame.now_from_then is not None
    # In cells of twice the size, for speed.
    coarse, (height, width) = camera.scaled(0.5 / cells.size_px), cells.empty.shape
    then_m = nearest_in_cells(frame.measured, frame.measured > 0, 2 * cells.size_px)
    points = coarse.back_project(np.where(then_m < NOTHING_M, then_m, NAN)).reshape(3, -1)
    returns = project(transformed(frame.now_from_then, points), coarse)
    image = returns.image(coarse.shape, occupied_cells(cells.empty.view(np.uint8), 2, 2).take(returns.pixel) > 0)
    image[image == 0] = NOTHING_M
    return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[:height, :width]
