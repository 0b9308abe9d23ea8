"""Which pixels have measurements round them, and which lie within a LiDAR's unbroken pattern."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import cells_as_pixels, occupied_cells, square
from depth_completion_ros.geometry.gaps import MISSING_LINE, Gaps, among_scatter, find_gaps, narrowed, spanned

# Between lines, the longer gaps are at most so many times the shorter. Between scattered points they differ more.
MOST_UNEVEN = 2.4
SLACK_PX, THICKEST_LINE_PX = 2, 4
CELL_IN_GAPS = 0.42


def supported(mask: Array, widest_hole_px: float, widest_margin_px: float, cell_px: int) -> Array:
    """The measurements, and the holes between them and margins beside them up to these widths, as bool.

    A closing leaves a larger hole empty right up to its boundary, and adds nothing beyond the outermost data.
    """
    reach = math.ceil(widest_hole_px / cell_px / 2)
    margin = min(math.ceil(widest_margin_px / cell_px), reach)
    # Data near the image's border is mirrored in it, which makes its margin a hole.
    cells = cv2.copyMakeBorder(occupied_cells(mask, cell_px, cell_px), *[margin] * 4, cv2.BORDER_REFLECT)
    cells = cv2.copyMakeBorder(cells, *[reach + 1] * 4, cv2.BORDER_CONSTANT)
    inside = slice(margin + reach + 1, -(margin + reach + 1))
    closed = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, square(2 * reach + 1))[inside, inside]
    return cells_as_pixels(closed, cell_px, mask.shape)


def line_spacing_px(gaps: Gaps, step_px: int) -> float | None:
    """0 for a single line, and None for points on no lines."""
    strips = np.count_nonzero(gaps.lines.any(0))
    if 2 * len(gaps.length) <= strips:
        return 0.0 if np.count_nonzero(gaps.lines) <= THICKEST_LINE_PX * strips else None
    # A slanted line leaves slivers, which must not set the measure.
    shorter, usual, longer = np.quantile(np.repeat(gaps.length, np.minimum(gaps.length, 4)), [0.3, 0.5, 0.8])
    return float(usual) if longer <= MOST_UNEVEN * shorter and 2 * usual >= step_px else None


def between_scan_lines(mask: Array) -> Array | None:
    """Of a uint8 mask whose lines run across it. None if it has no such lines."""
    width, steps = mask.shape[1], np.diff(np.flatnonzero(mask))
    step = int(np.clip(np.quantile(steps, 0.6), 1, width)) if len(steps) else 1
    gaps = find_gaps(occupied_cells(np.ascontiguousarray(mask), 1, step), reach=1)
    if (spacing_px := line_spacing_px(gaps, step)) is None:
        return None
    longest_px = int(MISSING_LINE * spacing_px) + SLACK_PX
    covered = spanned(gaps, longest_px)
    for towards_border in (covered[longest_px::-1], covered[::-1][longest_px::-1]):  # which may cut a gap
        np.maximum.accumulate(towards_border, 0, out=towards_border)
    return np.repeat(narrowed(covered, gaps), step, axis=1)[:, :width]


def among_scattered_points(mask: Array, gap_px: float) -> Array:
    """Of a uint8 mask, on cells like those that a scan without rings is laid on."""
    cell = max(1, round(gap_px * CELL_IN_GAPS))
    return cells_as_pixels(among_scatter(occupied_cells(mask, cell, cell)), cell, mask.shape)
