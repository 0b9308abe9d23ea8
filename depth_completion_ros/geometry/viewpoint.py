"""What a cloud's points [3, N] say of where its sensor is, and which way it looks."""

import numpy as np
from scipy.spatial import KDTree

from depth_completion_ros.base.arrays import Array, quantile

# For `disorder`: the points that it needs, and the least difference that counts. Without rings, all viewpoints inside
# a room score alike.
POINTS_COMPARED, CLEARLY_BETTER = 4000, 0.05


def distance_outside(points: Array) -> tuple[float, float]:
    """How far the cloud's middle is from the origin: as a length, and in radii of the cloud."""
    middle = np.array([[quantile(axis, 0.5)] for axis in points])
    distance, radius = np.linalg.norm(middle), quantile(np.linalg.norm(points - middle, axis=0), 0.5)
    return float(distance), float(distance / max(radius, 1e-6))


def origin_is_on_the_ground(points: Array) -> bool:
    """The floor is seen edge on, which no sensor could do. A level ring has as many points under it as on it."""
    z, reach = points[2], np.hypot(points[0], points[1])
    margin = 0.05 + 0.02 * reach
    level, below, above = np.mean(np.abs(z) <= margin), np.mean(z < -margin), np.mean(z > margin)
    return bool(level > 0.2 and below < level / 4 and above > 0.05) or bool(level > 0.5 and above > 0.01 > below)


def share_along(points: Array, axis: Array, within_deg: float) -> float:
    cosines = axis @ points / np.maximum(np.linalg.norm(points, axis=0), 1e-9)
    return float(np.mean(cosines > np.cos(np.radians(within_deg))))


def disorder(points: Array) -> float:
    """Least when seen from the sensor, where neighbouring rays hit one surface and rings are sharp. From 0 to 2."""
    ranges = np.maximum(np.linalg.norm(points, axis=0), 1e-6)
    rays = (points / ranges).T
    neighbour = KDTree(rays, balanced_tree=False).query(rays, 2)[1][:, 1]
    hidden = np.mean(np.abs(ranges - ranges[neighbour]) > 0.5)
    elevations = np.sort(rays[:, 2])
    smeared = np.mean(np.diff(elevations) > 0.1 * np.ptp(elevations) / len(elevations))
    return float(hidden + smeared)
