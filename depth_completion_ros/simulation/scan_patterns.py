"""Where a LiDAR's rays fall: in a patch of any make's grid for training, and evenly for the demo and the tests."""

import math
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import project
from depth_completion_ros.geometry.spherical import cartesian
from depth_completion_ros.simulation.rng import Rng


class Pattern(NamedTuple):
    """`gaps` are the radians between the patch's rows. Each ray has a place in cells, and the beam that fires it."""

    gaps: Array
    column_width: float
    x: Array
    y: Array
    beam: Array
    has_rings: bool


def rings(shape: tuple[int, int], gap: float, column_width: float, rng: Rng, noise: np.random.Generator) -> Pattern:
    height = shape[0]
    log_gaps = noise.normal(0, rng.log_uniform(0.005, 0.2), height - 1)
    if rng.chance(0.35):  # close together in one band, and ever wider outside it
        outside = np.abs(np.arange(height - 1) - rng.uniform(0, height)) - rng.uniform(0, height / 2)
        log_gaps += np.minimum(outside.clip(0) * rng.uniform(0.05, 0.8), rng.uniform(0.5, 2.5))
    if rng.chance(0.12):  # dead beams, or interleaved banks of them
        log_gaps += math.log(2) * (noise.random(height - 1) < 0.35)
    gaps = np.minimum(gap * np.exp(log_gaps), 0.2)
    gaps *= min(1, 2 / gaps.sum())

    y, x = np.indices(shape, float)
    fired = np.ones(shape, bool)
    if rng.chance(0.1):  # beams that fire half as often
        fired[noise.random(height) < 0.5, ::2] = False
    if rng.chance(0.12):  # a scanner of a few rings, down to one, or the top of any
        fired[rng.randint(1, height - 1) :] = False
    x += noise.uniform(-0.5, 0.5, (height, 1)) * rng.chance(0.6) + x * rng.gauss(0, 0.01) * rng.chance(0.3)
    return Pattern(gaps, column_width, x[fired], y[fired], y[fired].astype(int), True)


def lines(shape: tuple[int, int], rng: Rng, noise: np.random.Generator) -> tuple[Array, Array, Array]:
    """Rings that the grid does not follow, a mirror's sweeps, or where they cross, the petals of a rosette."""
    sweeps, extent = [], math.hypot(*shape) / 2
    crossings = rng.choice([1, 1, 1, 2, 3])
    across = rng.log_uniform(1.2, 7)
    along = max(rng.log_uniform(0.5, 2.5) / across, 0.1)
    for _ in range(crossings):
        turn = rng.gauss(0, 0.1 if crossings == 1 and rng.chance(0.75) else 1)
        a, b = np.meshgrid(np.arange(-extent, extent, along), np.arange(-extent, extent, across * crossings))
        line = noise.normal(size=(3, len(b), 1))
        b = b + rng.uniform(0, 0.4) * across * line[0] + a * line[1] * rng.uniform(0, 0.1) ** 1.5
        a, b = a + along * line[2], b + a * a * rng.gauss(0, 0.004) * (crossings > 1)
        cos, sin = math.cos(turn), math.sin(turn)
        sweeps.append(np.reshape([a * cos - b * sin, a * sin + b * cos, np.indices(a.shape)[0]], (3, -1)))
    x, y, beam = np.hstack(sweeps)
    return x + shape[1] / 2, y + shape[0] / 2, beam.astype(int)


def without_rings(
    shape: tuple[int, int], cell: float, scatter_chance: float, rng: Rng, noise: np.random.Generator
) -> Pattern:
    """Scattered rays, or else lines."""
    height, width = shape
    if rng.chance(scatter_chance):
        count = int(height * width * rng.log_uniform(0.2, 1.5))
        x, y = np.sort(noise.uniform(-0.5, width - 0.5, count)), noise.uniform(-0.5, height - 0.5, count)
        beam = np.zeros(count, int)
    else:
        x, y, beam = lines(shape, rng, noise)
    inside = (np.abs(x - (width - 1) / 2) < width / 2) & (np.abs(y - (height - 1) / 2) < height / 2)
    return Pattern(np.full(height - 1, cell), cell, x[inside], y[inside], beam[inside], False)


def random_pattern(shape: tuple[int, int], rng: Rng, noise: np.random.Generator) -> Pattern:
    if rng.chance(0.6):
        gap = math.radians(rng.log_uniform(0.15, 6))
        return rings(shape, gap, min(math.radians(rng.log_uniform(0.08, 0.8)), gap * 1.5), rng, noise)
    return without_rings(shape, math.radians(rng.log_uniform(0.07, 1.5 if rng.chance(0.85) else 4)), 0.3, rng, noise)


def even_rings(beams: int, columns: int, top_deg: float = 12.0, bottom_deg: float = -18.0) -> Array:
    """Unit rays [3, beams * columns] of one turn, beam by beam."""
    elevation = np.radians(np.linspace(top_deg, bottom_deg, beams))[:, None]
    return cartesian(np.linspace(np.pi, -np.pi, columns, endpoint=False), elevation, np.ones(1)).reshape(3, -1)


def even_scatter(count: int, rng: np.random.Generator, top_deg: float = 52.0, bottom_deg: float = -7.0) -> Array:
    """Unit rays [3, count] of a scanner that never repeats its pattern, with the field of a Mid-360."""
    azimuth = rng.uniform(-np.pi, np.pi, count)
    return cartesian(azimuth, np.radians(rng.uniform(bottom_deg, top_deg, count)), np.ones(1))


def rings_in_image(shape: tuple[int, ...], focal_px: float, row_step_deg: float, column_step_deg: float) -> Array:
    """The pixels in which even rings round the camera's centre fall."""
    half_height, half_width = (math.atan(side / 2 / focal_px) for side in shape)
    azimuth = np.arange(-half_width, half_width, math.radians(column_step_deg))
    elevation = np.arange(-half_height, half_height, math.radians(row_step_deg))[:, None]
    camera = Camera(shape[1], shape[0], focal_px, focal_px, shape[1] / 2, shape[0] / 2)
    return project(cartesian(azimuth, elevation, np.ones(1)).reshape(3, -1)[[1, 2, 0]], camera).image(shape) > 0
