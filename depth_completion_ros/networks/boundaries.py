"""A depth image as levels of cells, each of which knows the first measurement to its left, right, top and bottom."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.networks.blocks import LOG_DEPTH_OFFSET

REACH = 16
# Above any negative log depth, so that one number holds that and a distance, and the maximum is the closest cell's.
STEP = 32.0


class Level(NamedTuple):
    """Images of one size, in negative log depth. They are kept apart, so that each operation stays in the cache."""

    candidates: list[Tensor]
    """The boundary to the left, right, top and bottom, the lines across and along, the cell's nearest and farthest."""
    exists: list[Tensor]
    closeness: list[Tensor]
    """Of the boundary on each side: 1 next door, and 0 out of reach."""
    share: Tensor
    """Of the cell's pixels that are measured."""
    mean: Tensor


def boundaries(neg_log_depth: Tensor, reach: int = REACH) -> Iterator[tuple[Tensor, Tensor]]:
    """On each of a cell's four sides: the first other measurement, or 0, and its distance in cells.

    A running maximum, by doubling steps: ONNX has no such operator. `reach` is a power of two.
    """
    keyed = neg_log_depth + neg_log_depth.clamp(max=1) * (STEP * (reach - 1))

    def part(image: Tensor, across: bool, cells: int) -> tuple[Tensor, Tensor]:
        """Without its last cells, and without its first."""
        if across:
            return image[..., :-cells], image[..., cells:]
        return image[..., :-cells, :], image[..., cells:, :]

    for across, onwards in product((True, False), (False, True)):
        padding = (0, reach) if onwards else (reach, 0)
        best = F.pad(part(keyed, across, 1)[onwards], padding if across else (0, 0, *padding))
        for cells in (2**power for power in range(reach.bit_length() - 1)):
            early, late = part(best, across, cells)
            own, farther = (early, late) if onwards else (late, early)
            best = torch.maximum(own, farther - STEP * cells)
        steps = (best * (1 / STEP)).floor()
        yield best - steps * STEP, reach - steps


def level_of(nearest: Tensor, farthest: Tensor, mean: Tensor, share: Tensor, reach: int) -> Level:
    values, distances = zip(*boundaries(mean, reach), strict=True)
    found, weights = [value.clamp(max=1) for value in values], [distance.reciprocal() for distance in distances]
    lines = [(values[a] * weights[a] + values[b] * weights[b]) / (weights[a] + weights[b]) for a, b in ((0, 1), (2, 3))]
    occupied = nearest.clamp(max=1)
    exists = [*found, found[0] * found[1], found[2] * found[3], occupied, occupied]
    closeness = [weight.sqrt() * is_found for weight, is_found in zip(weights, found, strict=True)]
    return Level([*values, *lines, nearest, farthest], exists, closeness, share, mean)


def levels_of(depth: Tensor, count: int, reach: int = REACH) -> list[Level]:
    """The first level's cells are two pixels wide, and each further level's twice the last's. Those have `reach`."""
    measured = (depth * 1e12).clamp(0, 1)
    share = F.avg_pool2d(measured, 2)
    occupied = (share * 4).clamp(max=1)
    inverse, farthest_m = F.max_pool2d(measured / depth.clamp(1e-6, 1e6), 2), F.max_pool2d(depth, 2)
    nearest = (LOG_DEPTH_OFFSET + inverse.clamp(min=1e-6).log()) * occupied
    # Mirrored, so that max pooling finds the farthest and 0 still means none.
    remoteness = (LOG_DEPTH_OFFSET + farthest_m.clamp(1e-6, 1e6).log()) * occupied
    farthest = (2 * LOG_DEPTH_OFFSET - remoteness) * occupied
    mean = (nearest + farthest) * 0.5
    levels = [level_of(nearest, farthest, mean, share, REACH)]
    for _ in range(1, count):
        nearest, remoteness = F.max_pool2d(nearest, 2), F.max_pool2d(remoteness, 2)
        total, share = F.avg_pool2d(mean * share, 2), F.avg_pool2d(share, 2)
        mean, farthest = total / (share + 1e-12), (2 * LOG_DEPTH_OFFSET - remoteness) * nearest.clamp(max=1)
        levels.append(level_of(nearest, farthest, mean, share, reach))
    return levels
