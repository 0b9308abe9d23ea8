"""Finding and opening what --calibration names."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.validation import read_yaml
from depth_completion_ros.geometry.transforms import poses
from depth_completion_ros.recordings.loose_files.camera_files import (
    CameraFile,
    bare_camera,
    flat,
    matrix_of,
    named_camera,
)
from depth_completion_ros.recordings.loose_files.clouds import open_array
from depth_completion_ros.recordings.loose_files.kitti import RAW_FILES, KittiText, read_kitti
from depth_completion_ros.recordings.loose_files.listing import files_at, reading
from depth_completion_ros.recordings.loose_files.pairing import by_name

LARGEST_FILE_BYTES = 2**20
SUFFIXES = (".txt", ".yaml", ".yml", ".json", ".xml", ".npy")


def calibration_files(path: Path, frames: Sequence[Path]) -> dict[Path, tuple[Path, ...]]:
    """Each frame's. `path` is a file, either of a raw drive's two, or a folder with those or a file for each frame."""
    own, shared = {}, path
    if path.is_dir():
        names = ["calib.txt", *RAW_FILES]
        shared = next((path / name for name in names if (path / name).is_file()), path)
        own = by_name(frames, others) if (others := files_at(path, SUFFIXES)) else {}
        if shared == path and (missing := next((frame for frame in frames if frame not in own), None)):
            raise BadInputError(
                f"--calibration {path} holds no file named as {missing.name}, nor {' or '.join(names)}. "
                "Name the file itself."
            )
    elif not path.exists():
        raise BadInputError(f"--calibration {path} does not exist.")
    pair = [shared.with_name(name) for name in RAW_FILES] if shared.name in RAW_FILES else [shared]
    both = tuple(file for file in pair if file.is_file())
    return {frame: (own[frame],) if frame in own and own[frame] not in both else both for frame in frames}


def plain(node: Any) -> Any:
    """A node of OpenCV's FileStorage as lists and dictionaries."""
    if node.isMap():
        return {key: plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [plain(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else None if node.isNone() else node.real()


def read_entries(path: Path) -> Any:
    content, suffix = path.read_bytes(), path.suffix.lower()
    try:
        if suffix == ".json":
            return json.loads(content)
        if suffix == ".xml" or b"%YAML:" in content or b"!!opencv" in content:
            storage = cv2.FileStorage(path.read_text("utf-8-sig", "replace"), cv2.FILE_STORAGE_MEMORY)
            return plain(storage.root())
    except json.JSONDecodeError as error:
        raise BadInputError(
            f"{path} is not valid JSON at line {error.lineno}. Correct it, or save it again."
        ) from error
    except (cv2.error, SystemError, UnicodeError) as error:
        raise BadInputError(f"{path} is damaged, or not UTF-8 text as OpenCV writes it. Save it again.") from error
    return read_yaml(path)


def read_calibration(files: Sequence[Path], kitti_camera: int) -> CameraFile:
    path, suffix = files[0], files[0].suffix.lower()
    if any(file.stat().st_size > LARGEST_FILE_BYTES for file in files):
        raise BadInputError(f"--calibration {path} is too large for one.")
    if suffix == ".npy":
        with reading(path):
            return bare_camera(open_array(path).ravel().tolist(), "It")
    if suffix in (".yaml", ".yml", ".json", ".xml"):
        content = read_entries(path)
        return named_camera(content, str(path)) if isinstance(content, dict) else bare_camera(flat(content), str(path))
    text = KittiText(files)
    if text.lines and not any(words[0][0].isalpha() for words in text.lines):
        words = " ".join(word for line in text.lines for word in line).translate(str.maketrans(",;[]", "    "))
        return bare_camera(words.split(), str(path))
    return read_kitti(text, kitti_camera)


def read_pose(text: str) -> Array:
    """Of `x y z qx qy qz qw`."""
    values = matrix_of(text.replace(", ", " ").split(), (1, 7), "--camera-pose, 'x y z qx qy qz qw',")
    if not 0.95 < np.linalg.norm(values[0, 3:]) < 1.05:
        raise BadInputError(f"--camera-pose '{text}' must end in a unit quaternion, qx qy qz qw.")
    return np.asarray(poses(values[:, :3], Rotation.from_quat(values[:, 3:]))[0])
