"""Depth images and colour images in files."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import check_image_size
from depth_completion_ros.pipeline.messages.compressed import decode_file, file_header
from depth_completion_ros.recordings.loose_files.clouds import is_depth_image, open_array


def image_bytes(path: Path) -> bytes:
    """Checked here, because libpng would print its own words about a damaged one."""
    content = path.read_bytes()
    file_header(np.frombuffer(content, np.uint8), "It").verify()
    return content


def read_depth(path: Path) -> Array:
    """float32, or uint16 for whole numbers of any type."""
    if path.suffix.lower() == ".npy":
        array = open_array(path)
    else:
        array = decode_file(np.frombuffer(image_bytes(path), np.uint8), cv2.IMREAD_UNCHANGED, "It")
    if not is_depth_image(array) or array.dtype.kind not in "fiu":
        raise BadInputError(f"It holds {array.dtype} {list(array.shape)}, and depth is numbers [H, W].")
    check_image_size(array.shape[1], array.shape[0], "The image")
    if array.dtype.kind == "f":
        return array.astype(np.float32)
    return np.clip(array.astype(np.int64), 0, 65535).astype(np.uint16)


def image_size(path: Path) -> tuple[int, int]:
    if path.suffix.lower() == ".npy":
        height, width = read_depth(path).shape
        return width, height
    with Image.open(path) as image:
        return image.size
