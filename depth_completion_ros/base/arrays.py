"""Array types, and the one definition of a measured pixel."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's and NumPy 1's and 2's stubs disagree on dtypes, so docstrings state them instead.
Array = NDArray[Any]
NAN = np.float32(np.nan)


def is_measured(depth_m: Array) -> Array:
    """False for holes (0, negative, NaN) and for REP 117's -Inf and +Inf."""
    return np.asarray((depth_m > 0) & (depth_m < np.inf))


def zero_holes(depth_m: Array) -> Array:
    """A float32 copy with 0 wherever nothing was measured."""
    return np.where(is_measured(depth_m), depth_m, np.float32(0)).astype(np.float32, copy=False)


def quantile(values: Array, share: float) -> float:
    """As NumPy's, whose generality costs more than sorting some thousand values does."""
    ordered, place = np.sort(values, axis=None), share * (values.size - 1)
    below, above = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return below + (above - below) * (place % 1)


def numbered_repeats(counts: Array) -> tuple[Array, Array]:
    """Each index as often as its count says, and which of those times it is."""
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts).take(index)


def sample_of(values: Array, size: int = 500) -> Array:
    """Along the last axis, at golden-ratio steps, which fall in line with no ring, row or column."""
    count = values.shape[-1]
    return values if count <= size else values[..., (np.arange(size) * 0.6180339887 % 1 * count).astype(np.intp)]
