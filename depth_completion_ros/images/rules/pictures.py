"""What the picture says of a depth camera's holes: that a thing is in one, or that the surface goes on through it.

All sizes are in cells.
"""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.images.cells import share_around, square

# Contrast is averaged over a patch, and over its measured surroundings. The least of those is a share of the brightness.
PATCH, SURROUNDINGS, LEAST_CONTRAST = 7, 61, 0.0035
# Parallax puts a near thing's colour this far beside its hole, and this far above or below.
PARALLAX, PARALLAX_DOWN = 16, 6
# A long rim is judged in pieces of about this length.
PIECE = 300
# A pattern crosses a rim with this slope, as a share of the brightness, and with so many times the noise's.
LEAST_SLOPE, OVER_NOISE = 0.015, 1.5
# From one shift to another it keeps this share of its slope, and is never so many times steeper along the rim.
EVEN, OUTLINE = 0.25, 2.5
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

    A thing's own outline runs along its rim, and hides what would cross it.
    """
    pieces = rim_pieces(holes)
    if not pieces:
        return np.zeros_like(holes)
    lengths, (columns, rows) = np.array([len(piece) for piece in pieces]), np.concatenate(pieces).T
    along, across = (
        np.add.reduceat(slopes, lengths.cumsum() - lengths, axis=1) / lengths
        for slopes in edges_at_rim(picture.grey, holes, rows, columns)
    )
    least = np.maximum(max(LEAST_SLOPE * picture.brightness, OVER_NOISE * picture.noise), EVEN * across.max(0))
    is_crossed = np.repeat(((across > least) & (along < OUTLINE * across)).all(0), lengths)
    if not is_crossed.any():
        return np.zeros_like(holes)
    to_crossed, to_other = (distance_to(rows[some], columns[some], holes.shape) for some in (is_crossed, ~is_crossed))
    return np.asarray(holes & (to_crossed < np.minimum(to_other, RIM_REACH)))


def rim_pieces(holes: Array) -> list[Array]:
    """Each has the columns and rows of every other cell along a rim. The image's border is no rim."""
    pieces, last = [], np.subtract(holes.shape[::-1], 1)
    for outline in cv2.findContours(holes.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        rim = outline[::2, 0]
        rim = rim[((rim > 0) & (rim < last)).all(1)]
        count = round(2 * len(rim) / PIECE)
        pieces += np.array_split(rim, count) if count > 1 else [rim] * bool(len(rim))
    return pieces


def edges_at_rim(grey: Array, holes: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """[shifts, cells]: the strength of the picture's edges that run along the rim at these cells, and across it."""
    padded = cv2.copyMakeBorder(grey, *[PARALLAX] * 4, cv2.BORDER_REFLECT)  # type: ignore[call-overload]
    width = padded.shape[1]
    shifts = np.r_[-PARALLAX : PARALLAX + 1 : 2, width * np.r_[-PARALLAX_DOWN : PARALLAX_DOWN + 1 : 2]]
    shifted = (rows + PARALLAX) * width + columns + PARALLAX + shifts[:, None]
    x, y = (slope.take(shifted) for slope in cv2.spatialGradient(padded))
    soft = cv2.blur(holes * np.uint8(255), (3, 3))
    normal = np.float32([slope[rows, columns] for slope in cv2.spatialGradient(soft)])
    # Sobel's weights add up to four.
    normal_x, normal_y = normal / (4 * np.maximum(np.hypot(*normal), 1))
    return np.abs(x * normal_x + y * normal_y), np.abs(x * normal_y - y * normal_x)


def distance_to(rows: Array, columns: Array, shape: tuple[int, ...]) -> Array:
    image = np.ones(shape, np.uint8)
    image[rows, columns] = 0
    return cv2.distanceTransform(image, cv2.DIST_L2, 3)
