"""Finding and opening what --calibration names."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.recordings.loose_files import kitti
from depth_completion_ros.recordings.loose_files.camera_files import CameraFile, camera_of_entries, pose_of
from depth_completion_ros.recordings.loose_files.clouds import open_array
from depth_completion_ros.recordings.loose_files.entries import Entry, read_entries, words_by_line
from depth_completion_ros.recordings.loose_files.listing import files_at, reading
from depth_completion_ros.recordings.loose_files.pairing import by_name

CALIBRATION_SUFFIXES = (".txt", ".csv", ".yaml", ".yml", ".json", ".xml", ".npy")
# The cosine between an upright camera's y axis and the way down is at least this.
UPRIGHT_COSINE = 0.7

log = logging.getLogger(__name__)


def calibration_files(path: Path, frames: Sequence[Path]) -> dict[Path, tuple[Path, ...]]:
    """Each frame's. `path` is a file, either of a raw drive's two, or a folder with those or a file for each frame."""
    own, shared = {}, path
    if path.is_dir():
        names = ["calib.txt", *kitti.RAW_FILES]
        shared = next((path / name for name in names if (path / name).is_file()), path)
        own = by_name(frames, others) if (others := files_at(path, CALIBRATION_SUFFIXES)) else {}
        if shared == path and (missing := next((frame for frame in frames if frame not in own), None)):
            raise BadInputError(
                f"--calibration {path} holds no file named as {missing.name}, nor {' or '.join(names)}. "
                "Name the file itself."
            )
    elif not path.exists():
        raise BadInputError(f"--calibration {path} does not exist.")
    pair = [shared.with_name(name) for name in kitti.RAW_FILES] if shared.name in kitti.RAW_FILES else [shared]
    both = tuple(file for file in pair if file.is_file())
    return {frame: (own[frame],) if frame in own and own[frame] not in both else both for frame in frames}


def entries_of(path: Path) -> list[Entry]:
    if path.suffix.lower() == ".npy":
        return [Entry(("camera_matrix",), open_array(path).ravel()[:100].tolist())]
    return read_entries(path)


def read_calibration(files: Sequence[Path], kitti_camera: int = 2, name: str | None = None) -> CameraFile:
    with reading(files[0]):
        entries = [entry for file in files for entry in entries_of(file)]
        if not kitti.is_kitti(entries):
            return camera_of_entries(entries, name)
        camera = camera_of_entries(kitti.camera_entries(entries, kitti_camera), name)
        return replace(camera, first_camera_from_lidar=kitti.first_camera_from_lidar(entries))


def read_pose(text: str) -> Array:
    return pose_of([word for words in words_by_line(text).values() for word in words], "--camera-pose")


def warn_if_inverted(lidar_from_camera: Array) -> None:
    """Tools differ in which way round they give a pose. Some cameras do lie on their side, so it is not refused."""
    inverse = np.linalg.inv(lidar_from_camera)
    if -lidar_from_camera[2, 1] < UPRIGHT_COSINE < -inverse[2, 1]:
        placement = " ".join(f"{round(value, 6) + 0:g}" for value in Link.from_pose("", "", inverse).placement)
        log.warning(
            "This pose puts the camera on its side or upside down, and its inverse would stand it upright. If it was "
            "given the other way round, use --camera-pose '%s'. A quaternion's order is qx qy qz qw.",
            placement,
        )
