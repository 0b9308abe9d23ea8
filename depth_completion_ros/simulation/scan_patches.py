"""A patch of a random LiDAR's scan, with the truth along rays between its returns."""

import math

import numpy as np
import torch

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.spherical import cartesian, spherical
from depth_completion_ros.recordings.datasets.example import ScanExample
from depth_completion_ros.scans.cells import fill_cells, row_geometry
from depth_completion_ros.simulation.raycast import MISS_M, cast
from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.scan_patterns import random_pattern
from depth_completion_ros.simulation.solids import GRAIN, LOSS, rotation

MOST_PLACINGS = 4
FEWEST_RETURNS = 20
# The scenes have x right, y up and z forward; a LiDAR has x forward, y left and z up.
WORLD_FROM_LEVEL = np.array([[0.0, -1, 0], [0, 0, 1], [1, 0, 0]])


class Scanner:
    """A LiDAR of random make, somewhere in a scene."""

    def __init__(self, solids: Array, outdoor: bool, shape: tuple[int, int], rng: Rng) -> None:
        self.solids, self.outdoor, self.shape, self.rng = solids, outdoor, shape, rng
        self.noise = np.random.default_rng(rng.getrandbits(62))
        self.reach_m = rng.log_uniform(40, 250) if rng.chance(0.92) else rng.log_uniform(8, 40)  # or in fog
        for _ in range(MOST_PLACINGS):
            self._place()
            rays = self.rays(*(self.noise.uniform(0, side, 100) for side in shape[::-1]))
            range_m, solid = self._cast(rays, np.zeros((3, 1)))
            if np.mean(range_m < self.reach_m) > 0.35 and len(np.unique(solid)) >= 4:
                break
        self.divergence = rng.log_uniform(0.0003, 0.004) * rng.chance(0.8)
        self.swallowed = solids[:, LOSS] * rng.chance(0.85)
        # Leaves and twigs are finer than the solids' grain, so rays sink into them by chance.
        self.sinking_m = (solids[:, GRAIN] > 0) * rng.log_uniform(0.02, 0.6) * self.noise.random(len(solids))
        self.mixing = rng.uniform(0, 0.6) * rng.chance(0.6)
        self.blind_m = rng.log_uniform(0.1, 3 if outdoor else 1.5)
        self.is_dual = rng.chance(0.2)
        # Glass, mesh and dust let a part of the beam through, and wet or polished things mirror it.
        self.passing = self.noise.random(len(solids)) * (self.noise.random(len(solids)) < rng.uniform(-0.5, 0.5))
        self.nearer_wins = rng.uniform(0.5, 1)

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

    def _cast(self, rays: Array, origins: Array) -> tuple[Array, Array]:
        starts, headings = (
            torch.from_numpy(part.astype(np.float32))
            for part in (origins.T @ self.pose.T + self.eye, rays.T @ self.pose.T)
        )
        range_m, solid = cast(torch.from_numpy(self.solids), starts, headings, through_glass=True)
        return range_m.numpy(), solid.numpy()

    def echoes(self, rays: Array, origins: Array) -> tuple[Array, Array, Array]:
        """Each beam's first and last range, and its chance of returning nothing. It may meet two surfaces."""
        noise = self.noise
        range_m, solid = self._cast(rays, origins)
        last_m = range_m * (1 + (noise.random(len(solid)) < self.passing[solid]) * noise.exponential(0.8, len(solid)))
        if self.divergence:
            beside = rays + self.divergence / 2 * noise.normal(size=rays.shape)
            other_m, other = self._cast(beside / np.linalg.norm(beside, axis=0), origins)
            # Two echoes within the pulse's length merge into one between them.
            merged = (np.abs(other_m - range_m) < 1.5) & (noise.random(len(solid)) < self.mixing)
            between_m = range_m + (other_m - range_m) * noise.random(len(solid))
            switched = (other_m < range_m) & (noise.random(len(solid)) < self.nearer_wins)
            last_m = np.maximum(last_m, np.where(other_m < self.reach_m, other_m, 0))
            range_m = np.where(merged, between_m, np.where(switched, other_m, range_m))
            solid = np.where(switched, other, solid)
        lost = np.where(
            (range_m > self.blind_m) & (range_m < MISS_M), self.swallowed[solid] + (range_m / self.reach_m) ** 6, 1
        )
        range_m = range_m + self.sinking_m[solid] * noise.exponential(size=len(solid)) ** 1.5
        return (
            range_m,
            np.where(self.is_dual & (range_m + 0.8 < last_m) & (last_m < self.reach_m), last_m, range_m),
            lost,
        )

    def _beam_origins(self) -> Array:
        """Beams start off the sensor's origin, the sensor moves during a sweep, and clouds are merged from several."""
        rng, beam = self.rng, self.pattern.beam
        scale = 1.0 if self.outdoor else 0.15
        shared = self.noise.normal(size=(3, 1)) * rng.log_uniform(0.01, 0.4) * rng.chance(0.35)
        banks = self.noise.normal(size=(3, 2)) * rng.log_uniform(0.01, 0.3) * rng.chance(0.12)
        return np.asarray(scale * (shared + banks[:, beam % 2]))

    def returns(self) -> Array:
        """Points [3, N]."""
        rng, noise, beam = self.rng, self.noise, self.pattern.beam
        rays, origins = self.rays(self.pattern.x, self.pattern.y), self._beam_origins()
        range_m, last_m, lost = self.echoes(rays, origins)
        count, has_two = len(range_m), last_m > range_m
        returned = noise.random(count) >= lost + rng.log_uniform(0.02, 0.8) * rng.chance(0.3)
        range_m = range_m + noise.normal(size=count) * rng.log_uniform(0.002, 0.03) * (1 + range_m / 60)
        range_m += noise.normal(size=beam.max(initial=0) + 1)[beam] * rng.uniform(0, 0.12) ** 2
        if rng.chance(0.12):  # rain, snow or dust
            drops_m = rng.log_uniform(0.5, 4) * rng.log_uniform(1.5, 6) ** noise.random(count)
            meets_a_drop = (noise.random(count) < rng.log_uniform(0.003, 0.12)) & (drops_m < range_m)
            has_two = returned & (has_two | (meets_a_drop & self.is_dual))
            range_m, returned = np.where(meets_a_drop, drops_m, range_m), returned | meets_a_drop
        first, last = origins + rays * range_m, origins + rays * last_m
        return np.hstack([first[:, returned & (range_m > 0.1)], last[:, returned & has_two]])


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
    cells = fill_cells(x[inside], y[inside], elevation[inside], range_m[inside], geometry, shape[1])
    rows, columns = np.indices(shape).reshape(2, -1)
    asked_x, asked_y = (start + scanner.noise.random(len(rows)) for start in (columns - 0.5, rows))
    origin = np.zeros((3, 1))
    first_m, last_m, lost = scanner.echoes(scanner.rays(asked_x, asked_y), origin)
    # No scan tells which of two echoes is the thing that matters.
    truth_m = np.where(scanner.noise.random(len(rows)) < 0.6, first_m, last_m)
    scanned = (asked_y < min(scanner.pattern.y.max() + 0.25, shape[0] - 1)) & (scanner.noise.random(len(rows)) >= lost)
    asked = ((asked_x, x), (asked_y, y), (truth_m, range_m))
    return ScanExample(cells, geometry, *(np.r_[anywhere[scanned], own[hidden]] for anywhere, own in asked))
