"""A cloud's file as a structured array: [N], or [H, W] if it is organised."""

import io
import re
import struct
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import MAX_POINTS

CLOUD_SUFFIXES = (".pcd", ".ply", ".bin")
COLUMNS = ("x", "y", "z", "intensity", "ring")
# An array with more columns than this is an image.
MOST_COLUMNS = 9
COUNT_IN_HEADER = re.compile(rb"^(?:POINTS|element vertex)\s+(\d+)", re.MULTILINE)
TEXT_PCD = re.compile(rb"^DATA\s+ascii", re.MULTILINE)
HEADER_BYTES = 2**16
# What the readers raise at the point where a file stops making sense.
DAMAGE = (ValueError, KeyError, IndexError, TypeError, RuntimeError, EOFError, struct.error)


def check_count(count: int) -> None:
    if count > MAX_POINTS:
        raise BadInputError(f"It has {count:,} points, over the limit of {MAX_POINTS:,}. Crop or thin it.")


def count_in_header(path: Path) -> int:
    with path.open("rb") as file:
        found = COUNT_IN_HEADER.search(file.read(HEADER_BYTES))
    if not found:
        raise ValueError("no header gives the number of points")
    check_count(int(found[1]))
    return int(found[1])


def read_pcd(path: Path) -> Array:
    from pypcd4 import PointCloud

    count, content = count_in_header(path), path.read_bytes()
    if TEXT_PCD.search(content, endpos=HEADER_BYTES):  # pypcd4 takes exactly one space between values
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    cloud = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(content)))
    table, shape = cloud.pc_data.reshape(count), (cloud.metadata.height, cloud.metadata.width)
    return table.reshape(shape) if shape[0] * shape[1] == count else table


def read_ply(path: Path) -> Array:
    from trimesh.exchange.ply import load_ply

    if not (count := count_in_header(path)):
        return named_columns(np.zeros((0, 3), np.float32), 3)
    with path.open("rb") as file:
        vertices = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
    columns = [vertices["data"][name].reshape(count) for name in vertices["properties"]]
    # CloudCompare writes `intensity` as `scalar_Intensity`.
    layout = [(name.removeprefix("scalar_"), kind) for name, kind in vertices["properties"].items()]
    return np.asarray(np.rec.fromarrays(columns, layout))


def named_columns(values: Array, count: int) -> Array:
    return np.asarray(
        unstructured_to_structured(np.array(values[..., :count], np.result_type(values, "f4")), names=COLUMNS[:count])
    )


def read_bin(path: Path) -> Array:
    """KITTI's four float32 a point, or nuScenes' five in a `.pcd.bin`."""
    columns, size = 5 if path.name.lower().endswith(".pcd.bin") else 4, path.stat().st_size
    check_count(size // (4 * columns))
    values = np.fromfile(path, "<f4")
    # With another number of columns, coordinates fall into that of the intensity, which is never negative.
    if size % (4 * columns) or (values[3::columns] < 0).sum() > len(values) / 100:
        raise BadInputError(
            f"It is not {columns} float32 a point, {', '.join(COLUMNS[:columns])}. A .bin file has KITTI's four, and a "
            ".pcd.bin file nuScenes' five. Save any other layout as .npy."
        )
    return named_columns(values.reshape(-1, columns), columns)


def open_array(path: Path) -> Array:
    """Mapped, so that its size is known before it is read. That never unpickles."""
    return np.asarray(np.lib.format.open_memmap(path, "r"))


def is_depth_image(array: Array) -> bool:
    return array.dtype.names is None and array.ndim == 2 and min(array.shape) > MOST_COLUMNS


def read_npy(path: Path) -> Array:
    array = open_array(path)
    if array.dtype.names:
        check_count(array.size)
        return array
    if array.ndim == 2 and array.shape[1] > MOST_COLUMNS:
        array = array.T
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= MOST_COLUMNS or array.dtype.kind not in "fiu":
        raise BadInputError(
            f"It holds {array.dtype} {list(array.shape)}. A cloud is numbers [N, 3] or [N, 4], and depth [H, W]."
        )
    check_count(array[..., 0].size)
    # Columns after the fourth mean something else in every dataset, and a fourth of six is a colour or a normal.
    return named_columns(array, 4 if array.shape[-1] in (4, 5) else 3)


def read_cloud(path: Path) -> Array:
    readers = {".pcd": read_pcd, ".ply": read_ply, ".bin": read_bin, ".npy": read_npy}
    return readers[path.suffix.lower()](path)
