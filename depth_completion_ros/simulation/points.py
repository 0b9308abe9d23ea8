"""What scattered points are drawn from: a LiDAR's scan, or indoors more often a depth image."""

import torch
from torch import Tensor

from depth_completion_ros.simulation import lidar
from depth_completion_ros.simulation.view import View, blurred, dilated


def as_a_depth_image(view: View) -> Tensor:
    """Rims that wobble, no thin parts, ramps where holes were filled, and noise that grows with distance."""
    between = view.rng.uniform
    wobble = between(0, 1.2)
    depth = view.depth_at(view.row + wobble * view.smooth_noise(6), view.column + wobble * view.smooth_noise(6))
    # An opening and a closing, which between them leave obstacles a little wider.
    depth = -dilated(-dilated(depth, 3), 7)
    depth = dilated(depth, 3)
    size = view.rng.choice([3, 5, 7, 9])
    soft = blurred(blurred(depth, size), size)
    depth = torch.lerp(depth, soft, (view.smooth_noise(30) + between(-1, 0.5)).clamp(0, 1))
    noise = between(0, 0.006) * view.smooth_noise(25) + between(0, 0.0015) * depth.clamp(max=8) * view.smooth_noise(3)
    return depth * (1 + noise)


def truth_and_source(view: View) -> tuple[Tensor, Tensor]:
    if view.outdoor or view.rng.chance(0.1):
        return lidar.true_depth(view), lidar.scan(view)
    depth = as_a_depth_image(view) if view.rng.chance(0.8) else view.depth
    return depth, depth
