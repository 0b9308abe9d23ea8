"""The rules by which no guess passes as a measurement."""

import math

import cv2
import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.spacing import occupied_cells

# A return is taken to be seen through a surface when the network puts its pixel this much nearer.
SEEN_THROUGH = 0.9
LARGEST_FALSE_MATCH_PX = 12
# A hole is an object of its own when its colour is this far, in 255ths, from all that is measured round it.
OTHER_COLOUR = 35
# Between dense scan lines a hole is likelier to be a dark object, so it must be narrower to be filled:
# this share of the usual limit, or so many typical gaps.
DENSE_SCAN_SHARE, WIDEST_HOLE_GAPS = 0.6, 4
SQUARE_3 = np.ones((3, 3), np.uint8)


def restore_returns(dense_m: Array, measured_m: Array, is_measured: Array, gap_px: float) -> None:
    """Put a LiDAR's returns back into the network's image, but for those seen through a nearer surface.

    One that the network has only half made up its mind about goes to the likelier of the two surfaces.
    """
    pixels = np.flatnonzero(is_measured)
    returns, predicted = measured_m.ravel()[pixels], dense_m.ravel()[pixels]
    doubted = np.flatnonzero(predicted < SEEN_THROUGH * returns)
    if len(doubted):
        side = 2 * min(round(gap_px), 64) + 1
        nearest = cv2.erode(dense_m, np.ones((side, side), np.uint8)).ravel()[pixels[doubted]]
        far, guess = returns[doubted], predicted[doubted]
        near = np.where(SEEN_THROUGH * guess < nearest, guess, nearest)
        returns[doubted] = np.where(guess - nearest < far - guess, near, far)
    dense_m.ravel()[pixels] = returns


def trusted_pixels(measured_m: Array, predicted_m: Array, confident: Array) -> Array:
    """Of a depth camera's image, all but the tiny islands that the network confidently contradicts."""
    steps = (np.log(np.maximum(measured_m, np.float32(1e-4))) * np.float32(500)).astype(np.int16)
    island = np.iinfo(np.int16).min
    steps[measured_m == 0] = island
    cv2.filterSpeckles(steps, island, LARGEST_FALSE_MATCH_PX, 25)  # neighbours within 5 % are one surface
    contradicted = cv2.absdiff(predicted_m, measured_m) > (1 - SEEN_THROUGH) * measured_m
    return np.asarray((measured_m > 0) & ~(contradicted & confident & (steps == island)))


def between_surfaces(depth_m: Array, cell_px: int, jump: float) -> Array:
    """Cells that lie more than the share `jump` from both their nearest and their farthest neighbour."""
    between = np.zeros(depth_m[::cell_px, ::cell_px].shape, bool)
    # A ramp may begin inside a cell, so two opposite corners are judged.
    for offset in {0, cell_px - 1}:
        corners = np.ascontiguousarray(depth_m[offset::cell_px, offset::cell_px])
        nearest, farthest = cv2.erode(corners, SQUARE_3), cv2.dilate(corners, SQUARE_3)
        between |= (corners > nearest * (1 + jump)) & (corners * (1 + jump) < farthest)
    return between


def before_a_jump(depth_m: Array, jump: float) -> Array:
    """Pixels with a direct neighbour that is farther by more than the share `jump`."""
    return np.asarray(cv2.dilate(depth_m, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > depth_m * (1 + jump))


def without_flying_pixels(depth_m: Array) -> Array:
    """A depth camera measures some pixels between two surfaces itself. Infinities become NaN too."""
    finite = np.isfinite(depth_m)
    nearest = cv2.erode(np.where(finite, depth_m, np.float32(np.inf)), SQUARE_3)
    farthest = cv2.dilate(np.where(finite, depth_m, np.float32(0)), SQUARE_3)
    flying = (depth_m * 0.96 > nearest) & (depth_m < farthest * 0.96)
    return np.where(finite & ~flying, depth_m, np.float32(np.nan))


def cells_as_pixels(cells: Array, cell_px: int, shape: tuple[int, ...]) -> Array:
    """A grid of 0 and 1 as a bool image of this shape."""
    enlarged = cv2.resize(cells, None, fx=cell_px, fy=cell_px, interpolation=cv2.INTER_NEAREST)
    return enlarged[: shape[0], : shape[1]].view(bool)


def supported(mask: Array, widest_hole_px: float, widest_margin_px: float, cell_px: int) -> Array:
    """The measurements, and the holes between them and margins beside them up to these widths, as bool.

    A closing leaves a larger hole empty right up to its rim, and adds nothing beyond the outermost data.
    """
    reach = math.ceil(widest_hole_px / cell_px / 2)
    margin = min(math.ceil(widest_margin_px / cell_px), reach)
    # Data near the image's border is mirrored in it, which makes its margin a hole.
    cells = cv2.copyMakeBorder(occupied_cells(mask, cell_px, cell_px), *[margin] * 4, cv2.BORDER_REFLECT)
    cells = cv2.copyMakeBorder(cells, *[reach + 1] * 4, cv2.BORDER_CONSTANT)
    inside = slice(margin + reach + 1, -(margin + reach + 1))
    closed = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8))[inside, inside]
    return cells_as_pixels(closed, cell_px, mask.shape)


def supported_by_scan(mask: Array, gap_px: float, widest_hole_px: float, cell_px: int) -> Array:
    widest_hole_px = min(widest_hole_px, max(WIDEST_HOLE_GAPS * gap_px, DENSE_SCAN_SHARE * widest_hole_px))
    return supported(mask, widest_hole_px, 2 * gap_px, cell_px)


def supported_by_camera(mask: Array, rgb: Array | None, widest_hole_px: float, cell_px: int) -> Array:
    narrow = supported(mask, widest_hole_px, widest_hole_px / 4, cell_px)
    return narrow if rgb is None else narrow & (mask.view(bool) | ~unmeasured_objects(mask, rgb))


def unmeasured_objects(mask: Array, rgb: Array) -> Array:
    """Parts of holes that look like nothing measured beside, above or below them, as a bool image.

    That is how an obstacle inside the camera's minimum range looks. The network cannot tell it from
    a dark picture on the wall, and would fill it with the wall.
    """
    cell = max(2, max(mask.shape) // 160)
    empty = occupied_cells(mask, cell, cell) == 0
    colour = np.ascontiguousarray(rgb[::cell, ::cell])
    rows, columns = np.nonzero(empty)
    own, unlike = colour[rows, columns].astype(np.int16), np.ones(len(rows), bool)
    for axis in (0, 1):
        places = np.where(empty, -1, np.indices(empty.shape, sparse=True)[axis])
        before = np.maximum.accumulate(places, axis)
        after = np.flip(np.minimum.accumulate(np.flip(np.where(empty, len(empty.flat), places), axis), axis), axis)
        # One cell further, past the pixels in which the two colours mix.
        for rim, outward in ((before[rows, columns], -1), (after[rows, columns], 1)):
            place = np.clip(rim + outward, 0, empty.shape[axis] - 1)
            beside = colour[place, columns] if axis == 0 else colour[rows, place]
            unlike &= (np.abs(own - beside).max(1) > OTHER_COLOUR) | (rim < 0) | (rim >= empty.shape[axis])
    found = np.zeros(empty.shape, np.uint8)
    found[rows[unlike], columns[unlike]] = 1
    # Specks are texture. What remains grows by the cells that it only partly covers.
    found = cv2.dilate(cv2.erode(found, np.ones((2, 2), np.uint8)), np.ones((4, 4), np.uint8), anchor=(1, 1))
    return cells_as_pixels(found, cell, mask.shape)
