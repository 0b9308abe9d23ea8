"""The range along any rays of a completed scan: single ones, or a range image of evenly spaced samples."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from depth_completion_ros.base.arithmetic import ZERO, exp
from depth_completion_ros.base.arrays import Array, numbered_repeats
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.base.threads import in_parallel, thread_count
from depth_completion_ros.scans.blend import (
    CANDIDATES,
    ELEVATION,
    ERROR,
    LOG_RANGE,
    MEAN,
    OFF_SURFACE,
    OWN_CELL,
    SCRATCH_SIZE,
    TOTAL,
    X,
    Y,
    blend,
)
from depth_completion_ros.scans.gate import (
    BETWEEN_SURFACES,
    EVIDENCE_SIZE,
    OVERRUN,
    UNSUPPORTED,
    classify,
    gather_evidence,
    surprise,
)
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.planes import CHUNK, PLANE_SIZE
from depth_completion_ros.scans.predictor import ScanPredictor
from depth_completion_ros.settings import CompletionSettings

# These parts of the scratch array are free once the rays are blended.
SURFACE, LABEL = MEAN, TOTAL
# Fewer rays are not worth a thread.
RAYS_A_JOB = 20_000


class Rays(NamedTuple):
    """`inverse_range` is that of the closest surface where the network hedges between two. `label` is int8."""

    inverse_range: Array
    uncertainty: Array
    label: Array


class RangeImage(NamedTuple):
    """Rays as images. Each row has a place `y` in the grid and an elevation, and each column an `x` and an azimuth."""

    rays: Rays
    y: Array
    elevations: Array
    x: Array
    azimuths: Array


@compiled
def cast_chunk(table: Array, starts: Array, count: int, limits: tuple[f32, f32], rays: Array) -> None:
    blend(table, starts, count, rays)
    own, known, (gain, limit) = starts[OWN_CELL], table[PLANE_SIZE:], limits
    for i in range(count):
        log_range, off_surface, at = rays[u64(LOG_RANGE + i)], rays[u64(OFF_SURFACE + i)], u64(own + i)
        is_between, uncertainty = abs(off_surface) > BETWEEN_SURFACES, rays[u64(ERROR + i)] * gain
        evidence = (
            known[0, at], known[1, at], known[2, at], known[3, at], known[4, at], known[5, at], known[6, at]
        )  # fmt: skip
        inverse = exp(-log_range - (off_surface if is_between else ZERO))
        rays[u64(SURFACE + i)], rays[u64(ERROR + i)] = inverse, uncertainty
        rays[u64(LABEL + i)] = classify(f32(1) / inverse, uncertainty, is_between, rays[u64(Y + i)], evidence, limit)


@compiled
def store(rays: Array, count: int, first: int, step: int, found: Rays) -> None:
    for i in range(count):
        at = u64(first + i * step)
        found.inverse_range[at], found.uncertainty[at] = rays[u64(SURFACE + i)], rays[u64(ERROR + i)]
        found.label[at] = np.int8(rays[u64(LABEL + i)])


@compiled
def cast_single_rays(
    table: Array, steps: Array, cells: Array, places: Array, limits: tuple[f32, f32], found: Rays, hedged_m: Array
) -> None:
    """`places` is [N, 3]: x and y within each ray's cell, and its elevation. `steps` lead to its candidates."""
    rays, gathered = np.empty(SCRATCH_SIZE, f32), np.empty((len(table), len(steps) * CHUNK), f32)
    starts = np.arange(len(steps)) * CHUNK
    for first in range(0, len(cells), CHUNK):
        count = min(CHUNK, len(cells) - first)
        for i in range(count):
            rays[X + i], rays[Y + i], rays[ELEVATION + i] = places[first + i]
        for part in range(len(table)):
            for number in range(len(steps)):
                for i in range(count if part < PLANE_SIZE or number == OWN_CELL else 0):
                    gathered[part, u64(number * CHUNK + i)] = table[part, u64(cells[u64(first + i)] + steps[number])]
        cast_chunk(gathered, starts, count, limits, rays)
        store(rays, count, first, 1, found)
        for i in range(count):
            hedged_m[first + i] = exp(rays[LOG_RANGE + i])


@compiled
def cast_rows(
    table: Array, steps: Array, rows: Array, runs: Array, xs: Array, limits: tuple[f32, f32], found: Rays
) -> None:
    """Each of `rows` has its first cell, its y and its elevation. Each of `runs` has a first column and a count."""
    rays, at = np.empty(SCRATCH_SIZE, f32), 0
    for cell, y, elevation in rows:
        rays[Y : Y + CHUNK], rays[ELEVATION : ELEVATION + CHUNK] = y, elevation
        for column, count in runs:
            starts = steps + (int(cell) + column)
            for number, x in enumerate(xs):
                rays[X : X + CHUNK] = x
                cast_chunk(table, starts, count, limits, rays)
                store(rays, count, at + number, len(xs), found)
            at += count * len(xs)


