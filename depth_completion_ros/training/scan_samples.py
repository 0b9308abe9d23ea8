"""From a scan with rays of known range to a sample for the scan network: crop, flip and pad."""

from typing import NamedTuple

import numpy as np
from torch import Tensor, from_numpy

from depth_completion_ros.recordings.datasets.example import ScanExample


class ScanSample(NamedTuple):
    """`ScanNetwork.predict`'s arrays for as many rays as cells. Unused rays have a truth of 0."""

    cells: Tensor
    rows: Tensor
    cell: Tensor
    x: Tensor
    y: Tensor
    truth_m: Tensor


def make_scan_sample(example: ScanExample, crop: tuple[int, int], flip: bool, rng: np.random.Generator) -> ScanSample:
    height, width = crop
    # Round a random ray, because most of a full circle's grid may have none.
    centre = rng.integers(len(example.x)) if len(example.x) else None
    top, left = (
        0 if centre is None else int(np.clip(place[centre] - rng.uniform(0, want), 0, max(have - want, 0)))
        for place, have, want in zip((example.y, example.x), example.cells.shape[1:], crop, strict=True)
    )
    rows, columns = np.arange(top, top + height), np.arange(left, left + width)
    held_rows, held_columns = (
        np.minimum(rows, example.cells.shape[1] - 1),
        np.minimum(columns, example.cells.shape[2] - 1),
    )
    # A grid that is smaller than the crop goes on with empty cells.
    cells = example.cells[:, held_rows[:, None], held_columns]
    cells[1] -= columns - held_columns
    cells[2] -= (rows - held_rows)[:, None]

    x, y = example.x - left, example.y - top
    inside = rng.permutation(np.flatnonzero((x > -0.5) & (x < width - 0.5) & (y >= 0) & (y < height - 1)))
    kept = np.sort(inside[: height * width])
    x, y, truth_m = (np.pad(part[kept], (0, height * width - len(kept))) for part in (x, y, example.truth_m))
    if flip and rng.random() < 0.5:
        cells, x = cells[..., ::-1], width - 1 - x
        cells[1] *= -1
    column, row = np.rint(x), np.floor(y)
    floats = cells, example.rows[:, held_rows], x - column, y - row, truth_m
    cell_values, geometry, *rest = (from_numpy(np.array(part, np.float32, order="C")) for part in floats)
    return ScanSample(cell_values, geometry, from_numpy((row * width + column).astype(np.int64)), *rest)
