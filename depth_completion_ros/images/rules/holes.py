"""Which holes in a depth camera's image have an explanation. Any other may be an obstacle that it cannot measure.

A hole is explained when it is thin, as registration's gaps and small drop-outs are; when it is a projector's shadow;
when it is one of a surface's many speckles; or when the surface's pattern goes on through it in the picture.
All sizes are in cells.
"""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.images.cells import Cells, opened, share_around, spread, square

# A hole that holds no square of this size is thin. The second holds where the picture shows nothing in it.
THICK, THICK_IF_BLANK = 3, 5
# An unexplained hole takes so much of its thin fringe with it.
FRINGE = 2
# The focal length, in image widths, times the baseline in metres. No indoor camera's shadows are wider.
WIDEST_SHADOW_M = 0.12
SHADOW_JUMP, SHADOW_SLACK = 1.04, 2
SURROUNDINGS = 61
# A speckle's radius is at most so many times the share of its surroundings that lies between holes this close.
SPECKLE_GROWTH, SPECKLES_APART, WIDEST_SPECKLE = 400, 41, 10
# Contrast is averaged over a patch, and counted in shares of the picture's brightness.
PATCH = 7
# A thing shows by so much more contrast than its surroundings have, and goes on this far where it shows none.
MORE_CONTRAST, LEAST_CONTRAST, THING_REACH = 1.7, 0.007, 10
# A pattern has this contrast in this share of each patch, as far to the sides as parallax puts a near thing's colour.
PATTERN, PATTERN_SHARE, PARALLAX = 0.05, 0.4, 20


def unexplained_holes(cells: Cells, rgb: Array | None) -> Array:
    """A mask of cells."""
    holes = cells.empty & ~shadows(cells)
    unexplained = thick = opened(holes, THICK)
    thin = holes & ~thick
    if rgb is not None and holes.any():
        contrast, brightness = contrast_of(rgb, holes.shape)
        shown, wide = holes & stands_out(contrast, brightness, cells.empty), opened(thick, THICK_IF_BLANK)
        unexplained, thin = wide & ~(speckles(thick) | patterned(contrast, brightness)), holes & ~wide
        unexplained |= shown | spread(shown & thick, thick, THING_REACH)
    return spread(unexplained | reaching_in(thin | unexplained, cells.empty), cells.empty, FRINGE)


def reaching_in(holes: Array, empty: Array) -> Array:
    """The holes that touch the image's border. That is where a near thing comes from, even one as thin as a wire."""
    paths = empty.astype(np.uint8)
    paths[1:-1, 1:-1] = holes[1:-1, 1:-1]
    framed = cv2.copyMakeBorder(paths, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(1,))
    return np.asarray(cv2.floodFill(framed, None, (0, 0), (2,), flags=8)[1][1:-1, 1:-1] == 2)


def shadows(cells: Cells) -> Array:
    """The runs of empty cells along a row that are no wider than the jump between their ends lets a shadow be."""
    width, inverse = cells.empty.shape[1], 1 / cells.nearest_m.ravel()
    occupied = np.flatnonzero(~cells.empty)
    left, right = inverse[occupied[:-1]], inverse[occupied[1:]]
    jumps = np.flatnonzero((left > SHADOW_JUMP * right) | (right > SHADOW_JUMP * left))
    jumps = jumps[occupied[jumps] // width == occupied[jumps + 1] // width]
    first, length = occupied[jumps] + 1, occupied[jumps + 1] - occupied[jumps] - 1
    widest = (right[jumps] - left[jumps]) * (WIDEST_SHADOW_M * width)
    is_shadow = np.zeros(len(jumps), bool)
    for side in (widest, -widest):
        # The image's own edges show how wide this camera's shadows are on each side, if it casts any.
        telling = side > THICK
        share = min(SHADOW_SLACK * quantile(length[telling] / side[telling], 0.75), 1) if telling.any() else 0
        is_shadow |= (side > 0) & (length <= share * side + THICK)
    steps = np.zeros(cells.empty.size + 1, np.int8)
    is_shadow &= length > 0
    steps[first[is_shadow]], steps[(first + length)[is_shadow]] = 1, -1
    return np.cumsum(steps[:-1], dtype=np.int8).view(bool).reshape(cells.empty.shape)


def speckles(thick: Array) -> Array:
    """The narrow holes of a surface that is riddled with them. The more riddled it is, the wider they may be."""
    mask = thick.view(np.uint8)
    across, down = (
        cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones(line, np.uint8), borderValue=(0,))
        for line in ((1, SPECKLES_APART), (SPECKLES_APART, 1))
    )
    between_holes = share_around((across & down) > mask, SURROUNDINGS)
    widest = np.minimum(between_holes * np.float32(SPECKLE_GROWTH), WIDEST_SPECKLE)
    too_wide = cv2.distanceTransform(mask, cv2.DIST_L2, 3) > np.maximum(widest, THICK_IF_BLANK // 2)
    return ~spread(too_wide, thick, WIDEST_SPECKLE)


def contrast_of(rgb: Array, shape: tuple[int, ...]) -> tuple[Array, float]:
    """Of each cell, in 255ths, and the picture's brightness."""
    grey = cv2.blur(cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), shape[::-1]), (2, 2))
    # A dim picture's noise is no pattern.
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3)), cv2.mean(grey)[0] + 20


def stands_out(contrast: Array, brightness: float, empty: Array) -> Array:
    """Where the picture has edges that the measured surface round it lacks, as a bottle's are."""
    own = cv2.boxFilter(contrast, cv2.CV_32F, (PATCH, PATCH))
    around = cv2.boxFilter(contrast * ~empty, cv2.CV_32F, (SURROUNDINGS, SURROUNDINGS))
    return np.asarray((own - LEAST_CONTRAST * brightness) * share_around(~empty, SURROUNDINGS) > MORE_CONTRAST * around)


def patterned(contrast: Array, brightness: float) -> Array:
    busy = share_around(contrast > PATTERN * brightness, PATCH) > PATTERN_SHARE
    return cv2.erode(busy.view(np.uint8), np.ones((1, 2 * PARALLAX + 1), np.uint8)).view(bool)
