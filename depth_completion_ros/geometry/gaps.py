"""Which gaps between returns belong to the scan's pattern, and which are where something returned nothing."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array

# A gap that is so many times those above and below it lacks a line of returns.
MISSING_LINE = 1.7
# Among scattered returns, chance seldom leaves a hole that reaches so many columns to each side, over so many rows.
SCATTER_REACH, SCATTER_GAP = 2, 5


class Gaps(NamedTuple):
    """`lines` are the returns, widened by `reach` columns. Each gap runs down one column, from one line to the next."""

    lines: Array
    reach: int
    column: Array
    first_row: Array
    length: Array


def find_gaps(occupied: Array, reach: int) -> Gaps:
    """`occupied` is a uint8 mask."""
    lines = cv2.dilate(occupied, np.ones((1, 2 * reach + 1), np.uint8))
    # Where a column changes, by turns from a line to a gap and back.
    changes = (
        cv2.transpose(cv2.subtract(lines[:-1], lines[1:], dtype=cv2.CV_8S)).ravel() if len(lines) > 1 else lines[0, :0]
    )
    at = np.flatnonzero(changes != 0)
    column, row = np.divmod(at, max(len(lines) - 1, 1))
    real = np.flatnonzero((changes[at[:-1]] > 0) & (np.diff(column) == 0))
    return Gaps(lines, reach, column[real], row[real], row[real + 1] - row[real] + 1)


def spanned(gaps: Gaps, always: float) -> Array:
    """As uint8: the lines, the gaps up to the length `always`, and longer ones that are like both their neighbours."""
    neighbours = np.full((2, len(gaps.length)), np.inf)
    in_one_column = np.diff(gaps.column) == 0
    neighbours[0, 1:][in_one_column] = gaps.length[:-1][in_one_column]
    neighbours[1, :-1][in_one_column] = gaps.length[1:][in_one_column]
    kept = gaps.length <= np.maximum(MISSING_LINE * np.nan_to_num(neighbours.min(0), posinf=0), always)
    edges = np.zeros(gaps.lines.shape, np.int8)
    edges[gaps.first_row[kept] + 1, gaps.column[kept]] = 1
    edges[gaps.first_row[kept] + gaps.length[kept], gaps.column[kept]] = -1
    return np.asarray(np.cumsum(edges, 0, np.int8).view(np.uint8) | gaps.lines)


def narrowed(covered: Array, gaps: Gaps) -> Array:
    """Without what widening the returns has added beside a hole, as bool."""
    return np.asarray(cv2.erode(covered, np.ones((1, 2 * gaps.reach + 1), np.uint8)) > 0)


def among_scatter(occupied: Array) -> Array:
    """The cells that lie in no hole, on a grid of about two cells a return that follows no rings."""
    gaps = find_gaps(occupied, SCATTER_REACH)
    return narrowed(spanned(gaps, SCATTER_GAP), gaps)
