"""PCD and PLY: a text header that describes a table, which NumPy reads.

The libraries for these formats refuse PCL's own files (pypcd4, trimesh, meshio), are under the GPL (plyfile), or have
no build for a Jetson (point-cloud-utils, pyminiply).
"""

import re
import struct
from pathlib import Path
from typing import NamedTuple

import lzf
import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.transforms import is_rotation, poses
from depth_completion_ros.pipeline.messages.clouds import check_point_count

LARGEST_BYTES, HEADER_BYTES = 2**30, 2**16
MOST_BYTES_A_VALUE, LONGEST_LIST = 40, 255
# LZF's longest reference takes 3 bytes, and repeats 264.
MOST_COMPRESSION = 88
PLY_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}
# Its other names, such as uchar or int16, mean the same to NumPy.
PLY_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
# A name, a type, and the shape of one value.
Column = tuple[str, str, tuple[int, ...]]


class CloudFile(NamedTuple):
    """`table` is [N], or [H, W] if the cloud is organised. `viewpoint` is the sensor's pose, if the file gives one."""

    table: Array
    viewpoint: Array | None = None


def read_header(path: Path, last_word: str) -> tuple[list[list[str]], int]:
    """Each line's words, and where the table starts."""
    with path.open("rb") as file:
        start = file.read(HEADER_BYTES)
    if not (end := re.search(rb"^[ \t]*%b\b.*(\n|\Z)" % last_word.encode(), start, re.MULTILINE)):
        raise BadInputError(f"It is cut off, or no {path.suffix} file: its header has no line '{last_word}'.")
    lines = start[: end.end()].decode("utf-8-sig", "replace").split("\n")
    return [words for line in lines if (words := line.partition("#")[0].split())], end.end()


def row_type(columns: list[Column]) -> np.dtype:
    """PCL names all its padding `_`, and CloudCompare writes `intensity` as `scalar_Intensity`."""
    names = [name.removeprefix("scalar_").lower() for name, _, _ in columns]
    unique = [f"{name}{index}" if name in names[:index] else name for index, name in enumerate(names)]
    return np.dtype([(name, *column[1:]) for name, column in zip(unique, columns, strict=True)])


def check_length(counted: int, found: int) -> None:
    if found < counted:
        raise BadInputError(f"It is cut off: its header counts {counted:,} rows, and {found:,} follow. Save it again.")
    if found > counted:
        raise BadInputError(
            f"Its header counts {counted:,} rows, and there are data for {found:,}. Save it again, or correct the "
            "header's number of points or its fields."
        )


def read_body(path: Path, start: int, count: int, values: int) -> bytes:
    """Refused unread if it is longer than any text could be for this many values."""
    if (size := path.stat().st_size - start) > HEADER_BYTES + MOST_BYTES_A_VALUE * values:
        raise BadInputError(
            f"Its header counts {count:,} points, and {size:,} bytes follow, far more than they take. Save it again, "
            "or correct the header's number of points."
        )
    with path.open("rb") as file:
        file.seek(start)
        return file.read()


def text_lines(body: bytes) -> list[bytes]:
    return list(filter(bytes.strip, body.rstrip(b"\0").splitlines()))


def text_rows(lines: list[bytes], kind: np.dtype) -> Array:
    # Text may have more digits than the float32 that its header names, as in UTM.
    kind = np.dtype([(name, "f8" if name in ("x", "y", "z") else kind[name]) for name in kind.names or ()])
    if not lines:
        return np.zeros(0, kind)
    try:
        # As floats, because writers put nan and 1.0 into columns of whole numbers.
        with np.errstate(all="ignore"):
            return np.asarray(unstructured_to_structured(np.loadtxt(lines, ndmin=2), kind))
    except ValueError as error:
        raise BadInputError(
            f"It is cut off, or not all its lines are numbers such as 1.25 for {' '.join(kind.names or ())}. "
            "Save it again."
        ) from error


def organised(table: Array, height: int, width: int) -> Array:
    return table.reshape(height, width) if min(height, width) > 0 and height * width == len(table) else table


def viewpoint_of(xyz: Array, turn: Rotation) -> Array | None:
    return poses(xyz[None], turn)[0] if xyz.any() and np.isfinite(xyz).all() else None


