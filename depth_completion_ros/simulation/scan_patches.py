"""A patch of a random LiDAR's scan, with the truth along rays between its returns."""

import math

import numpy as np
import torch

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.spherical import cartesian, spherical
from depth_completion_ros.recordings.datasets.example import ScanExample
from depth_completion_ros.scans.cells import row_geometry
from depth_completion_ros.simulation.beams import Beams, first_hits
from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.scan_patterns import random_pattern
from depth_completion_ros.simulation.solids import MOST_PLACINGS, rotation

FEWEST_RETURNS = 20
# The scenes have x right, y up and z forward; a LiDAR has x forward, y left and z up.
WORLD_FROM_LEVEL = np.array([[0.0, -1, 0], [0, 0, 1], [1, 0, 0]])


class Scanner:
    """A LiDAR of random make, somewhere in a scene."""

    def __init__(self, solids: Array, outdoor: bool, shape: tuple[int, int], rng: Rng) -> None:
        self.solids, self.outdoor, self.shape, self.rng = torch.from_numpy(solids), outdoor, shape, rng
        self.noise = np.random.default_rng(rng.getrandbits(62))
        self.reach_m = rng.log_uniform(40, 250) if rng.chance(0.92) else rng.log_uniform(8, 40)  # or in fog
        for _ in range(MOST_PLACINGS):
            self._place()
            rays = self.rays(*(self.noise.uniform(0, side, 100) for side in shape[::-1]))
            range_m, solid = first_hits(self.solids, *self.in_scene(rays, np.zeros((3, 1))))
            if np.mean(range_m < self.reach_m) > 0.35 and len(np.unique(solid)) >= 4:
                break
        self.beams = Beams(self.solids, outdoor, self.reach_m, rng, self.noise, sink_in=True)

    def _place(self) -> None:
        rng, between = self.rng, self.rng.uniform
        self.pattern = random_pattern(self.shape, rng, self.noise)
        self.hidden_share = 0 if self.pattern.has_rings else between(0, 0.6) * rng.chance(0.6)
        elevations = np.r_[0, np.cumsum(self.pattern.gaps)]
        half = elevations[-1] / 2
        middle = math.radians(rng.gauss(-1, 4 if rng.chance(0.6) else 14) if self.outdoor else rng.gauss(0, 20))
        self.elevations = elevations - half + np.clip(middle, half - 1.45, 1.45 - half)
        if self.outdoor:
            self.eye = np.array([rng.either_way(2), between(0.25, 2.6), between(10, 75)])
        else:
            self.eye = np.array([rng.either_way(0.3), between(0.15, 1.9), rng.either_way(0.3)])
        # Level on a vehicle, shaken or held in a hand, or mounted at any angle.
        lean = rng.choices([0.015, 0.15, 0.8], [65, 27, 8])[0]
        yaw = between(0, math.tau) if rng.chance(0.7) else rng.gauss(0, 0.4)
        self.pose = rotation((yaw, rng.gauss(0, lean), rng.gauss(0, lean))) @ WORLD_FROM_LEVEL

    def rays(self, x: Array, y: Array) -> Array:
        azimuth = (x - self.shape[1] / 2) * self.pattern.column_width
        return cartesian(azimuth, np.interp(y, *self._row_table()), np.ones(1))

    def places(self, points: Array) -> tuple[Array, Array, Array, Array]:
        """x, y, elevation and range."""
        azimuth, elevation, range_m = spherical(points)
        x = azimuth / self.pattern.column_width + self.shape[1] / 2
        return x, np.interp(elevation, *self._row_table()[::-1]), elevation, range_m

    def _row_table(self) -> tuple[Array, Array]:
        first, last = self.elevations[[0, -1]] + self.pattern.gaps[[0, -1]] * [-1, 1]
        return np.arange(-1, self.shape[0] + 1), np.r_[first, self.elevations, last]

    def in_scene(self, rays: Array, origins: Array) -> tuple[Array, Array]:
        return self.pose @ rays, self.pose @ origins + self.eye[:, None]

    def _beam_origins(self) -> Array:
        """Beams start off the sensor's origin, the sensor moves during a sweep, and clouds are merged from several."""
        rng, beam = self.rng, self.pattern.beam
        scale = 1.0 if self.outdoor else 0.15
        shared = self.noise.normal(size=(3, 1)) * rng.log_uniform(0.01, 0.4) * rng.chance(0.35)
        banks = self.noise.normal(size=(3, 2)) * rng.log_uniform(0.01, 0.3) * rng.chance(0.12)
        return np.asarray(scale * (shared + banks[:, beam % 2]))

    def returns(self) -> Array:
        """Points [3, N]."""
        rays, origins = self.rays(self.pattern.x, self.pattern.y), self._beam_origins()
        lost_share = self.rng.log_uniform(0.02, 0.8) * self.rng.chance(0.3)
        ray, range_m = self.beams.returns(*self.in_scene(rays, origins), self.pattern.beam, lost_share)
        return np.asarray(origins[:, ray] + rays[:, ray] * range_m)


def scan_patch(solids: Array, outdoor: bool, shape: tuple[int, int], rng: Rng) -> ScanExample:
    """The rays asked are a random one for each cell, and some of the scanner's own, hidden from the input."""
    while True:
        scanner = Scanner(solids, outdoor, shape, rng)
        x, y, elevation, range_m = scanner.places(scanner.returns())
        inside = (x > -0.5) & (x < shape[1] - 0.5) & (y > -0.5) & (y < shape[0] - 0.5)
        hidden = inside & (scanner.noise.random(len(x)) < scanner.hidden_share)
        inside &= ~hidden
        if inside.sum() >= FEWEST_RETURNS:
            break
    geometry = row_geometry(scanner.elevations, scanner.pattern.column_width)
    rows, columns = np.indices(shape).reshape(2, -1)
    asked_x, asked_y = (start + scanner.noise.random(len(rows)) for start in (columns - 0.5, rows))
    origin = np.zeros((3, 1))
    first_m, last_m, lost = scanner.beams.echoes(*scanner.in_scene(scanner.rays(asked_x, asked_y), origin))
    # No scan tells which of two echoes is the object that matters.
    truth_m = np.where(scanner.noise.random(len(rows)) < 0.6, first_m, last_m)
    scanned = (asked_y < min(scanner.pattern.y.max() + 0.25, shape[0] - 1)) & (scanner.noise.random(len(rows)) >= lost)
    asked = ((asked_x, x), (asked_y, y), (truth_m, range_m))
    rays = np.stack([np.r_[anywhere[scanned], own[hidden]] for anywhere, own in asked])
    return ScanExample(np.stack([x, y, elevation, range_m])[:, inside], geometry, shape[1], rays)
