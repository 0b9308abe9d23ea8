"""The rules for a depth camera's image."""

import cv2
import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.estimate import Estimate
from depth_completion_ros.inference.rules.support import cells_as_pixels, supported
from depth_completion_ros.inference.spacing import occupied_cells

CONTRADICTION = 0.1
LARGEST_FALSE_MATCH_PX = 12
# A hole is an object of its own when its colour is this far, in 255ths, from all that is measured round it.
OTHER_COLOUR = 35


def restore(estimate: Estimate) -> Array:
    """Put the measurements back into the estimate. Returns the pixels that are published whatever else is said."""
    measured_m = estimate.given.depth_m[estimate.view.window]
    np.copyto(estimate.dense_m, measured_m, where=trusted_pixels(measured_m, estimate.dense_m, estimate.confident))
    return estimate.given.is_measured[estimate.view.window]


def support(estimate: Estimate) -> Array:
    """The pixels of the window in which a value may be published."""
    given, widest_hole_px = estimate.given, estimate.widest_hole_px
    narrow = supported(given.mask, widest_hole_px, widest_hole_px / 4, 2 * estimate.view.factor)
    if given.rgb is not None:
        narrow = narrow & (given.is_measured | ~unmeasured_objects(given.mask, given.rgb))
    return narrow[estimate.view.window]


def trusted_pixels(measured_m: Array, predicted_m: Array, confident: Array) -> Array:
    """Of a depth camera's image, all but the tiny islands that the network confidently contradicts."""
    steps = (np.log(np.maximum(measured_m, np.float32(1e-4))) * np.float32(500)).astype(np.int16)
    island = np.iinfo(np.int16).min
    steps[measured_m == 0] = island
    cv2.filterSpeckles(steps, island, LARGEST_FALSE_MATCH_PX, 25)  # neighbours within 5 % are one surface
    contradicted = cv2.absdiff(predicted_m, measured_m) > CONTRADICTION * measured_m
    return np.asarray((measured_m > 0) & ~(contradicted & confident & (steps == island)))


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
