"""The grid that a scan is laid on: a row for each ring, or square cells without rings, about one a return."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.base.limits import MAX_SCAN_CELLS
from depth_completion_ros.geometry.spherical import MOST_SAMPLES, Spherical, sampled
from depth_completion_ros.scans.rings import STEADY_RANGE_M, Rings

# The network halves the rows once and the columns twice.
ROW_MULTIPLE, COLUMN_MULTIPLE = 2, 4
FINEST_CELL, COARSEST_CELL = math.radians(0.02), math.radians(4)
# Without rings, a cell is this share of the mean spacing, so that few returns must share one.
CELL_IN_SPACINGS = 0.7
# Returns that are closer than this are echoes of one ray.
ECHO_SPACING = 2e-4
SLOWEST_RING, STEP_SECTORS = 4, 120
MOST_EXTRA_ROWS, ELEVATION_BINS = 64, 2048
# A scanner that is blind over more of the circle than this gets a grid of only what it sees.
WIDEST_BLIND_SECTOR_DEG = 60


@compiled
def place_columns(azimuth: Array, middle_azimuth: float, column_width: float, middle: float, x: Array) -> None:
    start, scale, circle = np.float32(middle_azimuth), np.float32(1 / column_width), np.float32(math.tau / column_width)
    for index in range(len(x)):
        aside = (azimuth[index] - start) * scale
        x[index] = aside - circle * np.rint(aside / circle) + np.float32(middle)


@compiled
def interpolate_rows(
    elevation: Array, first_in_bin: Array, heights: Array, rows: Array, slopes: Array, y: Array
) -> None:
    """As `np.interp`, whose search is slow when each return is of another ring than the last."""
    for index in range(len(y)):
        own = elevation[index]
        below = np.uint32(
            first_in_bin[np.uint32(clamped((own * (1 / math.pi) + 0.5) * ELEVATION_BINS, 0, ELEVATION_BINS - 1))]
        )
        below = np.uint32(below + (heights[below + np.uint32(1)] < own))  # spares the loop a mispredicted step
        while below < len(slopes) - 1 and heights[below + np.uint32(1)] < own:
            below = np.uint32(below + 1)
        y[index] = rows[below] + slopes[below] * (own - heights[below])


@dataclass(frozen=True)
class Grid:
    """Rows count upwards and columns to the left. `ring_steps` are the columns between each row's returns."""

    elevations: Array
    first_azimuth: float
    column_width: float
    columns: int
    ring_steps: Array | None
    top_ring: int = 0
    """Its row. Those above only take bent rings, and pad the grid."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.elevations), self.columns

    @property
    def wraps(self) -> bool:
        return math.isclose(self.columns * self.column_width, math.tau)

    @cached_property
    def _row_table(self) -> tuple[Array, Array]:
        """Beyond the outermost rows, rows go on as close as those lie."""
        first, second, *_ = self.elevations
        last_gap, count = self.elevations[-1] - self.elevations[-2], len(self.elevations)
        rows = np.r_[-math.tau / (second - first), np.arange(count), count - 1 + math.tau / last_gap]
        return np.r_[first - math.tau, self.elevations, self.elevations[-1] + math.tau], rows

    @cached_property
    def _row_look_up(self) -> tuple[Array, Array, Array, Array]:
        heights, rows = self._row_table
        first_in_bin = np.searchsorted(heights, np.linspace(-math.pi / 2, math.pi / 2, ELEVATION_BINS + 1)[:-1]) - 1
        return first_in_bin.clip(0, len(rows) - 2), heights, rows, np.diff(rows) / np.diff(heights)

    def place(self, azimuth: Array, elevation: Array) -> tuple[Array, Array]:
        """Column and row, as float32. Directions that a grid does not cover lie beyond its nearer side."""
        x, y, middle = np.empty_like(azimuth), np.empty_like(azimuth), (self.columns - 1) / 2
        place_columns(azimuth, float(self.azimuth_at(middle)), self.column_width, middle, x)
        interpolate_rows(elevation, *self._row_look_up, y)
        return x, y

    def azimuth_at(self, x: Array | float) -> Array:
        return np.asarray(self.first_azimuth + x * self.column_width)

    def elevation_at(self, y: Array) -> Array:
        return np.asarray(np.interp(y, *self._row_table[::-1]))


def seen_sector(azimuth: Array) -> tuple[float, float]:
    """Where the scan starts, and how far round it goes."""
    seen = np.zeros(361, bool)
    seen[((azimuth + np.float32(math.pi)) * np.float32(180 / math.pi)).astype(np.intp)] = True
    degrees = np.flatnonzero(seen)
    steps = np.diff(degrees, append=degrees[0] + 360)
    widest = int(steps.argmax())
    if steps[widest] <= WIDEST_BLIND_SECTOR_DEG:
        return -math.pi, math.tau
    return math.radians(degrees[widest] + steps[widest] - 180), math.radians(361 - steps[widest])


def steps_along_rings(azimuth: Array, rings: Rings) -> tuple[float, Array]:
    """The usual angle from one return to the next, and each ring's own in multiples of that."""
    # Of a dense scan, one sector in every few tells as much.
    sectors = (azimuth * np.float32(STEP_SECTORS / math.tau) + np.float32(STEP_SECTORS)).astype(np.int16)
    chosen = (
        np.flatnonzero(sectors & (3 if len(azimuth) < 5 * MOST_SAMPLES else 7) == 0)
        if len(azimuth) > 3 * MOST_SAMPLES
        else slice(None)
    )
    order = np.sort(rings.number[chosen] * 16.0 + azimuth[chosen])
    steps = np.diff(order)
    real = (steps > ECHO_SPACING) & (steps < math.tau)
    steps, ring = steps[real], ((order[1:][real] + 8) * (1 / 16)).astype(np.intp)
    if not len(steps):
        return COARSEST_CELL, np.ones(len(rings.elevations))
    some = np.sort(sampled(steps))
    median = some[int(0.4 * (len(some) - 1))]
    usual = float(some[np.abs(some - median) < 0.4 * median].mean())
    kinds = SLOWEST_RING + 2
    multiples = np.minimum(steps * (1 / usual) + 0.5, kinds - 1).astype(np.intp)
    counts = np.bincount(ring * kinds + multiples, minlength=kinds * len(rings.elevations)).reshape(-1, kinds)
    return usual, counts[:, 1:-1].argmax(1) + 1


