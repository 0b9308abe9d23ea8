"""One camera's intrinsics, under the names that ROS, OpenCV, Open3D and people's own scripts give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError

# Without case, underscores and spaces.
NAMES = {
    "camera_matrix": r"cameramatrix|intrinsics?(matrix)?|(cam)?k|mtx",
    "distortion_coefficients": r"(camera)?dist(ortion)?(coef\w*|param\w*)?|coeffs|d",
    "distortion_model": r"distortion(model|type)|model",
    "rectification_matrix": r"rectificationmatrix",
    "projection_matrix": r"projectionmatrix|p",
    "image_width": r"(image)?width",
    "image_height": r"(image)?height",
    "fx": "fx",
    "fy": "fy",
    "cx": "cx|ppx",
    "cy": "cy|ppy",
}


@dataclass(frozen=True)
class CameraFile:
    """The fields of a CameraInfo, and the LiDAR's pose in the camera's optical frame, as far as a file gives them."""

    size: tuple[int, int] | None
    k: Array
    r: Array
    p: Array
    distortion_model: str = "plumb_bob"
    d: tuple[float, ...] = ()
    camera_from_lidar: Array | None = None


def matrix_of(values: Sequence[Any], shape: tuple[int, int], what: str) -> Array:
    try:
        matrix = np.array(values, float).reshape(shape)
    except (ValueError, TypeError) as error:
        raise BadInputError(
            f"{what} must be {shape[0] * shape[1]} numbers such as 7.2e+02, and is: {' '.join(map(str, values))[:200]}"
        ) from error
    if not np.isfinite(matrix).all():
        raise BadInputError(f"{what} holds a value that is not finite. Calibrate again.")
    return matrix


def flat(value: Any) -> list[Any]:
    """Of a list, of a list of rows, or of ROS's and OpenCV's `data`."""
    value = value.get("data", []) if isinstance(value, dict) else value
    return [number for item in value for number in flat(item)] if isinstance(value, list) else [value]


def camera_matrix(values: Sequence[Any], what: str) -> Array:
    """ScanNet pads it to 4x4. Open3D and MATLAB store it by column."""
    k = matrix_of(values, (4, 4), what)[:3, :3] if len(values) == 16 else matrix_of(values, (3, 3), what)
    k = k if k[:2, 2].any() else k.T
    if k.any() and not np.allclose([k[1, 0], *k[2]], [0, 0, 0, 1]):
        raise BadInputError(f"{what} must be fx 0 cx 0 fy cy 0 0 1, and is: {' '.join(f'{v:g}' for v in k.flat)}")
    return k


def bare_camera(values: Sequence[Any], where: str) -> CameraFile:
    return CameraFile(None, camera_matrix(values, f"{where}: the camera matrix"), np.eye(3), np.zeros((3, 4)))


def known_entries(content: dict[Any, Any], where: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in content.items():
        plain = re.sub(r"[\W_]", "", str(key)).lower()
        name = next((name for name, pattern in NAMES.items() if re.fullmatch(pattern, plain)), None)
        if name and value is not None and found.setdefault(name, value) != value:
            raise BadInputError(f"{where} gives {name} twice, with different values. Keep one.")
    return found


def image_size(entries: dict[str, Any], where: str) -> tuple[int, int] | None:
    sides = [entries.get("image_width"), entries.get("image_height")]
    if sides == [None, None]:
        return None
    width, height = matrix_of(sides, (1, 2), f"{where}: the image's width and height")[0]
    if not all(1 <= side < 2**32 and side == int(side) for side in (width, height)):
        raise BadInputError(f"{where}: the image's size must be whole pixels, and is {width:g} by {height:g}.")
    return int(width), int(height)


def named_camera(content: dict[Any, Any], where: str) -> CameraFile:
    if str(content.get("format_version", 1)) != "1":
        raise BadInputError(f"{where} has format_version {content['format_version']}, not 1. Upgrade this package.")
    # Open3D's camera parameters keep the intrinsics one level down.
    content = content["intrinsic"] if isinstance(content.get("intrinsic"), dict) and "extrinsic" in content else content
    entries = known_entries(content, where)
    if "camera_matrix" not in entries and entries.keys() >= {"fx", "fy", "cx", "cy"}:
        entries["camera_matrix"] = [entries["fx"], 0, entries["cx"], 0, entries["fy"], entries["cy"], 0, 0, 1]
        entries.setdefault("distortion_coefficients", [content.get(name, 0) for name in ("k1", "k2", "p1", "p2", "k3")])
    if "camera_matrix" not in entries:
        raise BadInputError(
            f"{where} has no camera_matrix, nor fx, fy, cx and cy. It has: {', '.join(map(str, content))[:200]}. "
            "Give one camera's file, from ROS, OpenCV or Open3D."
        )
    k = camera_matrix(flat(entries["camera_matrix"]), f"{where}: camera_matrix")
    # Only beside a CameraInfo's P is R the rectification. Elsewhere it places a second camera.
    turn = entries.get(
        "rectification_matrix", content.get("r", content.get("R")) if "projection_matrix" in entries else None
    )
    r = matrix_of(flat(turn or [0] * 9), (3, 3), f"{where}: rectification_matrix")
    p = matrix_of(flat(entries.get("projection_matrix", [0] * 12)), (3, 4), f"{where}: projection_matrix")
    coefficients = flat(entries.get("distortion_coefficients", []))
    d = matrix_of(coefficients, (1, len(coefficients)), f"{where}: distortion_coefficients")[0]
    model = "equidistant" if content.get("fisheye_model") else entries.get("distortion_model")
    if model is None and len(d) == 4 and d.any():
        raise BadInputError(
            f"{where} has four distortion coefficients, which may be a fisheye's. Add distortion_model: equidistant "
            "if they are, and else plumb_bob."
        )
    return CameraFile(image_size(entries, where), k, r, p, str(model or "plumb_bob"), tuple(d.tolist()))
