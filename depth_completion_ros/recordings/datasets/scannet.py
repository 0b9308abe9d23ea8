"""ScanNet (Dai et al. 2017), with the mesh depth that Zhang and Funkhouser (2018) rendered as its truth."""

import struct
import zlib
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import check_image_size
from depth_completion_ros.pipeline.messages.compressed import decompress_colour
from depth_completion_ros.recordings.datasets.example import Example, Splits, read_colour, read_depth, visible

LAYOUT = """\
  [scans/]SCENE/mesh_images/N_mesh_depth.png (16-bit, 4000 a metre), and beside mesh_images/
  either SCENE.sens, or its export: color/N.jpg and depth/N.png (16-bit millimetres)"""
FOCAL_RATIO = 577.9 / 640
# After the sensor's name: four 4x4 matrices, two compression types, two image sizes, units a metre, frames.
SENS_HEADER = struct.Struct("<256x2i4IfQ")
# A pose and two stamps, then the byte counts of the colour and the depth.
SENS_FRAME = struct.Struct("<80x2Q")
JPEG, ZLIB = 2, 1


@lru_cache(maxsize=2048)
def sens_index(path: Path) -> tuple[tuple[int, int], float, Array]:
    """The depth's shape and units a metre, and where each frame starts."""
    with path.open("rb") as file:
        version, name_length = struct.unpack("<IQ", file.read(12))
        file.seek(name_length, 1)
        colour_type, depth_type, _, _, width, height, units, count = SENS_HEADER.unpack(file.read(SENS_HEADER.size))
        if (version, colour_type, depth_type) != (4, JPEG, ZLIB):
            raise BadInputError(
                f"{path} is not ScanNet's version 4 with JPEG colour and zlib depth. Export it with SensReader."
            )
        check_image_size(width, height, str(path))
        starts = []
        for _ in range(count):
            starts.append(file.tell())
            file.seek(sum(SENS_FRAME.unpack(file.read(SENS_FRAME.size))), 1)
    return (height, width), units, np.array(starts)


def read_sens(path: Path, number: int) -> tuple[Array, Array]:
    try:
        shape, units, starts = sens_index(path)
        with path.open("rb") as file:
            file.seek(starts[number])
            colour, depth = map(file.read, SENS_FRAME.unpack(file.read(SENS_FRAME.size)))
        plain = zlib.decompressobj().decompress(depth, 2 * shape[0] * shape[1])
    except (struct.error, zlib.error, IndexError) as error:
        raise BadInputError(f"{path} is damaged or has no frame {number} ({error}). Download it again.") from error
    depth_m = np.frombuffer(plain, "<u2").reshape(shape) / np.float32(units)
    return depth_m, decompress_colour("jpeg", np.frombuffer(colour, np.uint8))


def read_export(depth: Path, scene: Path) -> tuple[Array, Array]:
    return read_depth(depth, 1000), read_colour(scene / "color" / f"{depth.stem}.jpg")


def load(name: str, mesh_depth: Path, read_sensor: Callable[[], tuple[Array, Array]]) -> Example:
    truth, (measured, rgb) = read_depth(mesh_depth, 4000), read_sensor()
    size = truth.shape[::-1]
    measured = cv2.resize(measured.astype(np.float32), size, interpolation=cv2.INTER_NEAREST)
    return Example(
        name, truth, measured, cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), focal_px=FOCAL_RATIO * size[0]
    )


def find(root: Path) -> Splits:
    splits: Splits = {}
    for above in ("", "*/", "*/*/"):
        for renders in visible(root, f"{above}mesh_images"):
            scene = renders.parent
            # The renders' numbers are padded with zeros, and SensReader's are not.
            exported = {int(path.stem): path for path in visible(scene, "depth/*.png") if path.stem.isdigit()}
            for path in visible(renders, "[0-9]*_mesh_depth.png"):
                number = int(path.name.partition("_")[0])
                from_sens = partial(read_sens, scene / f"{scene.name}.sens", number)
                read = partial(read_export, exported[number], scene) if number in exported else from_sens
                splits.setdefault("", []).append(partial(load, f"{scene.name}_{number}", path, read))
    return splits
