"""CameraInfo to a camera."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.lens import Lens
from depth_completion_ros.limits import check_image_size
from depth_completion_ros.messages.headers import Message, frame_of

# The names that drivers use, and how many coefficients each model has.
LENS_MODELS = {
    "plumb_bob": "plumb_bob",
    "": "plumb_bob",
    "none": "plumb_bob",
    "radtan": "plumb_bob",
    "brown conrady": "plumb_bob",
    "rational_polynomial": "rational_polynomial",
    "equidistant": "equidistant",
    "fisheye": "equidistant",
}
COEFFICIENT_COUNTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}


class Calibration(NamedTuple):
    """A rectified or a right-hand stereo image is seen from elsewhere than `frame`: `frame_from_camera`."""

    camera: Camera
    frame: str
    frame_from_camera: Array


def numbers(info: Message, name: str) -> Array:
    """ROS 1 spells these fields in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), np.float64)


@lru_cache(maxsize=8)
def make_lens(name: str, coefficients: tuple[float, ...]) -> Lens:
    model = LENS_MODELS.get(name.lower())
    if model == "plumb_bob" and any(coefficients[5:]):
        model = "rational_polynomial"
    if model is None or any(coefficients[COEFFICIENT_COUNTS[model] :]):
        raise BadInputError(
            f"The distortion model '{name}' with {len(coefficients)} coefficients is not supported. Calibrate "
            f"as one of {', '.join(COEFFICIENT_COUNTS)}, or use the rectified image's CameraInfo."
        )
    return Lens(model, (*coefficients, *(0.0,) * 8)[: COEFFICIENT_COUNTS[model]])


def decode_calibration(info: Message, rectified: bool) -> Calibration:
    intrinsics, turn, projection = (numbers(info, name).reshape(3, -1) for name in "krp")
    distortion = numbers(info, "d")
    lens, pose = make_lens(info.distortion_model, tuple(distortion.tolist())), np.eye(4)
    use_projection = rectified and projection.any()
    matrix = projection if use_projection else intrinsics
    sane = all(np.all(np.abs(values) < 1e9) for values in (matrix, turn, distortion))
    if not (sane and intrinsics.any() and matrix[0, 0] > 1e-3 and matrix[1, 1] > 1e-3):
        raise BadInputError(
            f"The camera is uncalibrated: its CameraInfo has the focal lengths {intrinsics[0, 0]:g} and "
            f"{intrinsics[1, 1]:g}, or values that are not finite. "
            "Calibrate it, and give the driver its camera_info_url."
        )
    fx, fy, cx, cy = (float(matrix[index]) for index in ((0, 0), (1, 1), (0, 2), (1, 2)))
    if use_projection:
        lens, turn = Lens(), turn if turn.any() else np.eye(3)
        if np.abs(turn @ turn.T - np.eye(3)).max() > 0.01 or np.linalg.det(turn) < 0:
            raise BadInputError("The CameraInfo's R is no rotation. Calibrate again, or set image_geometry to raw.")
        shift = np.linalg.solve(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), projection[:, 3])
        pose[:3, :3], pose[:3, 3] = turn.T, -turn.T @ shift

    roi, across, down = info.roi, int(info.binning_x) or 1, int(info.binning_y) or 1
    width, height = int(roi.width or info.width) // across, int(roi.height or info.height) // down
    check_image_size(width, height, "The CameraInfo's image")
    centre = (cx - int(roi.x_offset)) / across, (cy - int(roi.y_offset)) / down
    return Calibration(Camera(width, height, fx / across, fy / down, *centre, lens), frame_of(info), pose)
