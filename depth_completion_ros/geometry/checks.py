"""Points, cameras and poses as a user's program gives them."""

from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import MAX_POINTS, check_image_size
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import is_rotation


def checked_vectors(vectors: Any, what: str) -> Array:
    """float32 [3, N], of a user's [N, 3]."""
    vectors = np.asarray(vectors)
    if vectors.ndim != 2 or vectors.shape[1] != 3 or vectors.dtype.kind not in "fi":
        raise BadInputError(
            f"{what} must be numbers of shape [N, 3], and are {vectors.dtype} {list(vectors.shape)}. "
            "Pass x, y and z alone, as in array[:, :3]."
        )
    if len(vectors) > MAX_POINTS:
        raise BadInputError(f"{what} number {len(vectors):,}, over the limit of {MAX_POINTS:,}. Crop or thin them.")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(vectors.T, np.float32)


def checked_returns(points: Any, ring: Any, range_m: tuple[float, float]) -> tuple[Array, Array | None]:
    """Those in range as [3, N], with their rings. NaN, infinite and zero points are rays that hit nothing."""
    points = checked_vectors(points, "The points")
    if ring is not None:
        ring = np.asarray(ring)
        if ring.shape != points.shape[1:] or ring.dtype.kind not in "iuf":
            raise BadInputError(
                f"The rings must be one number for each of the {points.shape[1]} points, and are "
                f"{ring.dtype} {list(ring.shape)}. Leave them out to have them found."
            )
    with np.errstate(all="ignore"):
        squared = np.einsum("in,in->n", points, points)
    if (kept := (squared > range_m[0] ** 2) & (squared <= range_m[1] ** 2)).all():
        return points, ring
    return points.compress(kept, axis=1), None if ring is None else ring[kept]


def checked_pinhole(intrinsics: Any, shape: tuple[int, ...]) -> Camera:
    intrinsics = np.asarray(intrinsics, float)
    if intrinsics.shape != (3, 3) or not np.isfinite(intrinsics).all() or min(np.diag(intrinsics)[:2]) <= 0:
        raise BadInputError(f"K must be 3x3 with positive focal lengths, and is {intrinsics.tolist()}.")
    if intrinsics[[0, 1, 2, 2], [1, 0, 0, 1]].any():
        raise BadInputError(f"K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], and is {intrinsics.tolist()}.")
    if len(shape) != 2:
        raise BadInputError(f"The image's shape must be (height, width), and is {shape}.")
    check_image_size(shape[1], shape[0], "The image")
    (fx, _, cx), (_, fy, cy), _ = intrinsics.tolist()
    return Camera(int(shape[1]), int(shape[0]), fx, fy, cx, cy)


def checked_pose(pose: Any, name: str) -> Array:
    """A new 4x4 matrix, of a 4x4 or a 3x4 one."""
    pose = np.asarray(pose, float)
    if pose.shape not in ((3, 4), (4, 4)) or not np.isfinite(pose).all():
        raise BadInputError(f"{name} must be a finite 4x4 matrix, and is {pose.tolist()}.")
    if not is_rotation(pose[:3, :3]) or pose[3:, :3].any():
        raise BadInputError(f"{name} must be a rotation with a translation to its right, and is {pose.tolist()}.")
    return np.vstack([pose[:3], [0, 0, 0, 1]])
