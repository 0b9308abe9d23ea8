"""What a LiDAR makes of a view. It is mounted away from the camera, so it sees behind what that sees."""

import math

import numpy as np
import torch
from torch import Tensor

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.simulation.beams import Beams
from depth_completion_ros.simulation.raycast import MISS_M
from depth_completion_ros.simulation.scan_patterns import rings, without_rings
from depth_completion_ros.simulation.solids import OBJECT
from depth_completion_ros.simulation.view import View, dilated

ROAD_OBJECT = 1


def bounds(view: View) -> tuple[float, float, float, float]:
    """Left, right, bottom and top angles that cover the image, with room for parallax."""
    height, width = view.size
    left, right = math.atan(-view.cx / view.focal) - 0.06, math.atan((width - view.cx) / view.focal) + 0.06
    bottom, top = math.atan((view.cy - height) / view.focal) - 0.08, math.atan(view.cy / view.focal) + 0.03
    if view.outdoor and view.rng.chance(0.5):
        top = min(top, math.radians(view.rng.uniform(1.5, 6)))
    return left, right, min(bottom, top - 0.02), top


def beam_angles(view: View, on_a_car: bool, noise: np.random.Generator) -> tuple[Array, Array, Array]:
    """Azimuth, elevation and beam of each ray. A car has a scanner of the 64-beam class, and the rest 8 to 128."""
    rng, (left, right, bottom, top) = view.rng, bounds(view)
    has_rings = on_a_car or not rng.chance(0.25 if view.outdoor else 0.7)
    if on_a_car:
        gap, step = math.radians(rng.uniform(0.3, 0.42)), math.radians(rng.uniform(0.15, 0.2))
    elif has_rings:
        gap, step = rng.log_uniform(2, 30) / view.focal, rng.log_uniform(1, 6) / view.focal
    else:
        gap = step = (rng.log_uniform(6, 12) if rng.chance(0.5) else rng.log_uniform(2, 13)) / view.focal
    shape = int((top - bottom) / gap) + 2, int((right - left) / step) + 2
    pattern = rings(shape, gap, step, rng, noise) if has_rings else without_rings(shape, gap, 0.85, rng, noise)
    elevations = top - gap * rng.random() - np.r_[0, np.cumsum(pattern.gaps)]
    return left + step * pattern.x, np.interp(pattern.y, np.arange(shape[0]), elevations), pattern.beam


def mounting(view: View, on_a_car: bool) -> Tensor:
    """The scanner's position in the camera's frame."""
    rng, between = view.rng, view.rng.uniform
    if view.outdoor and rng.chance(0.8 if on_a_car else 0.15):
        return view.vector((rng.either_way(rng.choice([0.1, 0.55])), between(0.03, 0.14), between(-0.35, -0.2)))
    reach = rng.random() ** 0.5 * (rng.chance(0.5) if view.outdoor else 0.25 * rng.chance(0.35))
    return view.vector((rng.either_way(0.5), between(-0.3, 0.8), between(-0.8, 0.3))) * reach


def direction(azimuth: Tensor, elevation: Tensor) -> Tensor:
    return torch.stack([azimuth.sin() * elevation.cos(), elevation.sin(), azimuth.cos() * elevation.cos()], -1)


def scan(view: View) -> Tensor:
    """The sparse depth image, in metres, with 0 where no return lands."""
    rng, between = view.rng, view.rng.uniform
    on_a_car, noise = view.outdoor and rng.chance(0.4), np.random.default_rng(rng.getrandbits(62))
    *angles, beam = beam_angles(view, on_a_car, noise)
    azimuth, elevation = torch.from_numpy(np.array(angles, np.float32)).to(view.device)
    rays, mount = direction(azimuth, elevation), mounting(view, on_a_car)

    # The vehicle drives on while the head turns.
    travel = azimuth[:, None] * view.vector((0, 0, rng.either_way(0.25) * view.outdoor * rng.chance(0.6)))
    origins = view.eye + (mount + travel) @ view.pose.T
    on_road = (view.solids[:, OBJECT] == ROAD_OBJECT).cpu().numpy() & view.outdoor
    reach_m = np.where(on_road, between(25, 90), between(75, 85) if rng.chance(0.7) else between(40, 150))
    # An image's truth has one surface for each pixel, so these beams do not sink in.
    beams = Beams(view.solids, view.outdoor, reach_m, rng, noise, sink_in=False)
    found = beams.returns((view.pose @ rays.T).cpu().numpy(), origins.T.cpu().numpy(), beam)
    ray, range_m = (torch.from_numpy(part).to(view.device) for part in found)

    slip = between(0, 0.0012) * view.outdoor  # calibration error
    miscalibrated = view.turn((rng.gauss(0, slip), rng.gauss(0, slip), rng.gauss(0, slip)))
    return project(view, (rays[ray] * range_m.float()[:, None] + mount) @ miscalibrated.T)


def true_depth(view: View) -> Tensor:
    """The nearest surface that each pixel touches, as a perfect scan would draw it.

    The nearest return wins a pixel and a beam has width, so real scans draw an obstacle about a pixel
    wider than a ray through each pixel's centre does. Undoing that would teach the network to thin it.
    Indoors the cameras are wider, and a beam is a small part of a pixel.
    """
    if not view.outdoor:
        return view.depth
    depth = torch.where(view.depth > 0, view.depth, MISS_M)
    nearest = -dilated(-depth, 3)
    covered = torch.where(nearest < 0.88 * depth, nearest, torch.lerp(depth, nearest, 0.2))
    return torch.where(covered < MISS_M, covered, 0)


def project(view: View, points: Tensor) -> Tensor:
    height, width = view.size
    x, y, z = points.unbind(-1)
    column, row = (view.cx + view.focal * x / z).round(), (view.cy - view.focal * y / z).round()
    inside = (z > 0.1) & (column >= 0) & (column < width) & (row >= 0) & (row < height)
    pixel = (row * width + column)[inside].long()
    sparse = z.new_zeros(height * width).scatter_reduce_(0, pixel, z[inside], "amin", include_self=False)
    return sparse.view(height, width)
