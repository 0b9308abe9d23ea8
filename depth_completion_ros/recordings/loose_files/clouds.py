"""A cloud's file as a structured array."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from depth_completion_ros.base.arrays import Array, sample_of
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.geometry.viewpoint import CLEARLY_BETTER, POINTS_COMPARED, disorder
from depth_completion_ros.pipeline.messages.clouds import VIEWPOINT_FIELDS, check_point_count
from depth_completion_ros.pipeline.units import FEWEST_VALUES
from depth_completion_ros.recordings.loose_files.bins import KITTI_FIELDS, read_bin
from depth_completion_ros.recordings.loose_files.tables import CloudFile, read_pcd, read_ply

CLOUD_SUFFIXES = (".pcd", ".ply", ".bin", ".npz")
# An array with more columns than this is an image.
MOST_COLUMNS = 9


def open_array(path: Path) -> Array:
    """Mapped, so that its size is known before it is read. That never unpickles."""
    return np.asarray(np.lib.format.open_memmap(path, "r"))


def is_depth_image(array: Array) -> bool:
    return array.dtype.names is None and array.ndim == 2 and min(array.shape) > MOST_COLUMNS


def holds_cloud(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in CLOUD_SUFFIXES or (suffix == ".npy" and not is_depth_image(open_array(path)))


def table_of(array: Array) -> Array:
    if array.dtype.names:
        check_point_count(array.size)
        return array
    if array.ndim == 2 and array.shape[1] > MOST_COLUMNS:
        array = array.T
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= MOST_COLUMNS or array.dtype.kind not in "fiu":
        raise BadInputError(
            f"It holds {array.dtype} {list(array.shape)}. A cloud is numbers [N, 3] or [N, 4], and depth [H, W]."
        )
    check_point_count(array[..., 0].size)
    # Columns after the fourth mean something else in every dataset, and a fourth of six is a colour or a normal.
    names = KITTI_FIELDS[: 4 if array.shape[-1] in (4, 5) else 3]
    columns = np.array(array[..., : len(names)], np.result_type(array, "f4"))
    return np.asarray(unstructured_to_structured(columns, names=names))


def read_npz(path: Path) -> Array:
    with np.load(path) as arrays:  # never unpickles
        if "points" not in arrays:
            raise BadInputError(f"It needs an array named points, and has: {', '.join(arrays)[:200] or 'none'}.")
        # By their unpacked size, at the most bytes that a point can take.
        sizes = [member.file_size for member in arrays.zip.infolist() if member.filename in ("points.npy", "ring.npy")]
        check_point_count(max(sizes) // (8 * MOST_COLUMNS))
        table = table_of(arrays["points"])
        if "ring" not in arrays:
            return table
        if (ring := arrays["ring"]).size != table.size:
            raise BadInputError(f"It has {table.size:,} points, and {ring.size:,} values of ring. Give one for each.")
        return with_fields(table, {"ring": ring.reshape(table.shape)})


def with_fields(table: Array, fields: Mapping[str, Array]) -> Array:
    own = [name for name in table.dtype.names or () if name not in fields]
    kinds = [(name, table.dtype[name]) for name in own] + [(name, values.dtype) for name, values in fields.items()]
    wider = np.empty(table.shape, kinds)
    for name in own + list(fields):
        wider[name] = fields[name] if name in fields else table[name]
    return wider


def coordinates(table: Array) -> Array | None:
    """float64 [3, ...]; None if the table has none."""
    names = {name.lower(): name for name in table.dtype.names or () if not table.dtype[name].shape}
    return np.array([table[names[axis]] for axis in "xyz"], float) if set("xyz") <= names.keys() else None


def is_seen_from(viewpoint: Array, table: Array) -> bool:
    """Some writers move the points by the viewpoint. Others leave them around the sensor, and only note its pose."""
    if (points := coordinates(sample_of(table.ravel(), POINTS_COMPARED))) is None:
        return False
    points = points[:, np.isfinite(points).all(0) & points.any(0)]
    if points.shape[1] < FEWEST_VALUES:
        return True
    views = transformed(np.linalg.inv(viewpoint), points), points - viewpoint[:3, 3:]
    return min(map(disorder, views)) < disorder(points) + CLEARLY_BETTER


def read_cloud(path: Path, bin_fields: Sequence[str] = ()) -> CloudFile:
    """Its viewpoint is None if the sensor is at the points' origin."""
    suffix = path.suffix.lower()
    if suffix == ".bin":
        return CloudFile(read_bin(path, bin_fields))
    if suffix in (".npy", ".npz"):
        return CloudFile(read_npz(path) if suffix == ".npz" else table_of(open_array(path)))
    table, viewpoint = (read_pcd if suffix == ".pcd" else read_ply)(path)
    return CloudFile(table, viewpoint if viewpoint is not None and is_seen_from(viewpoint, table) else None)


def with_viewpoint(cloud: CloudFile) -> Array:
    """The table, with the sensor's place in the fields that a PointCloud2 has for that."""
    if cloud.viewpoint is None:
        return cloud.table
    return with_fields(cloud.table, dict(zip(VIEWPOINT_FIELDS, cloud.viewpoint[:3, 3], strict=True)))
