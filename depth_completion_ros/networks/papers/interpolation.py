"""A classical fill in torch, from which DEN can start."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.networks.blocks import LOG_DEPTH_OFFSET, box_mean, doubled
from depth_completion_ros.networks.boundaries import boundaries
from depth_completion_ros.networks.planes import fitted, places, plane_moments

LEVELS = 5
GUESSES, GUESS_INPUTS = 6, 11
PLANE_CELL_PX, PLANE_REACH = 4, 12
# Deep in a hole, cells this much wider take over. One plane for the whole image would mix its surfaces.
WIDER_CELLS, WIDER_WEIGHT = 4, 1e-6


class Guesses(NamedTuple):
    depths: Tensor
    """The interpolation, a local plane, and the boundary on four sides. A measured pixel has its own depth in all."""
    inputs: Tensor


def opposite(sides: Tensor) -> Tensor:
    left, right, up, down = sides.split(1, 1)
    return torch.cat([right, left, down, up], 1)


def spread(sums: Tensor) -> Tensor:
    total = torch.zeros_like(sums)
    for _ in range(PLANE_REACH):
        sums = 0.5 * box_mean(sums, 3)
        total = total + sums
    return total


def local_planes(neg_log_depth: Tensor, measured: Tensor) -> Tensor:
    """Fitted to the measurements nearby, of which closer ones count for far more."""
    sums, reference = plane_moments(neg_log_depth, measured, PLANE_CELL_PX)
    wider = spread(F.avg_pool2d(sums, WIDER_CELLS)) + 1e-9 * sums.mean((2, 3), keepdim=True)
    total = spread(sums) + WIDER_WEIGHT * F.interpolate(wider, scale_factor=float(WIDER_CELLS), mode="bilinear")
    log_z, _ = fitted(total / (total[:, :1] + 1e-30), *places(sums[:, :1]))
    return F.interpolate(log_z + reference, scale_factor=float(PLANE_CELL_PX), mode="bilinear")


def interpolate(depth: Tensor) -> Guesses:
    """Between opposite boundaries, from coarse to fine. `depth` is about 1, and 0 in holes."""
    measured = (depth * 1e12).clamp(0, 1)
    neg_log_depth = (LOG_DEPTH_OFFSET - depth.clamp(1e-6, 1e6).log()) * measured
    sums = [torch.cat([neg_log_depth, measured], 1)]
    while len(sums) < LEVELS:
        sums.append(F.avg_pool2d(sums[-1], 2))
    fill = torch.full_like(sums[-1][:, :1], LOG_DEPTH_OFFSET)
    far_boundaries = torch.zeros_like(fill)
    for index, level in enumerate(reversed(sums)):
        if index:
            fill, far_boundaries = F.interpolate(fill, scale_factor=2.0, mode="bilinear"), doubled(far_boundaries)
        own, share = level[:, :1] / (level[:, 1:] + 1e-12), level[:, 1:]
        values, distances = (torch.cat(sides, 1) for sides in zip(*boundaries(own), strict=True))
        found = values.clamp(max=1)
        # A narrow gap counts for more than a wide one, and either for more than a boundary with none opposite.
        weights = found / distances * (opposite(found) / (distances + opposite(distances)) + 0.02 / distances)
        trust = 2e-4 if index else 1e-7
        between = ((values * weights).sum(1, keepdim=True) + trust * fill) / (weights.sum(1, keepdim=True) + trust)
        fill, far_boundaries = (
            torch.lerp(between, own, share if index else share.sign()),
            values + far_boundaries * (1 - found),
        )
    offsets = torch.cat(
        [local_planes(neg_log_depth, measured) - fill, (far_boundaries - fill) * far_boundaries.clamp(max=1)], 1
    )
    offsets = offsets * (1 - measured)
    depths = (LOG_DEPTH_OFFSET - torch.cat([fill, fill + offsets], 1)).exp()
    seen = [(offsets * 10).tanh() * 2, (offsets[:, :1] * 30).abs().tanh(), found * distances.rsqrt(), measured]
    return Guesses(depths, torch.cat(seen, 1))
