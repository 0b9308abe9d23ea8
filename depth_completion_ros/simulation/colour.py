"""The colour image of a view. Textures and shadows put edges where the depth has none."""

import numpy as np
import torch
from torch import Tensor

from depth_completion_ros.simulation.raycast import cast
from depth_completion_ros.simulation.solids import OBJECT
from depth_completion_ros.simulation.textures import SIDE, texture
from depth_completion_ros.simulation.view import SKY_M, View, blurred, dot, unit

TEXTURES = 2


def albedo(view: View, points: Tensor, is_plain: bool) -> Tensor:
    """Two tints a material, mixed by tiles, bands or waves. Most solids share their object's."""
    count = len(view.solids)
    own_material = view.uniform(count) < 0.3
    material = torch.where(own_material, view.count(count), view.solids[:, OBJECT]).long() % count
    saturation = 0.7 * view.uniform(count, 1) ** 2
    # A narrow range of greys gives the faint edges of a white room.
    contrast = view.rng.uniform(0.3, 0.9)
    tints = [
        0.5 + (view.uniform(count, 1) - 0.5) * contrast + (view.uniform(count, 3) - 0.5) * saturation for _ in range(2)
    ]
    frequency = 1.5 * 30 ** view.uniform(count, 1) * (0.15 + view.uniform(count, 3)) * (0.25 if view.outdoor else 1)
    table = torch.cat([*tints, frequency, view.uniform(count, 1)], 1)[material]
    first, second, frequency, kind = table.T[:, view.solid].split([3, 3, 3, 1])

    place = points.permute(2, 0, 1) * frequency + 17.3 * first
    cell = place.floor()
    tiles = ((cell[0] * 12.9898 + cell[1] * 78.233 + cell[2] * 37.719).sin() * 437.5).frac().abs()
    waves = (place + 1.7 * (place.roll(1, 0) * 1.3).sin() + 0.7 * (place.roll(2, 0) * 3.1).sin()).sin().sum(0)
    soft = (0.5 + waves / 4) * torch.where(kind < 0.45, 1.0, 0.1)
    mix = torch.where(kind < 0.17, tiles, torch.where(kind < 0.25, (waves > 0).float(), soft))
    return torch.lerp(first, second, mix * (not is_plain)).clamp(0.02, 1)


def printed(view: View, points: Tensor, normals: Tensor, plain: Tensor) -> Tensor:
    """Some objects bear a texture in place of their `plain` albedo, each at a size and place of its own."""
    count = len(view.solids)
    textures = torch.from_numpy(np.stack([texture(view.rng) for _ in range(TEXTURES)])).to(view.device)
    texels_a_metre = 40 * 20 ** view.uniform(count) * (0.3 if view.outdoor else 1)
    table = torch.stack([texels_a_metre, view.uniform(count), view.uniform(count)], 1)
    scale, choice, start = table[view.solids[:, OBJECT].long() % count][view.solid].unbind(-1)
    (x, y, z), (sideways, upwards, forwards) = points.unbind(-1), normals.abs().unbind(-1)
    level = upwards > 0.7
    across, along = torch.where(level | (forwards > sideways), x, z), torch.where(level, z, y)
    column, row = ((place * scale + start * SIDE).floor().long() % SIDE for place in (across, along))
    texels = textures[(start * 1000).long() % TEXTURES, row, column].permute(2, 0, 1) / 255
    return torch.where(choice < view.rng.uniform(0, 0.7), texels.clamp(min=0.02), plain)


def photograph(view: View, points: Tensor, normals: Tensor) -> Tensor:
    """uint8 [H, W, 3]."""
    rng, between = view.rng, view.rng.uniform
    lamp_offset = view.vector((rng.either_way(1), between(0.1, 0.6), rng.either_way(1)))
    from_lamp = points - (lamp := view.eye + lamp_offset * (60 if view.outdoor else 1))
    falling = unit(from_lamp)
    reached, _ = cast(view.solids, lamp, falling, through_glass=True)
    lit = blurred(reached > dot(from_lamp, falling) * 0.99, 5)
    ambient = between(0.3, 0.8) + between(0, 0.3) * dot(normals, unit(view.normal(3)))
    light = ambient + between(0, 0.7) * lit * (-dot(normals, falling)).clamp(min=0)
    gloss = (-dot(normals, unit(falling + view.rays))).clamp(min=0.5) ** 60 * lit * between(0, 0.7)
    surface = albedo(view, points, is_plain := rng.chance(0.25))
    surface = surface if is_plain else printed(view, points, normals, surface)
    rgb = torch.where(view.range < SKY_M, surface * light + gloss, 0.7 + 0.3 * view.uniform(3, 1, 1))

    white_balance = 1 + (view.uniform(3, 1, 1) - 0.5) * (0.3 if rng.chance(0.8) else 0.9)
    rgb = (rgb * white_balance * rng.log_uniform(0.6, 1.5)).clamp(1e-3, 1) ** between(0.6, 1.3)
    rgb = rgb * (1 + 0.08 * view.smooth_noise(48))
    rgb = torch.lerp(rgb, blurred(rgb, 3), between(0.4, 1)) + view.normal(*rgb.shape) * between(0, 0.02)
    return (rgb.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).contiguous()
