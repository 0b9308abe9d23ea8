"""What the picture says of a depth camera's holes: that a thing is in one, or that the surface goes on through it.

All sizes are in cells.
"""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.images.cells import share_around, square

# Contrast is averaged over a patch, and over its measured surroundings, which have at least this share of brightness.
PATCH, SURROUNDINGS, LEAST_CONTRAST = 7, 61, 0.0035
# Parallax puts a near thing's colour this far beside its hole, and this far above or below.
PARALLAX, PARALLAX_DOWN = 16, 6
# Each place on a long rim is judged by a stretch of this length round it.
STRETCH = 200
# A pattern crosses a rim with this slope, as a share of the brightness, and with so many times the noise's.
LEAST_SLOPE, OVER_NOISE = 0.015, 1.5
# From one shift to another it keeps this share of its slope.
EVEN = 0.25
# A rim says nothing of what lies farther in.
RIM_REACH = 25


class Picture(NamedTuple):
    """`grey` has a byte for each cell. `noise` and `brightness` are in the same 255ths."""

    grey: Array
    brightness: float
    noise: float


def picture_of(rgb: Array, shape: tuple[int, ...]) -> Picture:
    sharp = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), shape[::-1])
    # Second differences in both directions leave little of a picture but its noise, which they enlarge six times.
    grain = np.abs(cv2.Sobel(sharp, cv2.CV_32F, 2, 2)[::4, ::4]).ravel()
    return Picture(cv2.blur(sharp, (2, 2)), cv2.mean(sharp)[0] + 20, quantile(grain, 0.5) / 6)


def contrasts(picture: Picture, empty: Array) -> tuple[Array, Array]:
    """Of the patch round each cell, and of the measured surface round that."""
    contrast = cv2.morphologyEx(picture.grey, cv2.MORPH_GRADIENT, square(3))
    own = cv2.boxFilter(contrast, cv2.CV_32F, (PATCH, PATCH))
    around = cv2.boxFilter(contrast * ~empty, cv2.CV_32F, (SURROUNDINGS, SURROUNDINGS))
    return own, around / np.maximum(share_around(~empty, SURROUNDINGS), 1e-6) + LEAST_CONTRAST * picture.brightness


def crossed_by_pattern(picture: Picture, holes: Array) -> Array:
    """The cells of holes whose nearest rim the picture's edges cross, wherever parallax may have put it.

    A thing hides such edges, and its outline is a step of one sign all along the rim, where a pattern's steps cancel.
    """
    rims = find_rims(holes)
    if not rims:
        return np.zeros_like(holes)
    columns, rows = np.concatenate(rims).T
    step, across = stretch_means(edges_at_rim(picture.grey, holes, rows, columns), [len(rim) for rim in rims])
    least = np.maximum(max(LEAST_SLOPE * picture.brightness, OVER_NOISE * picture.noise), EVEN * across.max(0))
    is_crossed = ((across > least) & (across > np.abs(step))).all(0)
    if not is_crossed.any():
        return np.zeros_like(holes)
    to_crossed, to_other = (distance_to(rows[some], columns[some], holes.shape) for some in (is_crossed, ~is_crossed))
    return np.asarray(holes & (to_crossed < np.minimum(to_other, RIM_REACH)))


def find_rims(holes: Array) -> list[Array]:
    """Each has the columns and rows of every other cell along it. The image's border is no rim."""
    outlines = cv2.findContours(holes.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    last, rims = np.subtract(holes.shape[::-1], 1), (outline[::2, 0] for outline in outlines)
    return [inside for rim in rims if len(inside := rim[((rim > 0) & (rim < last)).all(1)])]


def stretch_means(values: Array, lengths: list[int]) -> Array:
    """Along the last axis, which has one rim after another."""
    ends, own = np.repeat(np.cumsum(lengths), lengths), np.repeat(lengths, lengths)
    stretch = np.minimum(own, STRETCH // 2)
    first = np.clip(np.arange(len(own)) - stretch // 2, ends - own, ends - stretch)
    sums = values.cumsum(-1)
    means = sums.take(first + stretch - 1, -1) - (sums - values).take(first, -1)
    return np.asarray(means / stretch.astype(np.float32))


def edges_at_rim(grey: Array, holes: Array, rows: Array, columns: Array) -> Array:
    """[2, shifts, cells]: the picture's step into the hole, and the strength of its edges that cross the rim."""
    padded = cv2.copyMakeBorder(grey, *[PARALLAX] * 4, cv2.BORDER_REFLECT)  # type: ignore[call-overload]
    width = padded.shape[1]
    shifts = np.r_[-PARALLAX : PARALLAX + 1 : 2, width * np.r_[-PARALLAX_DOWN : PARALLAX_DOWN + 1 : 2]]
    soft = cv2.blur(holes * np.uint8(255), (3, 3))
    normal = np.array([slope[rows, columns] for slope in cv2.spatialGradient(soft)], np.float32)
    # Sobel's weights add up to four.
    normal_x, normal_y = normal / (4 * np.maximum(np.hypot(*normal), 1))
    shifted = (rows + PARALLAX) * width + columns + PARALLAX + shifts[:, None]
    x, y = (slope.take(shifted) for slope in cv2.spatialGradient(padded))
    return np.array([x * normal_x + y * normal_y, np.abs(x * normal_y - y * normal_x)])


def distance_to(rows: Array, columns: Array, shape: tuple[int, ...]) -> Array:
    image = np.ones(shape, np.uint8)
    image[rows, columns] = 0
    return cv2.distanceTransform(image, cv2.DIST_L2, 3)


def beside(mask: Array) -> Array:
    """Wherever parallax may have put the hole of a thing that the picture has in this mask."""
    return cv2.dilate(mask.view(np.uint8), np.ones((1, 2 * PARALLAX + 1), np.uint8)).view(bool)
