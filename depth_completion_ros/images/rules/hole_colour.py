"""The check by colour, for a network that has not learned why a hole is there."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.rules.support import cells_as_pixels
from depth_completion_ros.images.rules.surfaces import SQUARE_3
from depth_completion_ros.images.spacing import occupied_cells

# A hole is an object of its own when its colour is this far from all round it, as a share of the image's brightness.
OTHER_COLOUR = 0.22
# In cells: how far parallax may put a near object's colour beside its hole.
PARALLAX = 10


def unmeasured_objects(mask: Array, rgb: Array) -> Array:
    """Parts of holes that look like nothing measured beside, above or below them, as a bool image.

    That is how an obstacle inside the camera's minimum range looks. Such a network would fill it with the wall.
    """
    cell = max(2, max(mask.shape) // 160)
    empty = occupied_cells(mask, cell, cell) == 0
    colour = np.ascontiguousarray(rgb[::cell, ::cell])
    rows, columns = np.nonzero(empty)
    own, unlike = colour[rows, columns].astype(np.int16), np.ones(len(rows), bool)
    least = OTHER_COLOUR * (cv2.mean(colour.max(2))[0] + 10)
    for axis in (0, 1):
        places = np.where(empty, -1, np.indices(empty.shape, sparse=True)[axis])
        before = np.maximum.accumulate(places, axis)
        after = np.flip(np.minimum.accumulate(np.flip(np.where(empty, len(empty.flat), places), axis), axis), axis)
        for rim, outward in ((before[rows, columns], -1), (after[rows, columns], 1)):
            differs = (rim < 0) | (rim >= empty.shape[axis])
            # One cell further is past the pixels in which the two colours mix.
            for further in (1, PARALLAX):
                place = np.clip(rim + outward * further, 0, empty.shape[axis] - 1)
                beside = colour[place, columns] if axis == 0 else colour[rows, place]
                differs |= np.abs(own - beside).max(1) > least
            unlike &= differs
    found = np.zeros(empty.shape, np.uint8)
    found[rows[unlike], columns[unlike]] = 1
    # Specks are texture. What remains grows over the part of the hole that shows the background's colour.
    found = cv2.dilate(cv2.erode(found, np.ones((2, 2), np.uint8)), np.ones((2, 2), np.uint8), anchor=(0, 0))
    for _ in range(PARALLAX):
        found = cv2.dilate(found, SQUARE_3) & empty.view(np.uint8)
    return cells_as_pixels(cv2.dilate(found, SQUARE_3), cell, mask.shape)
