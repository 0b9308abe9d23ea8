"""Which of a spinning LiDAR's beams each return came from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.scans.spherical import Spherical, sampled

MOST_RINGS, FEWEST_RETURNS_A_RING = 256, 20
# A ring's returns lie within this share of the scan's height from its elevation, or within this angle.
WIDEST_RING, NARROW_RING = 0.03, math.radians(0.03)
ELEVATION_BIN = math.radians(0.01)
SMOOTHING_BINS = (2, 5, 12, 30)
# Motion and the beams' offsets from the origin shift near returns, so a return counts by how far it is within this.
STEADY_RANGE_M = (1.0, 20.0)
SECTORS = 180


class Rings(NamedTuple):
    """Each return's ring, counted from the lowest, and each ring's elevation."""

    number: Array
    elevations: Array


def as_rings(labels: Array, returns: Spherical) -> Rings | None:
    """None unless each label keeps to one elevation."""
    labels = labels.astype(np.intp) - int(labels.min())
    if labels.max() > 2**16:
        return None
    weight = returns.range_m.clip(*STEADY_RANGE_M) - (STEADY_RANGE_M[0] - 1e-3)
    totals = np.bincount(labels, weight)
    used = np.flatnonzero(totals)
    if len(used) > min(MOST_RINGS, len(labels) / FEWEST_RETURNS_A_RING):
        return None
    totals[totals == 0] = 1
    heights = np.bincount(labels, weight * returns.elevation) / totals
    some, their_weight = sampled(labels), sampled(weight)
    offsets = np.bincount(some, their_weight * np.abs(sampled(returns.elevation) - heights[some]), len(totals))
    spreads = offsets / np.maximum(np.bincount(some, their_weight, len(totals)), 1e-9)
    if np.quantile(spreads[used], 0.9) > max(WIDEST_RING * np.ptp(heights[used]), NARROW_RING):
        return None
    upwards = used[np.argsort(heights[used])]
    # Beams at one elevation, as merged or interleaved scanners have, are one ring.
    is_new = np.diff(heights[upwards], prepend=-np.inf) > NARROW_RING
    ranks = np.zeros(len(totals), np.intp)
    ranks[upwards] = np.cumsum(is_new) - 1
    return Rings(ranks.take(labels), heights[upwards][is_new])


def by_elevation(returns: Spherical) -> Iterator[Array]:
    """Rings as the peaks among the elevations, where some smoothing leaves next to nothing between them."""
    bins = ((returns.elevation - returns.elevation.min()) * np.float32(1 / ELEVATION_BIN)).astype(np.intp) + 1
    counts = np.bincount(bins, minlength=bins.max() + 2).astype(np.float32)[None]
    for sigma in SMOOTHING_BINS:
        density = cv2.GaussianBlur(counts, (6 * sigma + 1, 1), sigma, borderType=cv2.BORDER_CONSTANT)[0]
        padded = np.pad(density, 1)
        # The least peak is that of five returns, such as a ring that meets only a pole.
        peaks = np.flatnonzero((density > padded[:-2]) & (density >= padded[2:]) & (density * sigma > 1.9))
        if not 0 < len(peaks) <= MOST_RINGS:
            continue
        middles = (peaks[:-1] + peaks[1:]) // 2
        shallow = density[middles] > 0.3 * np.minimum(density[peaks[:-1]], density[peaks[1:]])
        if shallow.sum() <= 0.03 * len(peaks):
            yield np.searchsorted(middles, np.arange(len(density)))[bins]


def by_order(returns: Spherical) -> Iterator[Array]:
    """Rings stored one after another, as KITTI's are: each full turn of the azimuth is the next."""
    azimuth = returns.azimuth
    steps = np.diff(azimuth, prepend=azimuth[0])
    turns = (azimuth - azimuth[0]) * np.float32(1 / math.tau) - np.cumsum(np.rint(steps * np.float32(1 / math.tau)))
    ring = np.abs(turns).astype(np.intp)
    # They come in the order of their height too, which parts of a scan that were joined again do not.
    if (
        sampled(ring).any()
        and np.ptp(sampled(returns.elevation))
        and abs(np.corrcoef(sampled(ring), sampled(returns.elevation))[0, 1]) > 0.8
    ):
        yield ring


def are_whole(rings: Rings, returns: Spherical) -> bool:
    """Whether a guess has neither split a ring into parts, nor joined two into one."""
    count = len(rings.elevations)
    sector = ((returns.azimuth + np.float32(np.pi)) * np.float32(SECTORS / math.tau)).astype(np.intp)
    counts = np.bincount(rings.number * (SECTORS + 1) + sector, minlength=count * (SECTORS + 1)).reshape(count, -1)
    # Two rings see the same sectors, and the near and the far part of one do not.
    seen = counts > 0
    shared, sizes = (seen[:-1] & seen[1:]).sum(1), seen.sum(1)
    lesser = np.minimum(sizes[:-1], sizes[1:])
    split = (shared < 0.6 * lesser) & (lesser > SECTORS / 12)
    fullest = counts.max(1)
    return bool(split.sum() <= 0.06 * count and fullest.max() <= 2.6 * np.quantile(fullest, 0.75))


def find_rings(returns: Spherical, labels: Array | None = None) -> Rings | None:
    """None for a scanner without rings. A driver's `labels` count only where they are rings: a Livox's are not."""
    if len(returns.range_m) < FEWEST_RETURNS_A_RING:
        return None
    if labels is not None and (rings := as_rings(labels, returns)):
        return rings
    guesses = (as_rings(guess, returns) for finder in (by_elevation, by_order) for guess in finder(returns))
    return next((rings for rings in guesses if rings and are_whole(rings, returns)), None)