def empty_rays(*shape: int) -> Rays:
    return Rays(np.empty(shape, f32), np.empty(shape, f32), np.empty(shape, np.int8))


class RayCaster:
    """The network runs on a column once, when a ray first needs it."""

    def __init__(
        self, layout: Layout, farthest_m: Array | float, predictor: ScanPredictor, settings: CompletionSettings
    ) -> None:
        self.layout, self.grid, self._predictor = layout, layout.grid, predictor
        self.threads = thread_count(settings.threads)
        self._limits = (f32(surprise(layout)), f32(settings.max_uncertainty))
        height, width = self.grid.shape
        # With a border, so that no candidate needs a bounds check.
        self._table = np.empty((PLANE_SIZE + EVIDENCE_SIZE, height + 1, width + 2), f32)
        self._flat = self._table.reshape(len(self._table), -1)
        self._steps = np.array([up * (width + 2) + across + 1 for up, across in CANDIDATES])
        self._is_fitted = np.zeros(width, bool)
        self._gather = partial(gather_evidence, layout, farthest_m, settings, self._table[PLANE_SIZE:])

    def along(self, azimuth: Array, elevation: Array) -> tuple[Rays, Array]:
        """With the ranges that hedge between two surfaces. Rays beyond the grid get its edge's, and no support."""
        height, width = self.grid.shape
        x, y = self.grid.place(azimuth, elevation)
        column, row = np.rint(x).clip(0, width - 1), np.floor(y).clip(0, height - 1)
        outside = ~((np.abs(x - column) < 0.51) & (y >= -OVERRUN) & (y <= height - 1 + OVERRUN))
        ends = self.layout.rows[0, [0, -1], 0]
        places = np.column_stack([(x - column).clip(-0.5, 0.5), y.clip(0, height - 1) - row, elevation.clip(*ends)])
        self._fit(column.astype(np.intp))
        cells = row.astype(np.intp) * (width + 2) + column.astype(np.intp)
        found, hedged_m = empty_rays(len(x)), np.empty_like(x)

        def cast(part: slice) -> None:
            own = Rays(*(values[part] for values in found))
            cast_single_rays(self._flat, self._steps, cells[part], places[part], self._limits, own, hedged_m[part])

        in_parallel(cast, self._shares(len(x), 1), self.threads)
        found.label[outside] = UNSUPPORTED
        return found, hedged_m

    def range_image(self, first_row: int, down: Array, columns: Array, across: int) -> RangeImage:
        """Of these `columns`, with `across` samples each. `down` counts those of each row, from its ring up."""
        self._fit(columns)
        row, number = numbered_repeats(down)
        y, row, xs = number / down[row], row + first_row, ((np.arange(across) - across // 2) / across).astype(f32)
        elevations, x = self.grid.elevation_at(row + y), (columns[:, None] + xs).ravel()
        rows = np.column_stack([row * (self.grid.columns + 2), y, elevations])
        starts = np.flatnonzero((np.diff(columns, prepend=-2) != 1) | (np.arange(len(columns)) % CHUNK == 0))
        runs = np.column_stack([columns[starts], np.diff(starts, append=len(columns))])
        found = empty_rays(len(y), len(x))

        def cast(part: slice) -> None:
            own = Rays(*(image[part].ravel() for image in found))
            cast_rows(self._flat, self._steps, rows[part], runs, xs, self._limits, own)

        in_parallel(cast, self._shares(len(y), len(x)), self.threads)
        return RangeImage(found, *(part.astype(f32) for part in (row + y, elevations, x, self.grid.azimuth_at(x))))

    def _shares(self, count: int, rays_each: int) -> list[slice]:
        jobs = min(self.threads, 1 + count * rays_each // RAYS_A_JOB)
        return [slice(count * job // jobs, count * (job + 1) // jobs) for job in range(jobs)]

    def _fit(self, columns: Array) -> None:
        wanted = np.zeros_like(self._is_fitted)
        for step in (-1, 0, 1):
            wanted.put(columns + step, True, mode="wrap" if self.grid.wraps else "clip")
        if not (wanted := wanted & ~self._is_fitted).any():
            return
        sectors = list(self._predictor.sectors(wanted, self.grid.shape[0]))
        # The gate's evidence needs no network, so the first time it is gathered beside it.
        jobs = [partial(self._predictor.fit, self.layout, sector, self._table) for sector in sectors]
        with self._predictor.timed():
            in_parallel(
                lambda job: job(),
                jobs + [self._gather] * (not self._is_fitted.any()),
                self._predictor.backend.parallel_runs,
            )
        for sector in sectors:
            self._is_fitted[sector.start : sector.stop] = True
        planes = self._table[:PLANE_SIZE]
        planes[:, :, [0, -1]] = planes[:, :, [-2, 1] if self.grid.wraps else [1, -2]]
        planes[:, -1] = planes[:, -2]
