"""Flying pixels: measurements on an edge that lie between its two surfaces, where there is nothing."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square
from depth_completion_ros.images.measurements import Measurements

# As shares of the depth: a flying pixel's steps to its neighbours and to the two surfaces, and the edge's jump.
LEAST_STEP, CLEARANCE, LEAST_JUMP = 0.02, 0.035, 0.1
# Within so many pixels on each side, the slope falls under this share of the pixel's own. A plane's never does.
RAMP_REACH, LEVELLED = 5, 0.25
# A longer ramp than the second may as well be a real surface at a grazing angle, so `dense` keeps it.
LONGEST_RAMP_PX, SURE_RAMP_PX = 6, 3
# With so many of them on each edge, a camera mixes them itself. In another's image, most such pixels are real.
MIXING_CAMERA = 0.7
# In a resized image, at least this share of the holes' boundaries is nearer than the surface beside it.
BLENDED_SHARE = 0.15


def flying_pixels(depth_m: Array) -> tuple[Array, Array]:
    """Their flat indices, and the likeliest depth of each. `depth_m` has 0 for none.

    A thin real object is nearer than both its sides, so it is never between them.
    """
    padded = cv2.copyMakeBorder(depth_m, *[RAMP_REACH] * 4, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    width, flat = padded.shape[1], padded.ravel()
    rising = cv2.dilate(padded, square(3)) > padded * np.float32(1 + LEAST_STEP)
    pixels = np.flatnonzero((rising & (padded > 0))[RAMP_REACH:-RAMP_REACH]) + RAMP_REACH * width
    pixels = pixels[(pixels % width >= RAMP_REACH) & (pixels % width < width - RAMP_REACH)]
    found, surfaces_m, edges = [], [], 0
    for stride in (1, width):
        own, before, after = flat[pixels], flat[pixels - stride], flat[pixels + stride]
        low, high = np.minimum(before, after), np.maximum(before, after)
        between = np.flatnonzero((low > 0) & (low * (1 + LEAST_STEP) < own) & (own * (1 + LEAST_STEP) < high))
        # An edge's near side is counted whether a flying pixel follows it or not.
        edges += int(np.count_nonzero((high > own * (1 + LEAST_JUMP)) & (low * (1 + LEAST_STEP) >= own)))
        backwards = np.where(before[between] < after[between], stride, -stride)
        is_flying, surface_m = on_a_short_ramp(
            flat[pixels[between] + np.arange(-RAMP_REACH, RAMP_REACH + 1)[:, None] * backwards]
        )
        found.append(pixels[between[is_flying]])
        surfaces_m.append(surface_m[is_flying])
    flying = np.concatenate(found)
    likeliest_m = np.concatenate(surfaces_m) if len(flying) > MIXING_CAMERA * edges else flat[flying]
    rows, columns = np.divmod(flying, width)
    return (rows - RAMP_REACH) * depth_m.shape[1] + columns - RAMP_REACH, likeliest_m


def on_a_short_ramp(lines_m: Array) -> tuple[Array, Array]:
    """`lines_m` is [2 RAMP_REACH + 1, N], and rises through its middle row. Also gives the ramp's closer end."""
    own, which = lines_m[RAMP_REACH], np.arange(lines_m.shape[1])
    # Inverse depth falls by even steps along a plane.
    inverse = 1 / np.where(lines_m > 0, lines_m, np.float32(np.nan))
    steps = inverse[:-1] - inverse[1:]
    steep = steps > LEVELLED * np.minimum(steps[RAMP_REACH - 1], steps[RAMP_REACH])
    nearer, farther = steep[RAMP_REACH - 1 :: -1], steep[RAMP_REACH:]
    near_m, far_m = lines_m[RAMP_REACH - nearer.argmin(0), which], lines_m[RAMP_REACH + farther.argmin(0), which]
    length = nearer.argmin(0) + farther.argmin(0)
    is_flying = (length <= LONGEST_RAMP_PX) & ~nearer.all(0) & ~farther.all(0) & (far_m > near_m * (1 + LEAST_JUMP))
    is_flying &= (own > near_m * (1 + CLEARANCE)) & (own * (1 + CLEARANCE) < far_m)
    closer_m = np.where(own * own < near_m * far_m, near_m, far_m)
    return is_flying, np.where(length <= SURE_RAMP_PX, closer_m, own)


def without_blended_boundaries(given: Measurements) -> Measurements:
    """Resizing mixes a hole's 0 into its boundary, which then flies between the surface and the camera.

    A real wire lies between a hole and a farther surface too, but not on all four sides of the holes.
    """
    depth_m = given.depth_m
    rows, columns = depth_m[::4], cv2.transpose(depth_m[:, ::4])
    if not all(rises_from_holes(lines) for lines in (rows, columns, rows[:, ::-1], columns[:, ::-1])):
        return given
    for _ in range(LONGEST_RAMP_PX):
        at_a_hole = cv2.erode(depth_m, square(3)) == 0
        depth_m = depth_m * ~(at_a_hole & (cv2.dilate(depth_m, square(3)) > depth_m * np.float32(1 + CLEARANCE)))
    return given._replace(depth_m=depth_m, is_measured=depth_m > 0) if depth_m.any() else given


def rises_from_holes(lines_m: Array) -> bool:
    is_measured = lines_m > 0
    first = ~is_measured[:, :-2] & is_measured[:, 1:-1] & is_measured[:, 2:]
    rising = lines_m[:, 2:][first] > lines_m[:, 1:-1][first] * (1 + LEAST_JUMP)
    return bool(np.count_nonzero(rising) > BLENDED_SHARE * len(rising) + 2)
