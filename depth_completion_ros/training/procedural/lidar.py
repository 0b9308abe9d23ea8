"""What a LiDAR makes of a view. It is mounted away from the camera, so it sees behind what that sees."""

import math

import torch
from torch import Tensor

from depth_completion_ros.training.procedural.raycast import MISS_M, cast
from depth_completion_ros.training.procedural.solids import LOSS, OBJECT
from depth_completion_ros.training.procedural.view import View, dilated

ROAD_OBJECT = 1


def bounds(view: View) -> tuple[float, float, float, float]:
    """Left, right, bottom and top angles that cover the image, with room for parallax."""
    height, width = view.size
    left, right = math.atan(-view.cx / view.focal) - 0.06, math.atan((width - view.cx) / view.focal) + 0.06
    bottom, top = math.atan((view.cy - height) / view.focal) - 0.08, math.atan(view.cy / view.focal) + 0.03
    if view.outdoor and view.dice.chance(0.7):
        top = min(top, math.radians(view.dice.uniform(1.5, 6)))
    return left, right, min(bottom, top - 0.02), top


def spinning(view: View, row_step: float, column_step: float) -> tuple[Tensor, Tensor, Tensor]:
    """Azimuth, elevation and range bias of each ray. Beams spread out towards the ground."""
    dice = view.dice
    left, right, bottom, top = bounds(view)
    beams, columns = int((top - bottom) / row_step) + 1, int((right - left) / column_step) + 1
    beam = view.count(beams)
    spread = dice.uniform(0, 0.5) * (beam - dice.uniform(10, 35)).clamp(min=0)
    elevation = top - row_step * (beam + spread + dice.uniform(0, 0.15) * view.normal(beams) + dice.random())
    azimuth = left + column_step * (view.count(columns) + view.uniform(beams, 1) * dice.chance(0.8))
    # Beams that do not start on the axis of rotation trace slightly tilted lines.
    tilt = view.normal(beams, 1) * (azimuth - (left + right) / 2) * dice.uniform(0, 0.004)
    bias = (view.normal(beams, 1) * dice.uniform(0, 0.02)).expand(-1, columns)
    return azimuth.flatten(), (elevation[:, None] + tilt).flatten(), bias.flatten()


def solid_state(view: View) -> tuple[Tensor, Tensor, Tensor]:
    """Scattered rays, or a rosette."""
    dice = view.dice
    left, right, bottom, top = bounds(view)
    density = dice.log_uniform(0.004, 0.015) if dice.chance(0.5) else dice.log_uniform(0.003, 0.15)
    count = int(density * (right - left) * (top - bottom) * view.focal**2) + 1
    if dice.chance(0.15):
        time, ratio = view.count(count) * dice.uniform(0.015, 0.06), dice.uniform(0.55, 0.8)
        across = 0.5 + 0.35 * (time.cos() + (ratio * time).cos())
        upward = 0.5 + 0.35 * (time.sin() - (ratio * time).sin())
    else:
        across, upward = view.uniform(count).sort().values, view.uniform(count)
    return left + (right - left) * across, bottom + (top - bottom) * upward, torch.zeros_like(across)


def mounting(view: View, on_a_car: bool) -> Tensor:
    """The scanner's position in the camera's frame."""
    dice, between = view.dice, view.dice.uniform
    if view.outdoor and dice.chance(0.85 if on_a_car else 0.35):
        return view.vector((dice.either_way(dice.choice([0.1, 0.55])), between(0.03, 0.14), between(-0.35, -0.2)))
    reach = dice.random() ** 0.5 * (dice.chance(0.7) if view.outdoor else 0.25 * dice.chance(0.35))
    return view.vector((dice.either_way(0.5), between(-0.3, 0.8), between(-0.8, 0.3))) * reach


def direction(azimuth: Tensor, elevation: Tensor) -> Tensor:
    return torch.stack([azimuth.sin() * elevation.cos(), elevation.sin(), azimuth.cos() * elevation.cos()], -1)


def scan(view: View) -> Tensor:
    """The sparse depth image, in metres, with 0 where no return lands."""
    dice, between = view.dice, view.dice.uniform
    on_a_car = view.outdoor and dice.chance(0.65)  # the 64-beam class; the rest run from 128 beams to 8
    if on_a_car:
        pattern = spinning(view, math.radians(between(0.3, 0.42)), math.radians(between(0.15, 0.2)))
    elif dice.chance(0.25 if view.outdoor else 0.7):
        pattern = solid_state(view)
    else:
        pattern = spinning(view, dice.log_uniform(2, 30) / view.focal, dice.log_uniform(1, 6) / view.focal)
    azimuth, elevation, bias = pattern
    count, rays, mount = len(azimuth), direction(azimuth, elevation), mounting(view, on_a_car)

    # The vehicle drives on while the head turns.
    travel = azimuth[:, None] * view.vector((0, 0, dice.either_way(0.25) * view.outdoor * dice.chance(0.6)))
    origins = view.eye + (mount + travel) @ view.pose.T
    distance, solid = cast(view.solids, origins, rays @ view.pose.T, through_glass=True)
    if view.outdoor:  # a beam has width, and the nearer of two rays within it returns
        blur = between(0, 0.0012) * view.normal(2, count)
        beside = direction(azimuth + blur[0], elevation + blur[1]) @ view.pose.T
        distance = torch.minimum(distance, cast(view.solids, origins, beside, through_glass=True)[0])

    on_road = (view.solids[:, OBJECT][solid] == ROAD_OBJECT) & view.outdoor
    reach = torch.where(on_road, between(25, 90), between(75, 85) if dice.chance(0.7) else between(40, 150))
    swallowed = view.solids[:, LOSS][solid] * dice.chance(0.9 if view.outdoor else 0.4)
    returned = (view.uniform(count) >= swallowed + (distance / reach) ** 8) & (distance < MISS_M)
    noise = 1.0 if view.outdoor else 0.4 * dice.chance(0.5)
    distance = distance + noise * (bias + view.normal(count) * between(0.005, 0.025) * (1 + distance / 50))
    dust = view.uniform(count) < dice.chance(0.05) * between(0, 0.003)
    distance = torch.where(dust, distance * (0.1 + 0.9 * view.uniform(count)), distance)

    slip = between(0, 0.0012) * view.outdoor  # calibration error
    miscalibrated = view.turn((dice.gauss(0, slip), dice.gauss(0, slip), dice.gauss(0, slip)))
    return project(view, ((rays * distance[:, None] + mount) @ miscalibrated.T)[returned])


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
