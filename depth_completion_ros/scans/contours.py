"""Thin, unbroken lines along the jumps in an image of log inverse depth."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.scans.predictor import SKY, UNCERTAIN

# A jump in log depth of this size is as likely a contour as not. A line goes on through jumps of half the size.
EVEN_JUMP = 0.45
# Log depth goes to OpenCV in integers, on which it is several times as fast.
STEPS = 200
# A line counts this far from a surface that has returns round it.
REACH_PX = 2


class Surfaces(NamedTuple):
    """Images that are smaller than the camera's by `factor`."""

    inverse_depth: Array
    state: Array
    steps: Array
    factor: int


def log_steps(inverse_depth: Array, state: Array) -> Array:
    """int16, with the sky far behind what lies beside it."""
    steps = np.log(inverse_depth)
    steps *= STEPS
    return np.asarray(steps.astype(np.int16) - (state == SKY) * np.int16(2 * STEPS))


def jump_lines(steps: Array, width_px: int, threshold: float) -> Array:
    """A uint8 mask, of `log_steps` enlarged by `width_px`, which is then how wide a jump is."""
    smooth = cv2.GaussianBlur(steps, (2 * width_px + 1,) * 2, 0.7 * width_px)
    dx, dy = (cv2.Sobel(smooth, cv2.CV_16S, *order) for order in ((1, 0), (0, 1)))
    # Sobel's filter gives 8 times the slope, and the blur has spread the jump over about 2.6 widths.
    slope = STEPS * EVEN_JUMP * threshold / (1 - threshold) * 8 / (2.6 * width_px)
    return cv2.Canny(dx, dy, slope / 2, slope, L2gradient=True)


@compiled
def nearest_supported(inverse_depth: Array, state: Array, row: int, column: int) -> np.float32:
    """The inverse depth of the nearest such surface round a pixel; 0 for none."""
    nearest, (height, width) = np.float32(0), state.shape
    for down in range(max(row - REACH_PX, 0), min(row + REACH_PX + 1, height)):
        for across in range(max(column - REACH_PX, 0), min(column + REACH_PX + 1, width)):
            nearest = max(nearest, inverse_depth[down, across] if state[down, across] >= UNCERTAIN else np.float32(0))
    return nearest


@compiled
def erase_unsupported(pixels: Array, surfaces: Surfaces, lines: Array) -> None:
    inverse_depth, state, _, factor = surfaces
    for pixel in pixels:
        row, column = divmod(pixel, lines.shape[1])
        if state[row // factor, column // factor] < UNCERTAIN:
            lines[row, column] = nearest_supported(inverse_depth, state, row // factor, column // factor) > 0


@compiled
def draw_on_the_near_side(pixels: Array, surfaces: Surfaces, depth_m: Array, image: Array) -> None:
    """A jump lies between two pixels, and Canny takes either. Each is moved to a neighbour that is much nearer."""
    (inverse_depth, state, steps, factor), (height, width) = surfaces, image.shape
    for pixel in pixels:
        row, column = own_row, own_column = divmod(pixel, width)
        nearest = steps[row // factor, column // factor] + STEPS // 20
        for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            next_row, next_column = clamped(own_row + down, 0, height - 1), clamped(own_column + across, 0, width - 1)
            if steps[next_row // factor, next_column // factor] > nearest:
                row, column, nearest = next_row, next_column, steps[next_row // factor, next_column // factor]
        known_m = depth_m[row, column]
        if known_m > 0 and state[row // factor, column // factor] >= UNCERTAIN:
            image[row, column] = known_m
            continue
        nearer = nearest_supported(inverse_depth, state, row // factor, column // factor)
        if nearer > 0:
            image[row, column] = known_m if known_m > 0 else np.float32(1) / nearer


def draw_contours(lines: Array, surfaces: Surfaces, shortest_px: float, depth_m: Array, image: Array) -> None:
    """The `lines` that run along supported surfaces, as their depth. Short lines are foliage or noise."""
    pixels = np.flatnonzero(lines > 0)
    erase_unsupported(pixels, surfaces, lines)
    line = cv2.connectedComponents(lines)[1].take(pixels)
    draw_on_the_near_side(pixels[(np.bincount(line) >= shortest_px).take(line) & (line > 0)], surfaces, depth_m, image)
