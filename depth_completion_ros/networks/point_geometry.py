"""What the point network knows without learning: how points lie to each other, and their planes.

A plane is a point's log depth and two relative slopes of inverse depth, so it is exact under any
pinhole camera. The points are the last axis of every tensor, which a CPU vectorises best.
"""

from typing import NamedTuple

import torch
from torch import Tensor

# How far each of `PointGraph`'s sets of neighbours reaches, in spacings.
REACHES = (1.0, 1.3, 2.2, 5.0)


class Links(NamedTuple):
    """From each point to one set of its neighbours: [K, N], and [4, K, N] for the last two."""

    to: Tensor
    across: Tensor
    down: Tensor
    farther: Tensor
    direction: Tensor
    inputs: Tensor


def looked_up(table: Tensor, index: Tensor) -> Tensor:
    """`table[:, index]`. Training is quicker on whole channels, and ONNX Runtime on whole points."""
    flat = index.flatten()
    found = table.index_select(1, flat) if torch.is_grad_enabled() else table.T.index_select(0, flat).T
    return found.view(table.shape[0], index.shape[0], -1)


def coarse_to_fine(difference: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sensitive to another object, to a slope and to range noise."""
    return difference * 1.5, difference * 8, difference * 40


def bounded(*planes: Tensor) -> Tensor:
    return torch.stack(planes).tanh()


def along_plane(change: Tensor) -> Tensor:
    """A relative change of inverse depth as one of log depth, bounded where the plane nears its horizon."""
    return -(1 + change).clamp(0.4, 2.5).log()


def link(points: Tensor, index: Tensor, reach: float) -> Links:
    across, down, farther = (looked_up(points[:3], index) - points[:3, None]).unbind()
    x, y = across / reach, down / reach
    closeness = 1 / (0.5 + (x * x + y * y).sqrt())
    direction = torch.stack([x * closeness, y * closeness, closeness, (x.abs() - y.abs()) * closeness])
    return Links(index, across, down, farther, direction, bounded(y / 2, *coarse_to_fine(farther)))


def misfits(links: Links, slopes: Tensor) -> Tensor:
    """[8, K, N]: how far each end of a link lies off the other's plane, and how the planes differ."""
    (our_x, our_y), (their_x, their_y) = slopes.unbind(), looked_up(slopes, links.to).unbind()
    off_ours = links.farther - along_plane(our_x * links.across + our_y * links.down)
    off_theirs = -links.farther - along_plane(-their_x * links.across - their_y * links.down)
    turns = (their_x - our_x) * 10, (their_y - our_y) * 10
    return bounded(*coarse_to_fine(off_ours), *coarse_to_fine(off_theirs), *turns)


def fit_planes(links: Links, weights: Tensor) -> Tensor:
    """Weighted least squares through each point: its [2, N] slopes."""
    x, y, change = links.across, links.down, (-links.farther).clamp(max=1).exp() - 1
    xx, xy, yy, xc, yc = ((term * weights).sum(0) for term in (x * x, x * y, y * y, x * change, y * change))
    # The ridge keeps the plane level across a single line of points.
    ridge = 0.002 * (1 + xx + yy)
    xx, yy = xx + ridge, yy + ridge
    return torch.stack([yy * xc - xy * yc, xx * yc - xy * xc]) / (xx * yy - xy * xy)
