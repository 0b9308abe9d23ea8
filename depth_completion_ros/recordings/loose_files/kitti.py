"""KITTI's calibration files, which many other datasets use too."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.messages.calibration import is_calibrated
from depth_completion_ros.recordings.loose_files.camera_files import CameraFile, matrix_of

RAW_FILES = ("calib_cam_to_cam.txt", "calib_velo_to_cam.txt")
# KITTI's own cameras: their focal lengths, and the least and the usual size of their whole images.
FOCAL_PX, SMALLEST_SIZE, USUAL_SIZE = (705, 725), (1224, 370), (1242, 375)


class KittiText:
    """Lines of `NAME: numbers`. The raw, object, odometry and tracking sets each have their own names."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.where = " and ".join(map(str, paths))
        lines = (line for path in paths for line in path.read_text("utf-8-sig", "replace").splitlines())
        self.lines = [words for line in lines if (words := line.partition("#")[0].replace(":", " ").split())]

    def find(self, shape: tuple[int, int], *names: str) -> Array | None:
        found = [matrix_of(words[1:], shape, f"{self.where}: {words[0]}") for words in self.lines if words[0] in names]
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


def read_kitti(text: KittiText, number: int) -> CameraFile:
    projection = text.find((3, 4), f"P_rect_0{number}", f"P{number}")
    if projection is None or not is_calibrated(projection):
        raise BadInputError(
            f"{text.where} has no projection matrix P{number} or P_rect_0{number}. Give KITTI's calibration as UTF-8 "
            "text, and the camera's number with --kitti-camera; or a 3x3 matrix alone; "
            "or a camera file named .yaml or .json."
        )
    k, pose, size = projection[:, :3], kitti_pose(text), text.find((1, 2), f"S_rect_0{number}")
    if pose is not None:
        pose[:3, 3] += np.linalg.lstsq(k, projection[:, 3], rcond=None)[0]
    width_and_height = None if size is None else (int(size[0, 0]), int(size[0, 1]))
    return CameraFile(width_and_height, k, np.eye(3), np.hstack([k, np.zeros((3, 1))]), camera_from_lidar=pose)


def check_is_whole(camera: CameraFile, size: tuple[int, int], where: object) -> None:
    """A crop keeps the principal point near its middle, so nothing else would notice."""
    is_kitti_s = FOCAL_PX[0] < camera.k[0, 0] < FOCAL_PX[1] and np.allclose(2 * camera.k[:2, 2], USUAL_SIZE, atol=45)
    # A matrix alone has no P, and is how KITTI gives the crops' own intrinsics.
    if is_kitti_s and camera.p.any() and np.less(size, SMALLEST_SIZE).any():
        raise BadInputError(
            f"The image is {size[0]}x{size[1]}, a crop of KITTI's, and {where} seems to be for the whole image. Give "
            f"the crops' own intrinsics. If it is for the crop, add the line 'S_rect_02: {size[0]} {size[1]}', "
            "with your camera's number."
        )
