"""A camera's calibration, from KITTI's text files or from the YAML that ROS's camera_calibration writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.validation import explain, read_yaml
from depth_completion_ros.geometry.transforms import poses
from depth_completion_ros.pipeline.messages.calibration import is_calibrated

LARGEST_FILE_BYTES = 2**20
KITTI_RAW_FILES = ("calib_cam_to_cam.txt", "calib_velo_to_cam.txt")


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


class Matrix(BaseModel):
    data: list[float] = Field(default_factory=list)


class RosYaml(BaseModel):
    format_version: Literal[1] = 1
    image_width: int = Field(ge=1, lt=2**32)
    image_height: int = Field(ge=1, lt=2**32)
    camera_matrix: Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: Matrix = Matrix()
    rectification_matrix: Matrix = Matrix(data=[0] * 9)
    projection_matrix: Matrix = Matrix(data=[0] * 12)


def matrix_of(values: Sequence[float | str], shape: tuple[int, int], what: str) -> Array:
    try:
        matrix = np.array(values, float).reshape(shape)
    except ValueError as error:
        raise BadInputError(
            f"{what} must be {shape[0] * shape[1]} numbers such as 7.2e+02, and is: {' '.join(map(str, values))[:200]}"
        ) from error
    if not np.isfinite(matrix).all():
        raise BadInputError(f"{what} holds a value that is not finite. Calibrate again.")
    return matrix


def read_ros_yaml(path: Path) -> CameraFile:
    try:
        file = RosYaml.model_validate(read_yaml(path))
    except ValidationError as error:
        raise BadInputError(f"{path} is no camera YAML as camera_calibration writes it: {explain(error)}.") from error
    k, r, p = (
        matrix_of(getattr(file, name).data, (3, columns), f"{path}: {name}")
        for name, columns in (("camera_matrix", 3), ("rectification_matrix", 3), ("projection_matrix", 4))
    )
    size = file.image_width, file.image_height
    return CameraFile(size, k, r, p, file.distortion_model, tuple(file.distortion_coefficients.data))


class KittiText:
    """Lines of `NAME: numbers`. The raw, object, odometry and tracking sets each have their own names."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.where = " and ".join(map(str, paths))
        lines = (line for path in paths for line in path.read_text("utf-8-sig", "replace").splitlines())
        self._lines = [words for line in lines if (words := line.partition("#")[0].replace(":", " ").split())]

    def find(self, shape: tuple[int, int], *names: str) -> Array | None:
        found = [matrix_of(words[1:], shape, f"{self.where}: {words[0]}") for words in self._lines if words[0] in names]
        if any(not np.array_equal(matrix, found[0]) for matrix in found):
            raise BadInputError(f"{self.where} gives {' or '.join(names)} twice, with different values. Keep one.")
        return found[0] if found else None


def kitti_pose(text: KittiText) -> Array | None:
    """The LiDAR's in the rectified frame of camera 0."""
    rows = text.find((3, 4), "Tr_velo_to_cam", "Tr_velo_cam", "Tr")
    if rows is None:
        turn, shift = text.find((3, 3), "R"), text.find((3, 1), "T")
        if turn is None or shift is None:
            return None
        rows = np.hstack([turn, shift])
    pose, rectification = np.eye(4), text.find((3, 3), "R_rect_00", "R0_rect", "R_rect")
    pose[:3] = rows if rectification is None else rectification @ rows
    if np.abs(pose[:3, :3] @ pose[:3, :3].T - np.eye(3)).max() > 0.01 or np.linalg.det(pose) < 0:
        raise BadInputError(f"{text.where}: the LiDAR's transform holds no rotation. It must be written row by row.")
    return pose


def read_kitti(paths: Sequence[Path], number: int) -> CameraFile:
    text = KittiText(paths)
    projection = text.find((3, 4), f"P_rect_0{number}", f"P{number}")
    if projection is None or not is_calibrated(projection):
        raise BadInputError(
            f"{text.where} has no projection matrix P{number} or P_rect_0{number}. Give KITTI's calibration as UTF-8 "
            "text, and the camera's number with --kitti-camera; or ROS's camera file, named .yaml."
        )
    k, pose, size = projection[:, :3], kitti_pose(text), text.find((1, 2), f"S_rect_0{number}")
    if pose is not None:
        pose[:3, 3] += np.linalg.lstsq(k, projection[:, 3], rcond=None)[0]
    width_and_height = None if size is None else (int(size[0, 0]), int(size[0, 1]))
    return CameraFile(width_and_height, k, np.eye(3), np.hstack([k, np.zeros((3, 1))]), camera_from_lidar=pose)


def calibration_files(path: Path, frame_name: str) -> list[Path]:
    """`path` is a file, either of a raw drive's two, or a folder with those or with a file for each frame."""
    if path.is_dir():
        names = [f"{frame_name}.txt", "calib.txt", *KITTI_RAW_FILES]
        found = next((path / name for name in names if (path / name).is_file()), None)
        if found is None:
            raise BadInputError(f"--calibration {path} holds none of {', '.join(names)}. Name the file itself.")
        path = found
    if not path.is_file() or path.stat().st_size > LARGEST_FILE_BYTES:
        raise BadInputError(f"--calibration {path} {'is too large for one' if path.exists() else 'does not exist'}.")
    pair = [path.with_name(name) for name in KITTI_RAW_FILES]
    return [file for file in pair if file.is_file()] if path in pair else [path]


def read_calibration(files: Sequence[Path], kitti_camera: int) -> CameraFile:
    return read_ros_yaml(files[0]) if files[0].suffix.lower() in (".yaml", ".yml") else read_kitti(files, kitti_camera)


def read_pose(text: str) -> Array:
    """Of `x y z qx qy qz qw`."""
    values = matrix_of(text.replace(", ", " ").split(), (1, 7), "--camera-pose, 'x y z qx qy qz qw',")
    if not 0.95 < np.linalg.norm(values[0, 3:]) < 1.05:
        raise BadInputError(f"--camera-pose '{text}' must end in a unit quaternion, qx qy qz qw.")
    return np.asarray(poses(values[:, :3], Rotation.from_quat(values[:, 3:]))[0])
