"""Thin, unbroken lines along the jumps in an image of log inverse depth."""

import cv2
import numpy as np

from depth_completion_ros.arrays import Array

# A jump in log depth of this size is as likely a contour as not. A line goes on through jumps of half the size.
EVEN_JUMP = 0.45
# Log depth goes to OpenCV in integers, on which it is several times as fast.
STEPS = 200


def in_steps(log_depth: Array) -> Array:
    return np.asarray((log_depth * np.float32(STEPS)).astype(np.int16))


def jump_lines(steps: Array, width_px: int, threshold: float) -> Array:
    """A uint8 mask, of `in_steps` enlarged by `width_px`, which is then how wide a jump is."""
    smooth = cv2.GaussianBlur(steps, (2 * width_px + 1,) * 2, 0.7 * width_px)
    dx, dy = (cv2.Sobel(smooth, cv2.CV_16S, *order) for order in ((1, 0), (0, 1)))
    # Sobel's filter gives 8 times the slope, and the blur has spread the jump over about 2.6 widths.
    slope = STEPS * EVEN_JUMP * threshold / (1 - threshold) * 8 / (2.6 * width_px)
    return cv2.Canny(dx, dy, slope / 2, slope, L2gradient=True)


def on_long_lines(lines: Array, shortest_px: float) -> Array:
    """The flat indices of their pixels. Short lines are foliage or noise."""
    pixels = np.flatnonzero(lines > 0)
    line = cv2.connectedComponents(lines)[1].take(pixels)
    return np.asarray(pixels[(np.bincount(line) >= shortest_px).take(line)])


def on_the_near_side(pixels: Array, steps: Array) -> Array:
    """A jump lies between two pixels, and Canny takes either. Each is moved to a neighbour that is much nearer."""
    (height, width), own = steps.shape, steps.take(pixels)
    row, column = np.divmod(pixels, width)
    beside = np.stack(
        [
            (row + down).clip(0, height - 1) * width + (column + across).clip(0, width - 1)
            for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1))
        ]
    )
    nearest = np.take_along_axis(beside, steps.take(beside).argmax(0)[None], 0)[0]
    return np.where(steps.take(nearest) > own + STEPS // 20, nearest, pixels)
