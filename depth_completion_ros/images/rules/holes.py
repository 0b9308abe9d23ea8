"""Which holes in a depth camera's image have an explanation. Any other may be an obstacle that it cannot measure.

A hole is explained when it is thin, as registration's gaps and small drop-outs are; when it is a projector's shadow;
when it is one of a surface's many speckles; or when the surface's pattern goes on through it in the picture.
All sizes are in cells.
"""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.images.cells import Cells, opened, share_around, spread
from depth_completion_ros.images.rules.pictures import beside, contrasts, crossed_by_pattern, picture_of

# A hole that holds no square of this size is thin. The second holds where the picture shows nothing in it.
THICK, THICK_IF_BLANK = 3, 5
# An unexplained hole takes so much of its thin fringe with it.
FRINGE = 1
# It also takes its narrow arms, such as a hand's fingers, to this length.
ARM = 24
# The focal length, in image widths, times the baseline in metres. No indoor camera's shadows are wider.
WIDEST_SHADOW_M = 0.12
SHADOW_JUMP, SHADOW_SLACK = 1.04, 2
# A speckle may have one of these radii where a square holds more than a few holes with this share of it.
SPECKLE_RADII, SPECKLED_AREA, FEW_HOLES, ALIKE = (3, 5, 7, 10), 121, 5, 0.35
# A thing shows by so many times the contrast of its surroundings. The second holds in a thin or patterned hole.
MORE_CONTRAST, FAR_MORE_CONTRAST = 1.6, 5
# A surface has a pattern from this contrast on, as a share of the brightness. Glass on a plain one makes its own edges.
PATTERN = 0.06
# With this share of the surface's contrast, the picture is blank: something hides the pattern there.
BLANK = 0.13
# A thing goes on this far where the picture shows nothing of it.
THING_REACH = 12


def unexplained_holes(cells: Cells, rgb: Array | None) -> Array:
    """A mask of cells."""
    holes = cells.empty & ~shadows(cells)
    unexplained = thick = opened(holes, THICK)
    thin = holes & ~thick
    if rgb is not None and holes.any():
        picture, wide = picture_of(rgb, holes.shape), opened(thick, THICK_IF_BLANK)
        own, around = contrasts(picture, cells.empty)
        blank = spread(wide & beside(own < BLANK * around), thick, THING_REACH)
        patterned = crossed_by_pattern(picture, thick) & (around > PATTERN * picture.brightness) & ~blank
        plain = wide & ~patterned
        shown = (plain & (own > MORE_CONTRAST * around)) | (holes & (own > FAR_MORE_CONTRAST * around))
        thing = spread(spread(shown & wide, wide, THING_REACH), cells.empty, FRINGE)
        unexplained, thin = (plain & ~speckles(thick)) | shown | thing, holes & ~wide & ~patterned
        unexplained = spread(unexplained, thin & thick, ARM)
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
    """The narrow holes that lie among others of about their size.

    Only separate holes count, and none at the border, so that a ring or some fingers do not explain themselves.
    """
    mask, (height, width), radii = thick.view(np.uint8), thick.shape, np.zeros(thick.shape, np.float32)
    inwards = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, across, down = cv2.boundingRect(outline)
        if 0 < left < width - across and 0 < top < height - down:
            radii[top + down // 2, left + across // 2] = min(across, down) / 2
    widest = np.full_like(inwards, THICK_IF_BLANK // 2)
    for radius in SPECKLE_RADII:
        widest[share_around(radii >= ALIKE * radius, SPECKLED_AREA) * SPECKLED_AREA**2 > FEW_HOLES + 0.5] = radius
    return ~spread(inwards > widest, thick, SPECKLE_RADII[-1])
