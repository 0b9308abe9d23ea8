"""Comparing two backends on small built-in inputs. Each kind of predictor makes its own."""

from collections.abc import Callable, Iterator

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.runtime.description import Architecture

# The inputs of a network, so many times as high and as wide as the least that it takes.
Probe = Callable[[Architecture, int, int], dict[str, Array]]


def probe_scene(down: int, across: int, multiple: int = 1) -> tuple[Array, Array]:
    """A slope with a box in front of it, measured at a tenth of its pixels, and noise for colour.

    It has a large hole, because rounding shows only where a plane is carried far from its measurements.
    """
    rng, side = np.random.default_rng(0), max(multiple, 16)
    height, width = down * side, across * side
    depth = (1 / (np.linspace(1 / 8, 1 / 3, height)[:, None] + np.linspace(0, 0.1, width))).astype(np.float32)
    depth[height // 4 : height // 2, width // 4 : width // 2] = 2
    depth[height // 3 : -height // 8, 3 * width // 8 : -width // 16] = 0
    return depth * (rng.random(depth.shape) < 0.1), rng.integers(0, 256, (height, width, 3), np.uint8)


def extreme_inputs(architecture: Architecture, probe: Probe) -> Iterator[dict[str, Array]]:
    """The smallest, the highest and the widest inputs that usual sensors give."""
    highest, widest = ((32, 12), (5, 160)) if architecture.traits.takes == "scan" else ((64, 4), (4, 64))
    return (probe(architecture, *size) for size in ((1, 1), highest, widest))


def relative_difference(found: Array, expected: Array, quantile: float, floor: float = 0.1) -> float:
    """Not the greatest, because a choice between two tied surfaces or bins may flip on the last digit.

    `floor` is added to the size of each expected value, which may be 0.
    """
    difference = np.nan_to_num(np.abs(found - expected) / (np.abs(expected) + floor), nan=np.inf)
    return float(np.quantile(difference, quantile, method="higher"))
