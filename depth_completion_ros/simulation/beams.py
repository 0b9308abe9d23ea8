"""What comes back along a LiDAR's rays, whatever their pattern. Rays and origins are [3, N] in the scene's axes."""

import numpy as np
import torch
from torch import Tensor

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.simulation.raycast import MISS_M, cast
from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.solids import GRAIN, LOSS


def first_hits(solids: Tensor, rays: Array, origins: Array) -> tuple[Array, Array]:
    """The range and the solid. A laser passes through glass."""
    starts, headings = (
        torch.from_numpy(part.T.astype(np.float32, order="C")).to(solids.device) for part in (origins, rays)
    )
    range_m, solid = cast(solids, starts, headings, through_glass=True)
    return range_m.cpu().numpy(), solid.cpu().numpy()


class Beams:
    """Of a random make. `reach_m` is one number, or one for each solid. Unless they `sink_in`, all solids are hard."""

    def __init__(
        self, solids: Tensor, outdoor: bool, reach_m: Array | float, rng: Rng, noise: np.random.Generator, sink_in: bool
    ) -> None:
        self._solids, self._rng, self._noise = solids, rng, noise
        table, count = solids.cpu().numpy(), len(solids)
        self._reach_m = np.broadcast_to(reach_m, count)
        self._divergence = rng.log_uniform(0.0003, 0.004) * rng.chance(0.8)
        self._swallowed = table[:, LOSS] * rng.chance(0.85)
        # Leaves and twigs are finer than the solids' grain, so rays sink into them by chance.
        self._sinking_m = (table[:, GRAIN] > 0) * rng.log_uniform(0.02, 0.6) * noise.random(count) * sink_in
        self._mixing = rng.uniform(0, 0.6) * rng.chance(0.6)
        self._blind_m = rng.log_uniform(0.1, 3 if outdoor else 1.5)
        self._is_dual = rng.chance(0.2) and sink_in
        # Glass, mesh and dust let a part of the beam through, and wet or polished objects mirror it.
        self._passing = noise.random(count) * (noise.random(count) < rng.uniform(-0.5, 0.5))
        self._nearer_wins = rng.uniform(0.5, 1)

    def echoes(self, rays: Array, origins: Array) -> tuple[Array, Array, Array]:
        """Each beam's first and last range, and its chance of returning nothing. It may meet two surfaces."""
        noise, count = self._noise, rays.shape[1]
        range_m, solid = first_hits(self._solids, rays, origins)
        last_m = range_m * (1 + (noise.random(count) < self._passing[solid]) * noise.exponential(0.8, count))
        if self._divergence:
            beside = rays + self._divergence / 2 * noise.normal(size=rays.shape)
            other_m, other = first_hits(self._solids, beside / np.linalg.norm(beside, axis=0), origins)
            # Two echoes within the pulse's length merge into one between them.
            merged = (np.abs(other_m - range_m) < 1.5) & (noise.random(count) < self._mixing)
            between_m = range_m + (other_m - range_m) * noise.random(count)
            switched = (other_m < range_m) & (noise.random(count) < self._nearer_wins)
            last_m = np.maximum(last_m, np.where(other_m < self._reach_m[other], other_m, 0))
            range_m = np.where(merged, between_m, np.where(switched, other_m, range_m))
            solid = np.where(switched, other, solid)
        reach_m = self._reach_m[solid]
        lost = np.where(
            (range_m > self._blind_m) & (range_m < MISS_M), self._swallowed[solid] + (range_m / reach_m) ** 6, 1
        )
        range_m = range_m + self._sinking_m[solid] * noise.exponential(size=count) ** 1.5
        return range_m, np.where(self._is_dual & (range_m + 0.8 < last_m) & (last_m < reach_m), last_m, range_m), lost

    def returns(self, rays: Array, origins: Array, beam: Array, lost_share: float = 0.0) -> tuple[Array, Array]:
        """Each return's ray and range, with noise and weather. `beam` numbers the laser that fires each ray."""
        rng, noise, count = self._rng, self._noise, len(beam)
        range_m, last_m, lost = self.echoes(rays, origins)
        has_two, returned = last_m > range_m, noise.random(count) >= lost + lost_share
        range_m = range_m + noise.normal(size=count) * rng.log_uniform(0.002, 0.03) * (1 + range_m / 60)
        range_m += noise.normal(size=beam.max(initial=0) + 1)[beam] * rng.uniform(0, 0.12) ** 2
        if rng.chance(0.12):  # rain, snow or dust
            drops_m = rng.log_uniform(0.5, 4) * rng.log_uniform(1.5, 6) ** noise.random(count)
            meets_a_drop = (noise.random(count) < rng.log_uniform(0.003, 0.12)) & (drops_m < range_m)
            has_two = returned & (has_two | (meets_a_drop & self._is_dual))
            range_m, returned = np.where(meets_a_drop, drops_m, range_m), returned | meets_a_drop
        first, last = np.flatnonzero(returned & (range_m > 0.1)), np.flatnonzero(returned & has_two)
        return np.r_[first, last], np.r_[range_m[first], last_m[last]]
