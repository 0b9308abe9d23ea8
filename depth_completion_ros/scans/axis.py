"""The axis that a scanner spins about, which is not z in a cloud that was levelled."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array

LEAST_TILT, MOST_TILT = math.radians(0.1), math.radians(45)
# Of the circle, in which that ring must have returned.
LEAST_SHARE = 0.3
ON_THE_CONE = math.radians(0.04)
SECTORS, MOST_POINTS = 72, 12_000
# Three sectors fix a cone. These trios lie far apart, so that one of them is likely to be free of obstacles.
TRIOS = np.random.default_rng(0).integers(0, SECTORS // 3, (48, 3)) + np.arange(0, SECTORS, SECTORS // 3)


def outermost_cone(points: Array) -> tuple[float, Array]:
    """Of the lowest or the highest ring: the share of the sectors in which it lies on a cone, and that axis."""
    points = points[:, :: points.shape[1] // MOST_POINTS | 1]
    rays = points / np.maximum(np.sqrt(np.einsum("in,in->n", points, points)), 1e-9)
    sector = np.floor(np.arctan2(rays[1], rays[0]) * (SECTORS / math.tau)).astype(np.intp) % SECTORS
    best = 0.0, np.array([0.0, 0, 1])
    for heights in (rays[2], -rays[2]):
        highest, edge = np.full(SECTORS, -2, heights.dtype), np.full((SECTORS, 3), np.nan)
        np.maximum.at(highest, sector, heights)
        on_edge = np.flatnonzero(heights == highest[sector])
        edge[sector[on_edge]] = rays[:, on_edge].T
        first, second, third = edge[TRIOS.T]
        axes = np.cross(second - first, third - first)
        with np.errstate(invalid="ignore"):
            axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        agree = np.abs(axes @ edge.T - (axes * first).sum(1, keepdims=True)) < ON_THE_CONE
        on_cone = edge[agree[agree.sum(1).argmax()]]
        if len(on_cone) > max(best[0] * SECTORS, 3):
            axis = np.linalg.svd(on_cone - on_cone.mean(0), full_matrices=False)[2][2]
            best = len(on_cone) / SECTORS, axis * np.copysign(1, axis[2])
    return best


def scanner_from_cloud(points: Array) -> Array | None:
    """The rotation, as a pose, that stands the cone of the outermost ring upright. None if it has none, or is so."""
    share, (x, y, z) = outermost_cone(points)
    tilt = math.atan2(math.hypot(x, y), z)
    if share < LEAST_SHARE or not LEAST_TILT < tilt < MOST_TILT:
        return None
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(np.array([y, -x, 0]) * tilt / math.hypot(x, y)).as_matrix()
    return pose
