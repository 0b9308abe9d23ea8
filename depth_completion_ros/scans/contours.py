"""Thin, unbroken lines along the jumps in depth, and along outlines against the sky."""

import cv2
import numpy as np

from depth_completion_ros.base.arithmetic import log
from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.scans.disocclusion import filled_from_behind
from depth_completion_ros.scans.gate import SKY, UNCERTAIN

# A jump in log depth of this size is as likely a contour as not. A line goes on through jumps of half the size.
EVEN_LOG_JUMP = 0.45
# Log depth goes to OpenCV in integers, on which it is several times as fast.
STEPS = 200
# A line counts this far from a surface that has returns round it.
REACH_PX, BAND_MARGIN_PX = 2, 8


@compiled
def log_steps(inverse_depth: Array, label: Array, steps: Array) -> None:
    """With the sky far behind what lies beside it."""
    for pixel in range(len(steps)):
        behind = np.float32(2 if label[pixel] == SKY else 0)
        steps[pixel] = np.int32((log(inverse_depth[pixel]) - behind) * np.float32(STEPS))


def jump_lines(steps: Array, threshold: float) -> Array:
    """A uint8 mask."""
    # Sobel's filter of this size smooths too, and gives 48 times a jump.
    dx, dy = (cv2.Sobel(steps, cv2.CV_16S, *order, ksize=5, scale=1 / 4) for order in ((1, 0), (0, 1)))
    jump = 12 * STEPS * EVEN_LOG_JUMP * threshold / (1 - threshold)
    return cv2.Canny(dx, dy, jump / 2, jump, L2gradient=True)


@compiled
def nearest_supported(inverse_depth: Array, label: Array, row: int, column: int) -> np.float32:
    """The inverse depth of the nearest such surface round a pixel; 0 for none."""
    nearest, (height, width) = np.float32(0), label.shape
    for down in range(max(row - REACH_PX, 0), min(row + REACH_PX + 1, height)):
        for across in range(max(column - REACH_PX, 0), min(column + REACH_PX + 1, width)):
            nearest = max(nearest, inverse_depth[down, across] if label[down, across] >= UNCERTAIN else np.float32(0))
    return nearest


@compiled
def long_lines(pixels: Array, inverse_depth: Array, label: Array, shortest_px: float, lines: Array) -> Array:
    """Those of the `lines`' pixels that run along supported surfaces. Short lines are foliage or noise."""
    height, width = lines.shape
    for pixel in pixels:
        row, column = divmod(pixel, width)
        if label[row, column] < UNCERTAIN and not nearest_supported(inverse_depth, label, row, column):
            lines[row, column] = 0
    kept, count = np.empty_like(pixels), 0
    for pixel in pixels:
        if not lines.flat[pixel]:
            continue
        start = visited = count
        kept[count], lines.flat[pixel], count = pixel, 0, count + 1
        while visited < count:
            (row, column), visited = divmod(kept[visited], width), visited + 1
            for down in range(max(row - 1, 0), min(row + 2, height)):
                for across in range(max(column - 1, 0), min(column + 2, width)):
                    if lines[down, across]:
                        kept[count], lines[down, across], count = down * width + across, 0, count + 1
        count = count if count - start >= shortest_px else start
    return kept[:count]


@compiled
def draw_on_the_near_side(
    pixels: Array, inverse_depth: Array, label: Array, steps: Array, depth_m: Array, image: Array
) -> None:
    """A jump lies between two pixels, and Canny takes either. Each is moved to a neighbour that is much nearer."""
    height, width = image.shape
    for pixel in pixels:
        row, column = own_row, own_column = divmod(pixel, width)
        nearest = steps[row, column] + STEPS // 20
        for down, across in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            next_row, next_column = clamped(own_row + down, 0, height - 1), clamped(own_column + across, 0, width - 1)
            if steps[next_row, next_column] > nearest:
                row, column, nearest = next_row, next_column, steps[next_row, next_column]
        known_m = depth_m[row, column]
        if known_m > 0 and label[row, column] >= UNCERTAIN:
            image[row, column] = known_m
            continue
        nearer = nearest_supported(inverse_depth, label, row, column)
        if nearer > 0:
            image[row, column] = known_m if known_m > 0 else np.float32(1) / nearer


def draw_contours(inverse_depth: Array, label: Array, depth_m: Array, threshold: float, shortest_px: float) -> Array:
    """Their depth, and NaN elsewhere. `inverse_depth` is 0 where the scan does not show."""
    image, rows = np.full_like(depth_m, NAN), np.flatnonzero(label.max(1) >= UNCERTAIN)
    if not len(rows):
        return image
    band = slice(
        max(rows[0] - BAND_MARGIN_PX, 0), rows[-1] + 1 + BAND_MARGIN_PX
    )  # much of an image lies above or below a scan
    inverse_depth, label, steps = inverse_depth[band], label[band], np.empty(label[band].shape, np.int16)
    log_steps(filled_from_behind(inverse_depth).ravel(), label.ravel(), steps.ravel())
    lines = jump_lines(steps, threshold)
    pixels = long_lines(np.flatnonzero(lines > 0), inverse_depth, label, shortest_px, lines)
    draw_on_the_near_side(pixels, inverse_depth, label, steps, depth_m[band], image[band])
    return image
