"""Which of a spinning LiDAR's beams each return came from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.geometry.spherical import Spherical, sampled, sampling_stride

MOST_RINGS, FEWEST_RETURNS_A_RING = 256, 20
# A ring's returns lie within this share of the scan's height from its elevation, or within this angle.
WIDEST_RING, NARROW_RING = 0.03, math.radians(0.03)
ELEVATION_BIN = math.radians(0.01)
SMOOTHING_BINS = (2, 5, 12, 30)
# Motion and the beams' offsets from the origin shift near returns, so a return counts by how far it is within this.
STEADY_RANGE_M = (1.0, 20.0)
LEAST_RANGE_M = STEADY_RANGE_M[0] - 1e-3
SECTORS = 180


class Rings(NamedTuple):
    """Each return's ring, counted from the lowest, and each ring's elevation."""

    number: Array
    elevations: Array
    bend: float = 0.0
    """How far returns usually stray from their ring, as a share of the usual gap."""


@compiled
def weight_of(range_m: np.float32) -> float:
    return float(clamped(range_m, np.float32(STEADY_RANGE_M[0]), np.float32(STEADY_RANGE_M[1]))) - LEAST_RANGE_M


@compiled
def sum_by_label(labels: Array, returns: Spherical, stride: int, heights: Array, sums: Array) -> None:
    """Adds up each label's weights, and its returns' weighted offsets from its height, with and without sign."""
    for index in range(0, len(labels), stride):
        label = np.uint32(labels[index])
        weight, offset = weight_of(returns.range_m[index]), returns.elevation[index] - heights[label]
        sums[0, label] += weight
        sums[1, label] += weight * offset
        sums[2, label] += weight * abs(offset)


def as_rings(labels: Array, returns: Spherical) -> Rings | None:
    """None unless each label keeps to one elevation."""
    if not abs(first := float(labels.min())) < 2**31 or not (last := float(labels.max())) - first <= 2**16:
        return None
    lowest, highest = int(first), int(last)
    labels = np.require(labels, np.intp, ["C", "W"]) if lowest == 0 else np.ascontiguousarray(labels, np.intp) - lowest
    whole, some = np.zeros((2, 3, highest - lowest + 1))
    sum_by_label(labels, returns, 1, np.zeros(whole.shape[1]), whole)
    used = np.flatnonzero(whole[0])
    if len(used) > min(MOST_RINGS, len(labels) / FEWEST_RETURNS_A_RING):
        return None
    heights = whole[1] / np.maximum(whole[0], 1e-9)
    sum_by_label(labels, returns, sampling_stride(len(labels)), heights, some)
    spreads = some[2] / np.maximum(some[0], 1e-9)
    if quantile(spreads[used], 0.9) > max(WIDEST_RING * np.ptp(heights[used]), NARROW_RING):
        return None
    upwards = used[np.argsort(heights[used])]
    # Beams at one elevation, as merged or interleaved scanners have, are one ring.
    is_new = np.diff(heights[upwards], prepend=-np.inf) > NARROW_RING
    ranks = np.zeros(len(heights), np.intp)
    ranks[upwards] = np.cumsum(is_new) - 1
    elevations = heights[upwards][is_new]
    bend = quantile(spreads[used], 0.5) / quantile(np.diff(elevations), 0.5) if len(elevations) > 1 else 0.0
    return Rings(ranks.take(labels), elevations, bend)


@compiled
def count_in_bins(angles: Array, first: float, step: float, rings: Array, counts: Array) -> None:
    """For each ring, or without `rings` for all together."""
    start, scale, last = np.float32(first), np.float32(1 / step), np.float32(counts.shape[1] - 1)
    for index in range(len(angles)):
        place = np.uint32(clamped((angles[index] - start) * scale, np.float32(0), last))
        counts[np.uint32(rings[index] if len(rings) else 0), place] += 1


def by_elevation(returns: Spherical) -> Iterator[Array]:
    """Rings as the peaks among the elevations, where some smoothing leaves next to nothing between them."""
    lowest = float(returns.elevation.min()) - ELEVATION_BIN * 1.001
    counts = np.zeros((1, int((float(returns.elevation.max()) - lowest) / ELEVATION_BIN) + 2), np.int32)
    count_in_bins(returns.elevation, lowest, ELEVATION_BIN, np.empty(0, np.intp), counts)
    for sigma in SMOOTHING_BINS:
        density = cv2.GaussianBlur(
            counts.astype(np.float32), (6 * sigma + 1, 1), sigma, borderType=cv2.BORDER_CONSTANT
        )[0]
        padded = np.concatenate([density[:1] * 0, density, density[:1] * 0])
        # The least peak is that of five returns, such as a ring that meets only a pole.
        peaks = np.flatnonzero((density > padded[:-2]) & (density >= padded[2:]) & (density * sigma > 1.9))
        if not 0 < len(peaks) <= MOST_RINGS:
            continue
        middles = (peaks[:-1] + peaks[1:]) // 2
        shallow = density[middles] > 0.3 * np.minimum(density[peaks[:-1]], density[peaks[1:]])
        if shallow.sum() <= 0.03 * len(peaks):
            bins = ((returns.elevation - np.float32(lowest)) * np.float32(1 / ELEVATION_BIN)).astype(np.intp)
            yield np.searchsorted(middles, np.arange(len(density))).take(bins, mode="clip")


@compiled
def count_turns(azimuth: Array, turns: Array) -> None:
    wraps = 0
    for index in range(1, len(azimuth)):
        step = azimuth[index] - azimuth[index - 1]
        wraps += int(step < -math.pi) - int(step > math.pi)
        turns[index] = int(abs((azimuth[index] - azimuth[0]) * np.float32(1 / math.tau) + wraps))


def by_order(returns: Spherical) -> Iterator[Array]:
    """Rings stored one after another, as KITTI's are: each full turn of the azimuth is the next."""
    ring = np.zeros(len(returns.azimuth), np.intp)
    count_turns(returns.azimuth, ring)
    # They come in the order of their height too, which parts of a scan that were joined again do not.
    order, height = (sampled(part).astype(np.float32) for part in (ring, returns.elevation))
    if np.ptp(order) and np.ptp(height) and abs(cv2.compareHist(order, height, cv2.HISTCMP_CORREL)) > 0.8:
        yield ring


def are_whole(rings: Rings, returns: Spherical) -> bool:
    """Whether a guess has neither split a ring into parts, nor joined two into one."""
    count = len(rings.elevations)
    count_in_bins(
        returns.azimuth, -math.pi, math.tau / SECTORS, rings.number, counts := np.zeros((count, SECTORS + 1), np.int32)
    )
    # Two rings see the same sectors, and the near and the far part of one do not.
    seen = counts > 0
    shared, sizes = (seen[:-1] & seen[1:]).sum(1), seen.sum(1)
    lesser = np.minimum(sizes[:-1], sizes[1:])
    split = (shared < 0.6 * lesser) & (lesser > SECTORS / 12)
    fullest = counts.max(1)
    return bool(split.sum() <= 0.06 * count and fullest.max() <= 2.6 * quantile(fullest, 0.75))


def find_rings(returns: Spherical, labels: Array | None = None) -> Rings | None:
    """None for a scanner without rings. A driver's `labels` count only where they are rings: a Livox's are not."""
    if len(returns.range_m) < FEWEST_RETURNS_A_RING:
        return None
    if labels is not None and (rings := as_rings(labels, returns)):
        return rings
    guesses = (as_rings(guess, returns) for finder in (by_elevation, by_order) for guess in finder(returns))
    return next((rings for rings in guesses if rings and are_whole(rings, returns)), None)
