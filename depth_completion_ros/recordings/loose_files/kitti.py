"""KITTI's calibration files, which many other datasets use too. They give each camera relative to the first."""

import re
from collections.abc import Sequence

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.transforms import is_rotation
from depth_completion_ros.pipeline.messages.calibration import is_calibrated
from depth_completion_ros.recordings.loose_files.camera_files import CameraFile
from depth_completion_ros.recordings.loose_files.entries import Entry, flat, matrix_of

RAW_FILES = ("calib_cam_to_cam.txt", "calib_velo_to_cam.txt")
# KITTI's own cameras: their focal lengths, and the least and the usual size of their whole images.
FOCAL_RANGE_PX, SMALLEST_SIZE, USUAL_SIZE = (705, 725), (1224, 370), (1242, 375)


def is_kitti(entries: Sequence[Entry]) -> bool:
    """A lens has a P1 and a P2 too, of one number each."""
    return any(re.fullmatch(r"P(_rect_0)?\d|calib_time", entry.label) and flat(entry.value)[1:] for entry in entries)


def find(entries: Sequence[Entry], shape: tuple[int, int], *names: str) -> Array | None:
    """The raw, object, odometry and tracking sets each have their own names."""
    found = [matrix_of(flat(entry.value), shape, entry.label) for entry in entries if entry.label in names]
    if any(not np.array_equal(matrix, found[0]) for matrix in found):
        raise BadInputError(f"It gives {' or '.join(names)} twice, with different values. Keep one.")
    return found[0] if found else None


def first_camera_from_lidar(entries: Sequence[Entry]) -> Array | None:
    """Into the rectified frame of camera 0."""
    rows = find(entries, (3, 4), "Tr_velo_to_cam", "Tr_velo_cam", "Tr")
    if rows is None:
        turn, shift = find(entries, (3, 3), "R"), find(entries, (3, 1), "T")
        if turn is None or shift is None:
            return None
        rows = np.hstack([turn, shift])
    pose, rectification = np.eye(4), find(entries, (3, 3), "R_rect_00", "R0_rect", "R_rect")
    pose[:3] = rows if rectification is None else rectification @ rows
    if not is_rotation(pose[:3, :3]):
        raise BadInputError("The LiDAR's transform holds no rotation. It must be written row by row.")
    return pose


def camera_entries(entries: Sequence[Entry], number: int) -> list[Entry]:
    """One rectified camera, under the names of other formats."""
    projection = find(entries, (3, 4), f"P_rect_0{number}", f"P{number}")
    if projection is None or not is_calibrated(projection):
        raise BadInputError(
            f"It has no projection matrix P{number} or P_rect_0{number}. Give the camera's number with --kitti-camera."
        )
    k, pose = projection[:, :3], first_camera_from_lidar(entries)
    if pose is not None:
        pose[:3, 3] += np.linalg.lstsq(k, projection[:, 3], rcond=None)[0]
    parts = {
        "camera_matrix": k,
        "projection_matrix": np.hstack([k, np.zeros((3, 1))]),
        "image_size": find(entries, (1, 2), f"S_rect_0{number}"),
        "camera_from_lidar": pose,
    }
    return [Entry((name,), values.tolist()) for name, values in parts.items() if values is not None]


def check_is_whole(camera: CameraFile, size: tuple[int, int], where: object) -> None:
    """A crop keeps the principal point near its middle, so nothing else would notice."""
    is_kitti_s = FOCAL_RANGE_PX[0] < camera.k[0, 0] < FOCAL_RANGE_PX[1] and np.allclose(
        2 * camera.k[:2, 2], USUAL_SIZE, atol=45
    )
    # A matrix alone has no P, and is how KITTI gives the crops' own intrinsics.
    if is_kitti_s and camera.p.any() and np.less(size, SMALLEST_SIZE).any():
        raise BadInputError(
            f"The image is {size[0]}x{size[1]}, a crop of KITTI's, and {where} seems to be for the whole image. Give "
            f"the crops' own intrinsics. If it is for the crop, add the line 'S_rect_02: {size[0]} {size[1]}', "
            "with your camera's number."
        )
