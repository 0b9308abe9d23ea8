"""The axis that a scanner spins about, which is not z in a cloud that was levelled. Its rings are cones round that."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.geometry.spherical import Spherical, cartesian, sampling_stride
from depth_completion_ros.scans.rings import Rings

LEAST_TILT, MOST_TILT = math.radians(0.1), math.radians(45)
RETURNS_FITTED = 2000
# The outermost ring lies this close to its cone, in at least so many of the sectors.
ON_THE_CONE, FEWEST_SECTORS, CONE_SECTORS = math.radians(0.04), 22, 72
THIRD = CONE_SECTORS // 3
# Three sectors fix a cone. These samples lie far apart, and one of them is likely to be free of obstacles.
CONE_SAMPLES = np.random.default_rng(0).integers(0, THIRD, (3, 48)) + THIRD * np.arange(3)[:, None]


@compiled
def find_edges(returns: Spherical, stride: int, edges: Array) -> None:
    """`edges` is [2, 2, sectors], and NaN: the azimuth and elevation of each sector's lowest and highest return."""
    for index in range(0, len(returns.azimuth), stride):
        azimuth, elevation = returns.azimuth[index], returns.elevation[index]
        sector = int(clamped((azimuth / math.tau + 0.5) * CONE_SECTORS, 0, CONE_SECTORS - 1))
        if not elevation >= edges[1, 0, sector]:
            edges[0, 0, sector], edges[1, 0, sector] = azimuth, elevation
        if not elevation <= edges[1, 1, sector]:
            edges[0, 1, sector], edges[1, 1, sector] = azimuth, elevation


def axis_of_rings(returns: Spherical, rings: Rings) -> Array | None:
    """If a tilt explains most of how they rise and fall round the circle."""
    some = np.s_[:: len(rings.number) // RETURNS_FITTED | 1]
    azimuth, rise = returns.azimuth[some], returns.elevation[some] - rings.elevations[rings.number[some]]
    design = np.column_stack([-np.cos(azimuth), -np.sin(azimuth), np.ones(len(rise))])
    x, y, mean = np.linalg.solve(design.T @ design + 1e-6 * np.eye(3), design.T @ rise)
    return np.array([x, y, 1]) if np.abs(rise - design @ [x, y, mean]).mean() < np.abs(rise).mean() / 2 else None


def axis_of_outermost_ring(returns: Spherical) -> Array | None:
    """That one can be found without knowing the others."""
    find_edges(returns, sampling_stride(len(returns.azimuth)), edges := np.full((2, 2, CONE_SECTORS), np.nan))
    rays = cartesian(edges[0], edges[1], np.ones(1)).transpose(1, 2, 0)
    first, second, third = (rays[:, sectors] for sectors in CONE_SAMPLES)
    axes = np.cross(second - first, third - first)
    off_the_cone = np.abs(axes @ rays.transpose(0, 2, 1) - (axes * first).sum(2, keepdims=True))
    agree = off_the_cone < ON_THE_CONE * np.linalg.norm(axes, axis=2, keepdims=True)
    side, best = divmod(int(agree.sum(2).argmax()), CONE_SAMPLES.shape[1])
    if len(on_cone := rays[side, agree[side, best]]) < FEWEST_SECTORS:
        return None
    return np.asarray(np.linalg.svd(on_cone - on_cone.mean(0), full_matrices=False)[2][2])


def scanner_from_cloud(returns: Spherical, rings: Rings | None) -> Array | None:
    """The rotation, as a pose, that stands that axis upright. None if no axis shows, or it stands so."""
    if (axis := axis_of_rings(returns, rings) if rings else axis_of_outermost_ring(returns)) is None:
        return None
    x, y, z = axis * np.copysign(1, axis[2])
    if not LEAST_TILT < (tilt := math.atan2(math.hypot(x, y), z)) < MOST_TILT:
        return None
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(np.array([y, -x, 0]) * tilt / math.hypot(x, y)).as_matrix()
    return pose
