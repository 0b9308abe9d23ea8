"""One camera, its lens, its pose and its depth's unit, from the named parts of a calibration."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.checks import checked_pose
from depth_completion_ros.geometry.transforms import poses
from depth_completion_ros.pipeline.messages.calibration import lens_model, make_lens
from depth_completion_ros.recordings.loose_files.calibration_names import (
    OPENCV_TERMS,
    PINHOLE,
    own_entries,
    part_of,
    parts_of,
    plain,
    refuse_lens_terms,
    scales_among,
)
from depth_completion_ros.recordings.loose_files.entries import Entry, flat, matrix_of

FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
DEVICES = re.compile(r"realsense|kinect|zed|orbbec|oak|iphone|\b[dl]\d{3}", re.IGNORECASE)


@dataclass(frozen=True)
class CameraFile:
    """The fields of a CameraInfo, and what else a file gives. The camera's frame is its optical one."""

    size: tuple[int, int] | None
    k: Array
    r: Array
    p: Array
    distortion_model: str
    d: tuple[float, ...]
    camera_from_lidar: Array | None
    depth_scales: tuple[Entry, ...]
    """Understood or refused only where there is 16-bit depth."""
    first_camera_from_lidar: Array | None = None
    """KITTI's poses are those of its first camera."""


def number(parts: dict[str, list[Any]], name: str) -> float:
    return float(matrix_of(parts.get(name, [0]), (1,), name)[0])


def camera_matrix(parts: dict[str, list[Any]]) -> Array:
    """ScanNet pads it to 4x4. Open3D, MATLAB and Record3D store it by column."""
    if values := parts.get("camera_matrix"):
        k = matrix_of(values, (4, 4) if len(values) == 16 else (3, 3), "camera_matrix")[:3, :3]
        k = k if k[:2, 2].any() else k.T
    else:
        fx, fy, cx, cy, skew = (number(parts, name) for name in (*PINHOLE, "skew"))
        k = np.array([[fx, skew, cx], [0, fy, cy], [0, 0, 1]])
    # A skew is borne while it moves no pixel by a whole one.
    if k.any() and (not np.allclose([k[1, 0], *k[2]], [0, 0, 0, 1]) or abs(k[0, 1] * k[1, 2]) > abs(k[1, 1])):
        raise BadInputError(
            f"camera_matrix must be fx 0 cx 0 fy cy 0 0 1, without a skew, and is: {' '.join(f'{v:g}' for v in k.flat)}"
        )
    return k


def image_size(parts: dict[str, list[Any]], k: Array, either_way: bool) -> tuple[int, int] | None:
    """A list has the width first in OpenCV and Kalibr, and the height in NumPy and MATLAB."""
    if not parts.keys() & {"image_width", "image_height"}:
        return None
    size = np.array([number(parts, "image_width"), number(parts, "image_height")])
    if not all(1 <= side < 2**32 and side == int(side) for side in size):
        raise BadInputError(f"The image's size must be whole pixels, and is {size[0]:g} by {size[1]:g}.")
    width, height = size[::-1] if either_way and (size[0] - size[1]) * (k[0, 2] - k[1, 2]) < 0 else size
    return int(width), int(height)


def stated_model(parts: dict[str, list[Any]]) -> str | None:
    """A pinhole, and a device's name, say nothing of the lens."""
    names = [" ".join(map(str, parts[part])) for part in ("distortion_model", "camera_model") if part in parts]
    names = [name for name in names if plain(name) not in ("pinhole", "perspective") and not DEVICES.search(name)]
    models = [lens_model(name) for name in names]
    if "equidistant" in models or parts.get("fisheye_model") in ([True], ["true"], ["1"]):
        return "equidistant"
    return models[0] if models else None


