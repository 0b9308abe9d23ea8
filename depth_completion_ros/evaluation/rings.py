"""Which of a spinning LiDAR's beams each point came from."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median

from depth_completion_ros.arrays import Array
from depth_completion_ros.messages.clouds import Cloud

RING_FIELDS = ("ring", "channel", "laser_id", "line")
FEWEST_RINGS, MOST_RINGS = 8, 256
# A ring's points typically lie within this share of the scan's height from the ring's own elevation.
WIDEST_RING = 0.02
ELEVATION_BIN_DEG = 0.02


def by_elevation(elevation_deg: Array) -> Array:
    """Rings as the runs of elevations with nothing, or only strays, between them."""
    bins = ((elevation_deg + 90) / ELEVATION_BIN_DEG).astype(int)
    counts = np.bincount(bins)
    busy = counts > 0.1 * np.median(counts[bins])
    starts, ends = (np.flatnonzero(np.diff(busy, prepend=False, append=False))[first::2] for first in (0, 1))
    if (ends - starts).sum() > 0.7 * (ends[-1] - starts[0]):  # a continuum, with a few chance gaps
        return np.zeros_like(bins)
    return np.searchsorted((ends[:-1] + starts[1:]) / 2, bins)


def by_order(points: Array) -> Array:
    """Rings stored one after another, as KITTI's are: each full turn of the azimuth is the next."""
    turns = np.unwrap(np.arctan2(points[1], points[0]).astype(np.float64))
    return np.asarray(np.abs(turns - turns[0]) // (2 * np.pi))


def candidates(cloud: Cloud, elevation_deg: Array) -> Iterator[Array]:
    if (field := cloud.field(*RING_FIELDS)) is not None:
        yield field
    yield from np.divmod(cloud.kept, cloud.shape[1]) if cloud.shape[0] > 1 else ()
    yield by_order(cloud.points)
    yield by_elevation(elevation_deg)


def ring_numbers(cloud: Cloud) -> Array | None:
    """For each point, its ring counted from the lowest; None for a scanner without rings."""
    x, y, z = cloud.points
    if len(x) < 100:
        return None
    elevation_deg = np.degrees(np.arctan2(z, np.hypot(x, y)))
    for labels in candidates(cloud, elevation_deg):
        names, ring = np.unique(labels, return_inverse=True)
        if FEWEST_RINGS <= len(names) <= min(MOST_RINGS, len(x) / 20):
            heights = np.asarray(median(elevation_deg, ring, np.arange(len(names))))
            if np.median(np.abs(elevation_deg - heights[ring])) < WIDEST_RING * np.ptp(heights):
                return np.asarray(np.argsort(np.argsort(heights))[ring])
    return None
