"""From a scan with rays of known range to a sample for the scan network: crop, disturb, flip and pad."""

from typing import NamedTuple

import numpy as np
from torch import Tensor, from_numpy

from depth_completion_ros.recordings.datasets.example import ScanExample
from depth_completion_ros.scans.cells import fill_cells
from depth_completion_ros.scans.input_features import describe
from depth_completion_ros.training.augmentation import disturb
from depth_completion_ros.training.config import Augmentation


class ScanSample(NamedTuple):
    """A grid as `scans.input_features` describes it, and as many rays as cells. Unused rays have a truth of 0.

    A ray lies `x` columns from its `cell`'s centre, and `y` rows above it.
    """

    cells: Tensor
    rows: Tensor
    inputs: Tensor
    near: Tensor
    priors: Tensor
    x: Tensor
    y: Tensor
    truth_m: Tensor
    surprise: Tensor
    cell: Tensor


def make_scan_sample(
    example: ScanExample, crop: tuple[int, int], settings: Augmentation, rng: np.random.Generator
) -> ScanSample:
    (height, width), (x, y, elevation, range_m), (ray_x, ray_y, truth_m) = crop, example.returns, example.rays
    # Round a random ray, because most of a range image may have none.
    centre = example.rays[1::-1, rng.integers(len(ray_x))] if len(ray_x) else (0, 0)
    top, left = (
        int(np.clip(place - rng.uniform(0, want), 0, max(have - want, 0)))
        for place, have, want in zip(centre, (example.rows.shape[1], example.columns), crop, strict=True)
    )
    # A grid that is smaller than the crop goes on with empty cells.
    rows = example.rows.take(np.arange(top, top + height), 1, mode="clip")
    x, y, ray_x, ray_y = x - left, y - top, ray_x - left, ray_y - top
    outside = np.maximum(np.abs(x - (width - 1) / 2) - width / 2, np.abs(y - (height - 1) / 2) - height / 2)
    disturbed_m = disturb(np.where(outside < 0, range_m, 0), settings, rng)
    if not disturbed_m.any():
        disturbed_m[outside.argmin()] = range_m[outside.argmin()]
    asked = rng.permutation(
        np.flatnonzero((ray_x > -0.5) & (ray_x < width - 0.5) & (ray_y >= 0) & (ray_y < height - 1))
    )
    asked = np.sort(asked[: height * width])
    ray_x, ray_y, truth_m = (np.pad(part[asked], (0, height * width - len(asked))) for part in (ray_x, ray_y, truth_m))
    if settings.flip and rng.random() < 0.5:
        x, ray_x = width - 1 - x, width - 1 - ray_x
    kept = disturbed_m > 0
    cells = fill_cells(x[kept], y[kept], elevation[kept], disturbed_m[kept], rows, width)
    column, row = np.rint(ray_x), np.floor(ray_y)
    floats = cells, rows, *describe(cells, rows), ray_x - column, ray_y - row, truth_m, [example.surprise]
    return ScanSample._make(
        [*(from_numpy(np.array(part, np.float32)) for part in floats), from_numpy(row * width + column).long()]
    )
