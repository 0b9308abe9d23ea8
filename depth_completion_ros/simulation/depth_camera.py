"""What a stereo, structured-light or time-of-flight camera makes of a view: holes and noise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.simulation.raycast import cast
from depth_completion_ros.simulation.solids import LOSS
from depth_completion_ros.simulation.view import SKY_M, View, blurred, dilated, dot, unit

# As a share of the depth, over two pixels.
LEAST_CREASE = 0.004


def holes(view: View, points: Tensor, normals: Tensor, at_edge: Tensor) -> Tensor:
    """The holes that follow the scene. Those that do not are cut in later, as augmentation."""
    rng, between = view.rng, view.rng.uniform
    ragged = view.smooth_noise(3) * 0.4 + view.smooth_noise(9) * 0.6 + view.smooth_noise(30) * 0.7
    hole = -dot(normals, view.rays) < between(0, 0.25) + 0.05 * ragged  # seen at a grazing angle
    if rng.chance(0.25):  # the projector's shadow
        baseline = view.vector((rng.either_way(0.1), rng.either_way(0.02), 0)) * (3 if view.outdoor else 1)
        projector = view.eye + view.pose @ baseline
        beams = unit(points - projector)
        hole |= cast(view.solids, projector, beams)[0] < dot(points - projector, beams) * 0.985
    if rng.chance(0.5):  # dark and shiny objects
        hole |= view.solids[:, LOSS][view.solid] > (0.5 + 0.2 * ragged).clamp(min=0.15)
    if view.outdoor or rng.chance(0.12):  # out of range
        hole |= view.depth > (between(12, 60) if view.outdoor else between(3, 7)) * (1 + 0.05 * ragged)
    if rng.chance(0.05):  # inside the minimum range
        hole |= view.range < view.range.min() * between(1.05, 1.6)
    if rng.chance(0.3):
        hole |= blurred(at_edge, 7) + 0.12 * ragged * dilated(at_edge, 7) > between(0.2, 0.6)
    return hole


def contours(view: View) -> Tensor:
    """Where two objects meet at a step or a crease. A picture's edge on its wall is neither."""
    inverse = F.pad(1 / torch.where(view.depth > 0, view.depth, SKY_M)[None], (2,) * 4, mode="replicate")[0]
    middle = inverse[2:-2, 2:-2]
    bend = (inverse[2:-2, 4:] + inverse[2:-2, :-4] - 2 * middle).abs()
    bend = bend + (inverse[4:, 2:-2] + inverse[:-4, 2:-2] - 2 * middle).abs()
    return view.contour & (dilated(bend / middle, 3) > LEAST_CREASE)


def measure(view: View, points: Tensor, normals: Tensor) -> Tensor:
    """The depth image, in metres, with 0 for holes."""
    rng, between, (height, width) = view.rng, view.rng.uniform, view.size
    log_depth = view.depth.clamp(min=0.05).log()
    at_edge = dilated(log_depth, 3) + dilated(-log_depth, 3) > between(0.04, 0.2)
    hole = holes(view, points, normals, at_edge)

    # Edges are ragged and slightly off the colour image's.
    wobble, slip = (between(0, 0.9), between(0, 0.8)) if rng.chance(0.35) else (0, 0)
    moved = view.depth_at(
        view.row + view.smooth_noise(4) * wobble + rng.gauss(0, slip),
        view.column + view.smooth_noise(4) * wobble + rng.gauss(0, slip),
    )
    depth = torch.where((moved - view.depth).abs() > 0.03 * view.depth, moved, view.depth).clamp(min=0.05)
    if rng.chance(0.25):  # flying pixels
        depth = torch.where(at_edge & (view.uniform(height, width) < 0.5), blurred(depth, 3), depth)
    if rng.chance(0.15):
        speckle = view.uniform(height, width) < rng.log_uniform(3e-5, 2e-3)
        depth = torch.where(speckle, depth * (view.uniform(height, width) * 3 - 2.5).exp(), depth)

    disparity_step = rng.log_uniform(0.0001, 0.003) * (0.15 if view.outdoor else 1)
    inverse = 1 / depth + disparity_step * (0.4 * view.smooth_noise(2) + 0.5 * view.smooth_noise(7))
    if rng.chance(0.6):
        inverse = (inverse / disparity_step).round() * disparity_step
    return torch.where(hole | (moved == 0) | (inverse < 0.005), 0, 1 / inverse)


def as_a_depth_image(view: View) -> Tensor:
    """Edges that wobble, no thin parts, ramps where holes were filled, and noise that grows with distance."""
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
