"""`.bin`: rows of float32 without a header, so that only the values can show a wrong layout."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.messages.clouds import check_point_count
from depth_completion_ros.recordings.loose_files.tables import row_type

KITTI_FIELDS = ("x", "y", "z", "intensity")
NUSCENES_FIELDS = (*KITTI_FIELDS, "ring")
MOST_FIELDS, FEWEST_ROWS, MOST_ROWS = 16, 50, 12_000
# Under a wrong width, the file's columns come round again after this many rows.
CYCLES = range(2, MOST_FIELDS + 1)
BINS = 12
# Rows whose azimuths lie nearer than the first are surely a scan's points. Beyond the second they are in no order.
SAME_FIRING_RAD, SCAN_STEP_RAD = 0.02, 0.2


def differ_by_turn(values: Array) -> bool:
    """Whether every n-th value is drawn from another range than the rest. NaN does not count."""
    if not np.isfinite(values).any():
        return False
    edges = np.nanquantile(values, np.linspace(0, 1, BINS + 1))
    for cycle in CYCLES:
        counts = np.array([np.histogram(values[at::cycle], edges)[0] for at in range(cycle)])
        if len(counts := counts[counts.sum(1) >= FEWEST_ROWS]):
            shares = counts / counts.sum(1, keepdims=True)
            if np.abs(shares - shares[0]).sum(1).max() / 2 > 0.25 + 4 / np.sqrt(counts.sum(1).min()):
                return True
    return False


def rows_take_turns(x: Array, y: Array) -> bool:
    """Whether some rows hold other columns than x and y. A scan's beams take turns too, but all look the same way."""
    reach = np.hypot(x, y, dtype=float)
    reach[~(np.isfinite(reach) & (reach > 0))] = np.nan
    azimuth = np.arctan2(y, x) + 0 * reach

    def typical_step(lag: int) -> float:
        steps = np.abs((azimuth[lag:] - azimuth[:-lag] + np.pi) % (2 * np.pi) - np.pi)
        return float(np.nanquantile(steps, 0.75)) if np.isfinite(steps).any() else np.inf

    next_row, least = typical_step(1), min(map(typical_step, range(1, MOST_FIELDS + 1)))
    if next_row < SAME_FIRING_RAD:
        return False
    if max(SCAN_STEP_RAD, 10 * least) < next_row < np.inf:
        return True
    return differ_by_turn(azimuth) or (least > SCAN_STEP_RAD and differ_by_turn(reach))


def is_plausible(values: Array, fields: Sequence[str]) -> bool:
    if len(values) % len(fields):
        return False
    rows = values.reshape(-1, len(fields))
    if "intensity" in fields and (rows[:, fields.index("intensity")] < 0).sum() > len(rows) / 100:
        return False
    # The halves of a float64 are of any size.
    sizes = np.abs(rows[:, fields.index("x")])
    return bool(np.count_nonzero((sizes > 1e9) & (sizes < np.inf)) <= len(rows) / 100)


def fits(values: Array, fields: Sequence[str]) -> bool:
    if not is_plausible(values, fields):
        return False
    rows = values.reshape(-1, len(fields))
    middle = rows[max(0, (len(rows) - MOST_ROWS) // 2) :][:MOST_ROWS]
    return len(rows) < FEWEST_ROWS or not rows_take_turns(*(middle[:, fields.index(axis)] for axis in "xy"))


def read_bin(path: Path, named_fields: Sequence[str] = ()) -> Array:
    fields = named_fields or (NUSCENES_FIELDS if path.name.lower().endswith(".pcd.bin") else KITTI_FIELDS)
    size = path.stat().st_size
    check_point_count(size // (4 * len(fields)))
    values, likely = np.fromfile(path, "<f4"), None
    with np.errstate(all="ignore"):
        if not size % 4:
            others = ([*"xyz", *"_" * (count - 3)] for count in range(3, MOST_FIELDS + 1))
            likely = next((layout for layout in (fields, *others) if fits(values, layout)), None)
            # Two scanners that fire in turn look like one of twice the width, so there the user's word counts.
            is_vouched_for = named_fields and not len(likely or ()) % len(fields) and is_plausible(values, fields)
            if likely is fields or is_vouched_for:
                return values.view(row_type([(name, "<f4", ()) for name in fields]))
    raise BadInputError(
        f"It is not {len(fields)} float32 a point, {' '.join(fields)}. "
        + (
            f"It seems to have {len(likely)}. Name its columns, with _ for one to skip: "
            f"--bin-fields '{' '.join(likely)}'."
            if likely
            else "It is cut off, or has other types. Name float32 columns with --bin-fields, or save it as .npy."
        )
    )
