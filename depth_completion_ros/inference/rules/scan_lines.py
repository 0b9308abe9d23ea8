"""The pixels of an image that lie within a LiDAR's pattern, where it is unbroken."""

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.spacing import occupied_cells
from depth_completion_ros.scans.gaps import MISSING_LINE, Gaps, find_gaps, narrowed, spanned

# Between lines, the longer gaps are at most so many times the shorter. Between scattered points they differ more.
MOST_UNEVEN = 2.4
SLACK_PX = 2


def line_spacing_px(gaps: Gaps) -> float | None:
    """0 for a single line, and None for points on no lines."""
    if 2 * len(gaps.length) <= np.count_nonzero(gaps.lines.any(0)):
        return 0.0
    # A slanted line leaves slivers, which must not set the measure.
    shorter, usual, longer = np.quantile(np.repeat(gaps.length, np.minimum(gaps.length, 4)), [0.3, 0.5, 0.8])
    return float(usual) if longer <= MOST_UNEVEN * shorter else None


def between_scan_lines(mask: Array) -> Array | None:
    """Of a uint8 mask whose lines run across it. None if it has no such lines."""
    width, steps = mask.shape[1], np.diff(np.flatnonzero(mask))
    step = int(np.clip(np.quantile(steps, 0.6), 1, width)) if len(steps) else 1
    gaps = find_gaps(occupied_cells(np.ascontiguousarray(mask), 1, step), reach=1)
    if (spacing_px := line_spacing_px(gaps)) is None:
        return None
    longest_px = int(MISSING_LINE * spacing_px) + SLACK_PX
    covered = spanned(gaps, longest_px)
    for towards_border in (covered[longest_px::-1], covered[::-1][longest_px::-1]):  # which may cut a gap
        np.maximum.accumulate(towards_border, 0, out=towards_border)
    return np.repeat(narrowed(covered, gaps), step, axis=1)[:, :width]
