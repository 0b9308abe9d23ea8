"""What a depth camera's earlier frames say of this frame's holes.

They veto a fill that lies behind something that they measured. They confirm a fill only where the measurement comes
and goes: a hole that opens where a surface was steadily seen may be something that has come too near to measure.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array, is_measured
from depth_completion_ros.base.history import Earlier, Past
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import NEAREST_Z_M, project, transformed
from depth_completion_ros.images.cells import (
    NOTHING_M,
    Cells,
    grown,
    nearest_in_cells,
    opened,
    share_around,
    spread,
    square,
)
from depth_completion_ros.images.spacing import occupied_cells

# A frame agrees with the present one when this share of the points that both saw do, out of about so many.
AGREEING_SHARE, PROBES, FEWEST_PROBES = 0.7, 400, 12
# As shares of the depth: the noise, its growth with each metre, and the distance to another surface.
NOISE, NOISE_A_METRE, OTHER_SURFACE = 0.03, 0.004, 0.1
# These bound the time. With many holes, only some of the frames are asked.
MOST_LOOKUPS, FEWEST_FRAMES, MOVED_FRAMES = 120_000, 4, 3
# Sizes are in cells from here on. An opening of this size is no mere drop-out.
WIDE_OPENING = 3
# A patch of a hole blinks when this share of its cells did.
PATCH, LEAST_BLINKING = 25, 0.2
# Fewer cells may be a small thing that trembles, or the edge of a larger one, which look just the same.
SMALLEST_BLINKING = 200
# A thing may be there when a square of this size never blinked, or this share of the sightings were long pieces.
STEADY, IN_PIECES, LONG_PIECE, THING_REACH = 5, 0.65, 13, 2


class Recalled(NamedTuple):
    """Masks of cells."""

    confirmed: Array
    vetoed: Array


class Sightings(NamedTuple):
    """What some earlier frames measured towards the fills of the empty cells `holes`, as [frames, holes]."""

    frames: list[Earlier]
    holes: Array
    fill_m: Array
    ratios: Array
    agrees: Array

    @property
    def came_back(self) -> Array:
        """The frames are newest first, so a miss that follows a sighting came before it in time."""
        return np.asarray(((self.ratios == 0) & np.logical_or.accumulate(self.agrees)).any(0))


def recall(past: Past, camera: Camera | None, depth_m: Array, fill_m: Array, cells: Cells) -> Recalled:
    """`depth_m` is the present image, with 0 for none, and `fill_m` the network's answer."""
    frames = past.frames[: count_agreeing(past.frames, camera, depth_m)]
    past.report(len(frames))
    holes = np.flatnonzero(cells.empty)
    if not frames or not len(holes):
        return Recalled(*np.zeros((2, *cells.empty.shape), bool))
    rows, columns = (place * cells.size_px for place in np.divmod(holes, cells.empty.shape[1]))
    asked, own_m = evenly(frames, max(MOST_LOOKUPS // len(holes), FEWEST_FRAMES)), fill_m[rows, columns]
    ratios = depth_ratios(asked, camera, rows, columns, own_m)
    sightings = Sightings(asked, holes, own_m, ratios, np.abs(ratios - 1) < tolerance(own_m))

    # What is still measured next door has not gone into the hole: that is the poses' error, or an edge's jitter.
    known_m = np.minimum(fill_m[:: cells.size_px, :: cells.size_px], cv2.erode(cells.nearest_m, square(7)))
    hidden = cells.empty & (obstacles_m(frames, sightings, camera, cells) < (1 - OTHER_SURFACE) * known_m)
    vetoed = grown(hidden | openings(sightings, cells), 1)
    return Recalled(blinking(sightings, cells) & ~vetoed, vetoed)


def in_holes(values: Array, holes: Array, cells: Cells) -> Array:
    image = np.zeros(cells.empty.shape, values.dtype)
    image.ravel()[holes] = values
    return image


def blinking(sightings: Sightings, cells: Cells) -> Array:
    """The cells in which the fill's surface comes and goes, piecemeal."""
    holes, agrees = sightings.holes, sightings.agrees
    blinks = sightings.came_back & (2 * agrees.sum(0) > (sightings.ratios > 0).sum(0))
    # Judged over a patch, because cell by cell the fills would blink as the measurements do.
    often = share_around(in_holes(blinks, holes, cells), PATCH) > LEAST_BLINKING * share_around(cells.empty, PATCH)
    often &= cells.empty & ~grown(opened(in_holes(~blinks, holes, cells), STEADY), THING_REACH)
    if not often.any():
        return np.asarray(often)
    often &= ~grown(uncovered_in_pieces(sightings, cells), THING_REACH)
    return cv2.filterSpeckles(often.view(np.uint8), 0, SMALLEST_BLINKING, 0)[0].view(bool)


def uncovered_in_pieces(sightings: Sightings, cells: Cells) -> Array:
    """Where a thing may be moving to and fro. That uncovers long pieces of what lies behind it, and not speckles."""
    excess = np.zeros(cells.empty.size, np.float32)
    for agrees in sightings.agrees:
        seen, mask = sightings.holes[agrees], in_holes(agrees, sightings.holes, cells).view(np.uint8)
        labels = cv2.connectedComponents(mask)[1].take(seen)
        is_long = np.maximum(*(extents(labels, place) for place in np.divmod(seen, mask.shape[1]))) > LONG_PIECE
        excess[seen] += is_long - np.float32(IN_PIECES)
    return np.asarray(cells.empty & (cv2.blur(excess.reshape(cells.empty.shape), (PATCH, PATCH)) > 1e-6))


def extents(labels: Array, places: Array) -> Array:
    """For each place, the length of an even run with the spread of all the places that have its label."""
    count = np.bincount(labels).take(labels)
    offsets = places - np.bincount(labels, places).take(labels) / count
    return np.asarray(np.sqrt(12 * np.bincount(labels, offsets**2).take(labels) / count))


def openings(sightings: Sightings, cells: Cells) -> Array:
    """The holes that have opened where a surface was steadily seen."""
    was_steady = ~sightings.came_back & (sightings.agrees.sum(0) >= min(2, len(sightings.frames)))
    return spread(opened(in_holes(was_steady, sightings.holes, cells), WIDE_OPENING), cells.empty, WIDE_OPENING)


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


def tolerance(depth_m: Array) -> Array:
    return np.minimum(NOISE + NOISE_A_METRE * depth_m, OTHER_SURFACE)


def evenly(frames: Sequence[Earlier], most: int) -> list[Earlier]:
    """The newest and the oldest are among them."""
    return [frames[round(place)] for place in np.linspace(0, len(frames) - 1, min(most, len(frames)))]


def count_agreeing(frames: Sequence[Earlier], camera: Camera | None, depth_m: Array) -> int:
    """Of the newest frames. This is what finds a camera that moves without poses, and poses that are wrong."""
    if not frames:
        return 0
    step = max(1, round((depth_m.size / PROBES) ** 0.5))
    rows, columns = (place * step for place in np.nonzero(depth_m[::step, ::step]))
    own_m = depth_m[rows, columns]
    ratios = depth_ratios(frames, camera, rows, columns, own_m)
    seen, agreeing = (ratios > 0).sum(1), (np.abs(ratios - 1) < tolerance(own_m)).sum(1)
    return int(np.append(agreeing >= np.maximum(AGREEING_SHARE * seen, FEWEST_PROBES), False).argmin())


def depth_ratios(
    frames: Sequence[Earlier], camera: Camera | None, rows: Array, columns: Array, depth_m: Array
) -> Array:
    """[frames, N]: what each frame measured towards these points of the present one, over their own depth there.

    It is 0 where the frame had a hole, and NaN outside its image.
    """
    width = frames[0].measured.shape[1]
    pixels, then_m = np.broadcast_to(rows * width + columns, (len(frames), len(rows))), depth_m
    if camera and any(frame.now_from_then is not None for frame in frames):
        poses = [np.eye(4) if frame.now_from_then is None else frame.now_from_then for frame in frames]
        x, y = (np.broadcast_to(ray, camera.shape)[rows, columns] for ray in camera.rays())
        points = np.stack([x * depth_m, y * depth_m, depth_m, np.ones_like(depth_m)])
        then = np.einsum("fij,jn->ifn", np.linalg.inv(poses)[:, :3].astype(np.float32), points)
        np.maximum(then[2], NEAREST_Z_M, out=then[2])
        x, y = (np.rint(place) for place in camera.project(then))
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < camera.height)
        pixels, then_m = np.where(inside, y * width + x, 0).astype(np.intp), np.where(inside, then[2], NAN)
    measured_m = np.array([frame.measured.take(there) for frame, there in zip(frames, pixels, strict=True)])
    return np.asarray(np.where(is_measured(measured_m), measured_m, np.float32(0)) / then_m)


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