@compiled
def count_patches(azimuth: Array, elevation: Array, side: float) -> int:
    """Of this side, that hold a return."""
    scale, count = np.float32(1 / side), 0
    is_held = np.zeros((int(6 * scale) + 2, int(8 * scale) + 2), np.bool_)
    for index in range(len(azimuth)):
        at = np.uint32((elevation[index] + np.float32(4)) * scale), np.uint32((azimuth[index] + np.float32(4)) * scale)
        count, is_held[at] = count + (not is_held[at]), True
    return count


def mean_spacing(azimuth: Array, elevation: Array, area: float) -> float:
    """From the area that the returns cover, which is measured in patches of several spacings."""
    for _ in range(2):
        side = max(3.5 * math.sqrt(area / len(azimuth)), 5 * FINEST_CELL)
        area = min(area, count_patches(azimuth, elevation, side) * side**2)
    return math.sqrt(area / len(azimuth))


def ring_rows(rings: Rings, steps: Array, lowest: float, highest: float, width: float) -> tuple[Array, Array]:
    """With more rows below and above, for returns that de-skewing has moved there."""
    heights = rings.elevations
    below, above = np.diff(heights)[[0, -1]] if len(heights) > 1 else (width, width)
    under = int(np.clip(round((heights[0] - lowest) / below), 0, MOST_EXTRA_ROWS))
    over = int(np.clip(round((highest - heights[-1]) / above), 0, MOST_EXTRA_ROWS))
    over += -(under + len(heights) + over) % ROW_MULTIPLE
    rows = np.r_[heights[0] - below * np.arange(under, 0, -1), heights, heights[-1] + above * np.arange(1, over + 1)]
    return rows, steps.take(np.arange(-under, len(steps) + over), mode="clip")


def fit_grid(returns: Spherical, rings: Rings | None) -> Grid:
    """There must be at least one return."""
    start, sector = seen_sector(returns.azimuth)
    steps, top_ring = None, 0
    if rings:
        width, steps = steps_along_rings(returns.azimuth, rings)
        # De-skewing throws the robot's own returns anywhere.
        steady = sampled(returns.elevation)[sampled(returns.range_m) > STEADY_RANGE_M[0]]
        steady = np.concatenate([steady, rings.elevations], dtype=np.float32)
        lowest, highest = quantile(steady, 0.002), quantile(steady, 0.998)
        elevations, steps = ring_rows(rings, steps, lowest, highest, width)
        top_ring = int(np.searchsorted(elevations, rings.elevations[-1]))
        width = min(max(width, FINEST_CELL, sector * len(elevations) / MAX_SCAN_CELLS), COARSEST_CELL)
    else:
        lowest, highest = float(returns.elevation.min()), float(returns.elevation.max())
        area = sector * max(highest - lowest, FINEST_CELL)
        width = CELL_IN_SPACINGS * mean_spacing(returns.azimuth, returns.elevation, area)
        # In steps of a tenth, so that the grid keeps its size from one scan to the next.
        width = 1.1 ** round(math.log(width, 1.1))
        width = min(max(width, FINEST_CELL, math.sqrt(area / MAX_SCAN_CELLS)), COARSEST_CELL)
        elevations = lowest + width * np.arange(
            ROW_MULTIPLE * math.ceil(((highest - lowest) / width + 1.01) / ROW_MULTIPLE)
        )

    columns = COLUMN_MULTIPLE * math.ceil((sector / width + 2) / COLUMN_MULTIPLE)
    if columns * width > math.tau:
        columns = COLUMN_MULTIPLE * round(math.tau / width / COLUMN_MULTIPLE)
        start, width = -math.pi, math.tau / columns
    # Columns go where most returns are, so that those lie at their cells' centres.
    phase = (sampled(returns.azimuth) - np.float32(start)) * np.float32(math.tau / width)
    start += width * (math.atan2(np.sin(phase).sum(), np.cos(phase).sum()) / math.tau % 1 - 1)
    return Grid(elevations, start, width, columns, steps, top_ring)


def refined(grid: Grid, factor: float) -> Grid:
    """The same square cells' extent, with about so many times the rows and the columns."""
    columns = COLUMN_MULTIPLE * math.ceil(grid.columns * factor / COLUMN_MULTIPLE)
    width = grid.column_width * grid.columns / columns
    rows = ROW_MULTIPLE * math.ceil((np.ptp(grid.elevations) / width + 1) / ROW_MULTIPLE)
    first_azimuth = grid.first_azimuth + (width - grid.column_width) / 2
    return Grid(grid.elevations[0] + width * np.arange(rows), first_azimuth, width, columns, None)
