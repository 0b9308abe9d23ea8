"""Voids: where rays were fired and gave no return, as against single ones that chance has lost."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.gaps import among_scatter

# Empty rays in a line are a surface that returns nothing, once chance would seldom lose that many.
CHANCE_OF_A_RUN, LONGEST_RUN = 0.003, 15
# Without rings, that is an empty strip of one of these widths, in cells, that chance leaves at this share of places.
STRIP_WIDTHS, CHANCE_OF_A_STRIP = (2, 3), 3e-4


def in_rectangles(empty: Array, height: int, width: int) -> Array:
    """The cells of a uint8 mask that lie in a full rectangle of this size."""
    kernel = np.ones((height, width), np.uint8)
    corners = cv2.erode(empty, kernel, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT, borderValue=0)
    return cv2.dilate(corners, kernel, anchor=(width - 1, height - 1))


def voids_along_rings(has_return: Array, wraps: bool) -> Array:
    between_two = has_return[:, :-2] & has_return[:, 2:]
    lost_by_chance = np.count_nonzero(between_two & ~has_return[:, 1:-1]) / (np.count_nonzero(between_two) + 100)
    run = 3
    while lost_by_chance**run > CHANCE_OF_A_RUN and run < LONGEST_RUN:
        run += 2
    border = cv2.BORDER_WRAP if wraps else cv2.BORDER_REPLICATE
    empty = cv2.copyMakeBorder((~has_return).view(np.uint8), 0, 0, run, run, border)
    return np.asarray((in_rectangles(empty, 1, run) | in_rectangles(empty, run, 1))[:, run:-run] > 0)


def unlikely_length(empty: Array, inside: Array, width: int) -> int:
    """Of an upright strip. The scan's own short strips show how often one of them goes on."""
    places = np.count_nonzero(inside) + 1
    shorter, longer = (
        np.count_nonzero(cv2.erode(empty, np.ones((length, width), np.uint8)) & inside) + 1 for length in (2, 3)
    )
    goes_on = min(longer / shorter, 0.9)
    return 3 + max(1, math.ceil(math.log(CHANCE_OF_A_STRIP * places / longer) / math.log(goes_on)))


def voids_among_scatter(has_return: Array) -> Array:
    """Holes that are wide both ways, and narrow ones that are long, such as a leg's."""
    inside = among_scatter(has_return.view(np.uint8)).view(np.uint8)
    empty = (~has_return).view(np.uint8)
    strips = np.zeros_like(inside)
    for width in STRIP_WIDTHS:
        strips |= in_rectangles(empty & inside, unlikely_length(empty, inside, width), width)
    # The cells along a strip's sides are only partly empty.
    return np.asarray((cv2.dilate(strips, np.ones((1, 3), np.uint8)) > 0) | (inside == 0))