def unpacked_rows(body: bytes, kind: np.dtype, count: int) -> Array:
    """PCL's binary_compressed: two sizes, and then one field after the other in LZF."""
    packed_size, size = struct.unpack_from("<II", body)
    check_length(count, size // kind.itemsize)
    if size > min(LARGEST_BYTES, MOST_COMPRESSION * min(packed_size, len(body))):
        raise BadInputError(
            f"It is cut off, or too large: its header claims {size:,} bytes of points from {len(body):,} compressed "
            f"ones, and the limit is {LARGEST_BYTES >> 30} GB. Save it again, with fewer points or fields."
        )
    table, data, offset = np.zeros(count, kind), lzf.decompress(body[8 : 8 + packed_size], count * kind.itemsize), 0
    for name in kind.names or ():
        table[name] = np.frombuffer(data, kind[name], count, offset)
        offset += count * kind[name].itemsize
    return table


def read_pcd(path: Path) -> CloudFile:
    lines, start = read_header(path, "DATA")
    header = {words[0].upper(): words[1:] for words in lines}
    names = header.get("FIELDS") or header["COLUMNS"]
    # PCL's own defaults, for the lines that its older versions left out.
    kinds, sizes, counts = (
        header.get(key, [default] * len(names)) for key, default in (("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1"))
    )
    kind = row_type(
        [
            (name, f"<{letter.lower()}{size}", () if int(count) <= 1 else (int(count),))
            for name, letter, size, count in zip(names, kinds, sizes, counts, strict=True)
        ]
    )
    height, width = (int(header.get(key, ["1"])[0]) for key in ("HEIGHT", "WIDTH"))
    count = int(header["POINTS"][0]) if "POINTS" in header else height * width
    check_point_count(count)
    body = read_body(path, start, count, count * sum(max(int(one), 1) for one in counts))
    encoding = header["DATA"][0].lower()
    if encoding == "ascii":
        check_length(count, len(rows := text_lines(body)))
        table = text_rows(rows, kind)
    elif encoding == "binary_compressed" and count:
        table = unpacked_rows(body, kind, count)
    else:
        # PCL pads its files with zeros.
        is_padded = len(body) >= count * kind.itemsize and not body[count * kind.itemsize :].strip(b"\0\r\n")
        check_length(count, count if is_padded else len(body) // kind.itemsize)
        table = np.frombuffer(body, kind, count)
    pose = np.array(header.get("VIEWPOINT", [0] * 7), float)
    quaternion = pose[[4, 5, 6, 3]]
    turn = Rotation.from_quat([quaternion if quaternion.any() else [0, 0, 0, 1]])
    return CloudFile(organised(table, height, width), viewpoint_of(pose[:3], turn))


def ply_columns(properties: list[list[str]], order: str, first_row: bytes | memoryview, is_text: bool) -> list[Column]:
    """A list is taken to be as long in every row as it is in the first."""
    columns: list[Column] = []
    for words in properties:
        kinds = [order + np.dtype(PLY_TYPES.get(word, word)).str[1:] for word in words[:-1] if word != "list"]
        shape: tuple[int, ...] = ()
        if words[0] == "list":
            if is_text:
                length = bytes(first_row).split()[sum(int(np.prod(column[2])) for column in columns)]
            else:
                length = np.frombuffer(first_row, kinds[0], 1, row_type(columns).itemsize)[0]
            columns.append(("_", kinds[0], ()))
            shape = (int(length),)
        columns.append((words[-1], kinds[-1], shape))
    return columns


def read_ply(path: Path) -> CloudFile:
    lines, start = read_header(path, "end_header")
    encoding = next(words[1] for words in lines if words[0] == "format")
    elements: list[tuple[str, int, list[list[str]]]] = []
    for words in lines:
        if words[0] == "element":
            elements.append((words[1], int(words[2]), []))
        elif words[0] == "property":
            elements[-1][2].append(words[1:])
    count = next(count for name, count, _ in elements if name == "vertex")
    check_point_count(count)
    values = sum(length * (LONGEST_LIST if words[0] == "list" else 1) for _, length, row in elements for words in row)
    body, order, is_text = read_body(path, start, count, values), PLY_ORDERS[encoding], encoding == "ascii"
    rows, tables, at = text_lines(body) if is_text else [], {"vertex": np.zeros(0, [("x", "f4")])}, 0
    elements = [(name, length, properties) for name, length, properties in elements if length and properties]
    if is_text:
        check_length(sum(length for _, length, _ in elements), len(rows))
    for name, length, properties in elements:
        if name != "vertex" and any(words[0] == "list" for words in properties) and len(tables["vertex"]):
            break  # a mesh's faces, which differ in length
        kind = row_type(ply_columns(properties, order, rows[at] if is_text else memoryview(body)[at:], is_text))
        if is_text:
            tables[name], at = text_rows(rows[at : at + length], kind), at + length
        else:
            check_length(length, min(length, (len(body) - at) // kind.itemsize))
            tables[name], at = np.frombuffer(body, kind, length, at), at + length * kind.itemsize
    else:
        if not is_text and body[at:].strip(b"\0\r\n"):
            check_length(count, count + (len(body) - at) // tables["vertex"].itemsize)
    # PCL keeps a cloud's shape and its sensor's pose in an element of its own.
    camera = (
        dict(zip(tables["camera"].dtype.names or (), tables["camera"][0], strict=True)) if "camera" in tables else {}
    )
    xyz = np.array([camera.get(f"view_p{axis}", 0) for axis in "xyz"], float)
    table = organised(tables["vertex"], int(camera.get("viewporty", 0)), int(camera.get("viewportx", 0)))
    turn = np.array([[camera.get(f"{row}_axis{column}", 0) for column in "xyz"] for row in "xyz"], float)
    return CloudFile(table, viewpoint_of(xyz, Rotation.from_matrix([turn if is_rotation(turn) else np.eye(3)])))