def lens_of(parts: dict[str, list[Any]]) -> tuple[str, tuple[float, ...]]:
    model, terms = stated_model(parts), {term: number(parts, term) for term in OPENCV_TERMS if term in parts}
    listed = parts.get("distortion_coefficients", [])
    d = matrix_of(listed, (len(listed),), "distortion_coefficients")
    if model is None and terms.keys() == set(FISHEYE_TERMS) and any(terms.values()):
        model = "equidistant"
    # Some tools' k4 is a fourth power of the polynomial, and OpenCV's is the first of a divisor.
    has_unclear_k4 = terms.get("k4") and not terms.keys() & {"k5", "k6"} and model in (None, "plumb_bob")
    if has_unclear_k4 or (model is None and len(d) == 4 and d.any()):
        raise BadInputError(
            f"Its {'k4' if has_unclear_k4 else 'four distortion coefficients'} may be a fisheye's. Add "
            f"distortion_model: equidistant if so, and else {'rational_polynomial' if has_unclear_k4 else 'plumb_bob'}."
        )
    if any(terms.values()):
        order = sorted(OPENCV_TERMS, key=lambda term: model == "equidistant" and term not in FISHEYE_TERMS)
        named = np.trim_zeros(np.array([terms.get(term, 0.0) for term in order]), "b")
        if d.any() and not np.array_equal(np.trim_zeros(d, "b"), named):
            raise BadInputError("It gives the lens twice, by name and as a list, with different values. Keep one.")
        d = np.array(make_lens(model or "", tuple(named.tolist())).coefficients)
    return make_lens(model or "", tuple(d.tolist())).model, tuple(d.tolist())


def pose_of(values: Sequence[Any], what: str) -> Array:
    """Of a matrix row by row, or of `x y z qx qy qz qw`."""
    if len(values) in (12, 16):
        return checked_pose(matrix_of(values, (len(values) // 4, 4), what), what)
    placement = matrix_of(values, (1, 7), f"{what}, 'x y z qx qy qz qw',")
    if not 0.95 < np.linalg.norm(placement[0, 3:]) < 1.05:
        raise BadInputError(f"{what} must end in a unit quaternion, qx qy qz qw.")
    return np.asarray(poses(placement[:, :3], Rotation.from_quat(placement[:, 3:]))[0])


def camera_from_lidar(parts: dict[str, list[Any]]) -> Array | None:
    if values := parts.get("camera_from_lidar"):
        return pose_of(values, "The LiDAR's pose")
    if values := parts.get("lidar_from_camera"):
        return np.linalg.inv(pose_of(values, "The camera's pose"))
    return None


def unit_m_of(value: Any) -> float | None:
    """RealSense gives the metres in a unit and BOP its millimetres. Open3D and ORB-SLAM give the units in a metre."""
    if re.fullmatch("mm|millimet(re|er)s?", text := " ".join(map(str, flat(value))).lower()):
        return 0.001
    with suppress(ValueError):
        scale = float(f"{float(text):.7g}")  # it was a float32
        return scale if 0 < scale < 0.02 else scale / 1000 if 0 < scale <= 1 else 1 / scale if scale >= 100 else None
    return None


def depth_unit_m(scales: Sequence[Entry]) -> float:
    """A scale that may be another thing's passes only if it changes nothing."""
    units_m = {unit_m_of(entry.value) for entry in scales}
    is_the_depth_s = any(part_of(entry) == "depth_scale" for entry in scales)
    if len(units_m) > 1 or not (unit_m := units_m.pop()) or not (is_the_depth_s or unit_m == 0.001):
        raise BadInputError(
            f"{' with '.join(f'{entry.label}: {flat(entry.value)[:4]}' for entry in scales[:3])} is not understood as "
            "the depth's scale. Give the metres in one unit with --depth-unit-m, such as 0.001."
        )
    return unit_m


def camera_of_entries(entries: Sequence[Entry], name: str | None = None) -> CameraFile:
    own, strays = own_entries(entries, name)
    parts = parts_of(own)
    if (version := number(parts, "format_version")) > 1:
        raise BadInputError(f"It has format_version {version:g}, not 1. Upgrade this package.")
    if "camera_matrix" not in parts and not parts.keys() >= set(PINHOLE):
        names = ", ".join(entry.label for entry in entries)[:200]
        raise BadInputError(f"It has no camera_matrix, nor fx, fy, cx and cy. It has: {names or 'nothing'}.")
    model, d = lens_of(parts)
    refuse_lens_terms([*(entry for entry in own if not part_of(entry)), *strays])
    k = camera_matrix(parts)
    # Only beside a CameraInfo's P is R the rectification. Elsewhere it places a second camera.
    turn = parts.get("rectification_matrix", parts.get("r") if "projection_matrix" in parts else None)
    return CameraFile(
        image_size(parts, k, either_way="image_width" not in map(part_of, own)),
        k,
        matrix_of(turn or [0] * 9, (3, 3), "rectification_matrix"),
        matrix_of(parts.get("projection_matrix", [0] * 12), (3, 4), "projection_matrix"),
        model,
        d,
        camera_from_lidar(parts),
        scales_among(own, entries),
    )
