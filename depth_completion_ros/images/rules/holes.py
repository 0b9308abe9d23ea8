"""Which holes in a depth camera's image their shape explains. Any other may be an obstacle that it cannot measure.

A hole is explained when it is thin, as registration's gaps and small drop-outs are; when it is a projector's shadow;
or when it is one of a surface's many speckles. All sizes are in cells.
"""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.images.cells import Cells, opened, spread

# A hole that holds no square of the second size is thin. One that holds none of the first is a mere crack.
NARROW, THICK = 3, 5
# An unexplained hole takes its narrow arms with it, such as a hand's fingers, to this length.
ARM = 24
# The focal length, in image widths, times the baseline in metres. No indoor camera's shadows are wider.
WIDEST_SHADOW_M = 0.12
SHADOW_JUMP, SHADOW_SLACK = 1.04, 2
# A speckle may have one of these radii where a square holds more than a few holes with this share of it.
SPECKLE_RADII, SPECKLED_AREA, FEW_HOLES, ALIKE = (3, 5, 7, 10), 121, 5, 0.35


def unexplained_by_shape(cells: Cells) -> Array:
    """A mask of cells."""
    holes = cells.empty & ~shadows(cells)
    no_cracks = opened(holes, NARROW)
    thick = opened(no_cracks, THICK)
    unexplained = spread(thick & ~speckles(no_cracks), no_cracks & ~thick, ARM)
    return spread(unexplained | reaching_in((holes & ~thick) | unexplained, cells.empty), cells.empty, 1)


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
        telling = side > NARROW
        share = min(SHADOW_SLACK * quantile(length[telling] / side[telling], 0.75), 1) if telling.any() else 0
        is_shadow |= (side > 0) & (length <= share * side + NARROW)
    steps = np.zeros(cells.empty.size + 1, np.int8)
    is_shadow &= length > 0
    steps[first[is_shadow]], steps[(first + length)[is_shadow]] = 1, -1
    return np.cumsum(steps[:-1], dtype=np.int8).view(bool).reshape(cells.empty.shape)


def speckles(holes: Array) -> Array:
    """The narrow holes that lie among others of about their size.

    Only separate holes count, and none at the border, so that a ring or some fingers do not explain themselves.
    """
    mask, (height, width), radii = holes.view(np.uint8), holes.shape, np.zeros(holes.shape, np.float32)
    inwards = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, across, down = cv2.boundingRect(outline)
        if 0 < left < width - across and 0 < top < height - down:
            radii[top + down // 2, left + across // 2] = min(across, down) / 2
    widest = np.full_like(inwards, THICK // 2)
    for radius in SPECKLE_RADII:
        # Not mirrored at the border, where one hole would count as several.
        alike, area = (radii >= ALIKE * radius).view(np.uint8), (SPECKLED_AREA, SPECKLED_AREA)
        widest[cv2.boxFilter(alike, -1, area, normalize=False, borderType=cv2.BORDER_CONSTANT) > FEW_HOLES] = radius
    return ~spread(inwards > widest, holes, SPECKLE_RADII[-1])
