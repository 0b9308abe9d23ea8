"""CameraInfo to a camera."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import check_image_size
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.lens import Lens
from depth_completion_ros.geometry.transforms import is_rotation
from depth_completion_ros.pipeline.messages.headers import Message, frame_of

# The names that drivers and calibration tools use, without case and punctuation.
LENS_MODELS = {
    # librealsense's own ROS driver publishes its modified and inverse models as plumb_bob too.
    "plumb_bob": r"|none|plumbbob|radtan|radialtangential|opencv|(modified|inverse)?brown(conrady)?",
    "rational_polynomial": r"rational(polynomial)?|fullopencv|radtan8",
    "equidistant": r"equi(distant)?|(opencv)?fisheye|kannalabrandt[48]?|kb4",
}
COEFFICIENT_COUNTS = {"plumb_bob": (5,), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
CALIBRATE = f"Calibrate as one of {', '.join(LENS_MODELS)}, or use the rectified image's CameraInfo."


class Calibration(NamedTuple):
    """A rectified or a right-hand stereo image is seen from elsewhere than `frame`: `frame_from_camera`."""

    camera: Camera
    frame: str
    frame_from_camera: Array


def numbers(info: Message, name: str) -> Array:
    """ROS 1 spells these fields in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), np.float64)


def lens_model(name: str) -> str:
    plain = re.sub(r"^(rs2_)?distortion|[\W_]", "", name.lower())
    if model := next((model for model, names in LENS_MODELS.items() if re.fullmatch(names, plain)), None):
        return model
    raise BadInputError(f"The distortion model '{name}' is not supported. {CALIBRATE}")


@lru_cache(maxsize=8)
def make_lens(name: str, coefficients: tuple[float, ...]) -> Lens:
    if (model := lens_model(name)) == "plumb_bob" and any(coefficients[5:]):
        model = "rational_polynomial"
    if not (counts := [count for count in COEFFICIENT_COUNTS[model] if not any(coefficients[count:])]):
        raise BadInputError(
            f"The distortion model '{name}' with {len(coefficients)} coefficients is not supported. {CALIBRATE}"
        )
    return Lens(model, (*coefficients, *(0.0,) * 14)[: counts[0]])


def is_calibrated(matrix: Array) -> bool:
    """Zeros and the identity are the usual placeholders."""
    return bool(np.all(np.abs(matrix) < 1e9) and min(matrix[0, 0], matrix[1, 1]) > 1.001)


def fits_another_size(matrix: Array, info: Message) -> bool:
    """Whether the principal point is the middle of a smaller or a larger image. A crop moves it along one axis."""
    if info.roi.width or max(info.binning_x, info.binning_y) > 1 or not (info.width and info.height):
        return False
    width, height = 2 * matrix[0, 2], 2 * matrix[1, 2]
    scales = width / info.width, height / info.height
    is_an_image = 1.2 < max(width, height) / max(min(width, height), 1e-9) < 1.9 or abs(scales[0] - scales[1]) < 0.1
    return bool(is_an_image and (max(scales) < 0.82 or min(scales) > 1.22))


def usable_matrices(info: Message, check_principal_point: bool) -> dict[str, Array]:
    """Of 'k' and 'p', at least one."""
    matrices = {name: numbers(info, name).reshape(3, -1) for name in "kp"}
    calibrated = {name: matrix for name, matrix in matrices.items() if is_calibrated(matrix)}
    if not calibrated:
        raise BadInputError(
            f"The camera is uncalibrated: its CameraInfo has the focal lengths {matrices['k'][0, 0]:g} and "
            f"{matrices['k'][1, 1]:g}, or values that are not finite. "
            "Calibrate it, and give the driver its camera_info_url."
        )
    fitting = {name: matrix for name, matrix in calibrated.items() if not fits_another_size(matrix, info)}
    # Rectification may move P's principal point far, but then it moves with a rotation or a baseline.
    if "k" in fitting and "p" in calibrated and (calibrated["p"][:, 3].any() or numbers(info, "r")[[1, 2, 5]].any()):
        return calibrated
    if not fitting and check_principal_point:
        cx, cy = next(iter(calibrated.values()))[:2, 2]
        raise BadInputError(
            f"The principal point ({cx:.0f}, {cy:.0f}) is the centre of a {2 * cx:.0f}x{2 * cy:.0f} image, but the "
            f"CameraInfo says {info.width}x{info.height}. If the matrix is for another resolution, such as the colour "
            "image's, give that as its width and height, and it is scaled. Only if the image is cropped off centre, "
            "set check_principal_point to false."
        )
    return fitting if check_principal_point else calibrated


def decode_calibration(info: Message, rectified: bool, check_principal_point: bool = True) -> Calibration:
    """Where one of K and P is a placeholder, the other serves for both."""
    if info.width and info.height:
        check_image_size(int(info.width), int(info.height), "The CameraInfo's image")
    matrices, distortion, pose = usable_matrices(info, check_principal_point), numbers(info, "d"), np.eye(4)
    use_projection = rectified and "p" in matrices
    matrix = matrices["p" if use_projection or "k" not in matrices else "k"]
    if not (use_projection or np.all(np.abs(distortion) < 1e9)):
        raise BadInputError("The camera is uncalibrated: its CameraInfo's D is not finite. Calibrate it again.")
    lens = make_lens(info.distortion_model, () if use_projection else tuple(distortion.tolist()))
    fx, fy, cx, cy = (float(matrix[index]) for index in ((0, 0), (1, 1), (0, 2), (1, 2)))
    if use_projection:
        turn = numbers(info, "r").reshape(3, 3)
        lens, turn = Lens(), turn if turn.any() else np.eye(3)
        if not is_rotation(turn):
            raise BadInputError("The CameraInfo's R is no rotation. Calibrate again, or set image_geometry to raw.")
        shift = np.linalg.solve(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), matrix[:, 3])
        pose[:3, :3], pose[:3, 3] = turn.T, -turn.T @ shift

    roi, across, down = info.roi, int(info.binning_x) or 1, int(info.binning_y) or 1
    width, height = int(roi.width or info.width) // across, int(roi.height or info.height) // down
    check_image_size(width, height, "The CameraInfo's image")
    centre = (cx - int(roi.x_offset)) / across, (cy - int(roi.y_offset)) / down
    return Calibration(Camera(width, height, fx / across, fy / down, *centre, lens), frame_of(info), pose)
