"""One example from any dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.messages.compressed import decode_file

# Few LiDARs return from beyond this, so rendered truth there is neither learned nor scored.
LIDAR_REACH_M = 85.0


@dataclass(frozen=True)
class Example:
    """Depths are float32 metres with 0 for none. `measured` is None where it must be simulated."""

    name: str
    truth: Array
    measured: Array | None = None
    rgb: Array | None = None
    contour: Array | None = None
    focal_px: float = 500.0
    regions: Array | None = None
    """[H, W, N]: numberings of what a depth camera may lose whole. The first is of surfaces of one colour."""

    def __post_init__(self) -> None:
        sizes = {image.shape[:2] for image in (self.truth, self.measured, self.rgb, self.contour) if image is not None}
        if len(sizes) > 1:
            raise BadInputError(f"The images of {self.name} differ in size: {sorted(sizes)}. Unpack the dataset again.")


@dataclass(frozen=True)
class ScanExample:
    """Returns and rays of known range, whose x and y count a grid's `columns` and `rows`, as in `scans.cells`."""

    returns: Array
    """[4, N]: x, y, elevation and range."""
    rows: Array
    columns: int
    rays: Array
    """[3, M]: x, y and range."""
    surprise: float = 1.0
    """What the gate will multiply the expected error by, on a scan like this."""


class Examples(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Example: ...


Loader = Callable[[], Example]
# By split: train, val, test, or "" where the folder has no splits.
Splits = dict[str, list[Loader]]


class LazyExamples:
    def __init__(self, loaders: Sequence[Loader]) -> None:
        self._loaders = loaders

    def __len__(self) -> int:
        return len(self._loaders)

    def __getitem__(self, index: int) -> Example:
        return self._loaders[index]()


def visible(folder: Path, pattern: str) -> list[Path]:
    """Sorted, and without the ._ files that macOS leaves in archives."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def read_image(path: Path) -> Array:
    return decode_file(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED, str(path))


def read_colour(path: Path) -> Array:
    return cv2.cvtColor(decode_file(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR, str(path)), cv2.COLOR_BGR2RGB)


def read_depth(path: Path, units_a_metre: float) -> Array:
    image = read_image(path)
    if image.dtype != np.uint16 or image.ndim != 2:
        raise BadInputError(f"{path} is no 16-bit, one-channel depth image. An image editor may have converted it.")
    return image.astype(np.float32) / np.float32(units_a_metre)
