"""What a stereo, structured-light or time-of-flight camera makes of a view: holes and noise."""

import torch
from torch import Tensor

from depth_completion_ros.simulation.raycast import cast
from depth_completion_ros.simulation.solids import LOSS
from depth_completion_ros.simulation.view import View, blurred, dilated, dot, unit


def holes(view: View, points: Tensor, normals: Tensor, at_edge: Tensor) -> Tensor:
    """The holes that follow the scene. Those that do not are cut in later, as augmentation."""
    rng, between = view.rng, view.rng.uniform
    ragged = view.smooth_noise(3) * 0.4 + view.smooth_noise(9) * 0.6 + view.smooth_noise(30) * 0.7
    hole = -dot(normals, view.rays) < between(0, 0.25) + 0.05 * ragged  # seen at a grazing angle
    if rng.chance(0.8):  # the projector's shadow
        baseline = view.vector((rng.either_way(0.1), rng.either_way(0.02), 0)) * (3 if view.outdoor else 1)
        projector = view.eye + view.pose @ baseline
        beams = unit(points - projector)
        hole |= cast(view.solids, projector, beams)[0] < dot(points - projector, beams) * 0.985
    if rng.chance(0.7):  # dark and shiny things
        hole |= view.solids[:, LOSS][view.solid] > (0.5 + 0.2 * ragged).clamp(min=0.15)
    if view.outdoor or rng.chance(0.2):  # out of range
        hole |= view.depth > (between(12, 60) if view.outdoor else between(3, 7)) * (1 + 0.05 * ragged)
    if rng.chance(0.1):  # inside the minimum range
        hole |= view.range < view.range.min() * between(1.05, 1.6)
    if rng.chance(0.6):
        hole |= blurred(at_edge, 7) + 0.12 * ragged * dilated(at_edge, 7) > between(0.2, 0.6)
    return hole


def measure(view: View, points: Tensor, normals: Tensor) -> Tensor:
    """The depth image, in metres, with 0 for holes."""
    rng, between, (height, width) = view.rng, view.rng.uniform, view.size
    log_depth = view.depth.clamp(min=0.05).log()
    at_edge = dilated(log_depth, 3) + dilated(-log_depth, 3) > between(0.04, 0.2)
    hole = holes(view, points, normals, at_edge)

    # Edges are ragged and slightly off the colour image's.
    wobble, slip = between(0, 0.9), between(0, 1.2)
    moved = view.depth_at(
        view.row + view.smooth_noise(4) * wobble + rng.gauss(0, slip),
        view.column + view.smooth_noise(4) * wobble + rng.gauss(0, slip),
    )
    depth = torch.where((moved - view.depth).abs() > 0.03 * view.depth, moved, view.depth).clamp(min=0.05)
    if rng.chance(0.25):  # flying pixels
        depth = torch.where(at_edge & (view.uniform(height, width) < 0.5), blurred(depth, 3), depth)
    if rng.chance(0.35):  # false matches and reflections: islands of wrong, mostly greater depth, ringed by a hole
        wrong = view.smooth_noise(round(rng.log_uniform(8, 40))) + 0.3 * view.smooth_noise(4) > between(1.9, 3)
        depth = torch.where(wrong, depth * (between(0, 1.2) + 0.4 * view.smooth_noise(64)).exp(), depth)
        hole |= dilated(wrong, rng.choice([3, 5, 9])) & ~wrong
    if rng.chance(0.3):
        speckle = view.uniform(height, width) < rng.log_uniform(3e-5, 2e-3)
        depth = torch.where(speckle, depth * (view.uniform(height, width) * 3 - 2.5).exp(), depth)

    disparity_step = rng.log_uniform(0.0004, 0.004) * (0.15 if view.outdoor else 1)
    inverse = 1 / depth + disparity_step * (0.4 * view.smooth_noise(2) + 0.5 * view.smooth_noise(7))
    if rng.chance(0.6):
        inverse = (inverse / disparity_step).round() * disparity_step
    return torch.where(hole | (moved == 0) | (inverse < 0.005), 0, 1 / inverse)
