"""The pixels inside triangles. SciPy's search for each pixel's triangle takes ten times as long."""

import numpy as np

from depth_completion_ros.base.arrays import Array, numbered_repeats


def rasterised(corners: Array, wanted: Array) -> tuple[Array, Array, Array]:
    """Of triangles [T, 3, (row, column)]: the flat `wanted` pixels in them, their triangles and weights [3, N]."""
    rows, columns = corners.T.astype(np.float64)
    # Each corner's weight is a * column + b * row + c.
    next_rows, last_rows, next_columns, last_columns = (np.roll(of, -by, 0) for of in (rows, columns) for by in (1, 2))
    a, b, c = next_rows - last_rows, last_columns - next_columns, next_columns * last_rows - last_columns * next_rows
    area = c.sum(0)
    a, b, c = (part / np.where(area == 0, 1, area) for part in (a, b, c))

    triangle, below_top = numbered_repeats(np.where(area == 0, 0, np.ptp(rows, axis=0) + 1).astype(np.intp))
    row = rows.min(0).take(triangle) + below_top
    slope, offset = a.take(triangle, axis=1), b.take(triangle, axis=1) * row + c.take(triangle, axis=1)
    crossing = -offset / np.where(slope == 0, 1, slope)
    first = np.ceil(np.where(slope > 0, crossing, -np.inf).max(0) - 1e-6)
    last = np.floor(np.where(slope < 0, crossing, np.inf).min(0) + 1e-6)
    span, along = numbered_repeats((last - first + 1).astype(np.intp))
    pixels = (row * wanted.shape[1] + first).astype(np.intp).take(span) + along
    kept = np.flatnonzero(wanted.take(pixels))
    span, column = span.take(kept), first.take(span.take(kept)) + along.take(kept)
    return pixels.take(kept), triangle.take(span), slope.take(span, axis=1) * column + offset.take(span, axis=1)
