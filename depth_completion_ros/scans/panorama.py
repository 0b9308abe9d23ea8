"""A completed scan, sampled evenly within each cell of its grid."""

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.scans.predictor import SKY, UNSUPPORTED, Rays, Request
from depth_completion_ros.scans.rays import RayCaster


@compiled
def store(
    rays: Rays, row: Array, column: Array, across: int, sky_from: Array, images: tuple[Array, Array, Array]
) -> None:
    nearness, uncertainty, state = images
    samples, cells = rays.verdict.shape
    for sample in range(samples):
        down, up, aside = samples // across, sample // across, sample % across
        for cell in range(cells):
            at, verdict = (row[cell] * down + up, column[cell] * across + aside), rays.verdict[sample, cell]
            nearness[at], uncertainty[at] = np.float32(1) / rays.surface_m[sample, cell], rays.uncertainty[sample, cell]
            state[at] = SKY if verdict == UNSUPPORTED and row[cell] >= sky_from[column[cell]] else verdict


class Panorama:
    """`down` rows and `across` columns to a cell, with the first row on the ring. Cells are filled on request."""

    def __init__(self, caster: RayCaster, down: int, across: int) -> None:
        self._caster, self.grid, self.down, self.across = caster, caster.grid, down, across
        height, width = self.grid.shape
        self.shape = height * down, width * across
        self.nearness = np.zeros(self.shape, np.float32)
        """Inverse range, in which a plane is nearly linear; 0 until it is filled."""
        self.uncertainty = np.zeros(self.shape, np.float32)
        self.state = np.zeros(self.shape, np.int8)
        self._filled = np.zeros(self.grid.shape, bool)
        # In cells, from each cell's centre.
        self._x, self._y = (np.arange(across) - across // 2) / across, np.arange(down) / down
        self.azimuths = self.grid.azimuth_at((np.arange(width)[:, None] + self._x).ravel()).astype(np.float32)
        self.elevations = self.grid.elevation_at(np.arange(self.shape[0]) / down).astype(np.float32)

    def fill(self, cells: Array) -> None:
        """Those of this bool mask of the grid."""
        missing = cells & ~self._filled
        if not missing.any():
            return
        x, y = (offsets.astype(np.float32).reshape(-1, 1) for offsets in np.meshgrid(self._x, self._y))
        if self.across == 1:  # spares the network all that depends on x alone
            x = x[:1]
        requests = []
        for sector in self._caster.sectors(np.flatnonzero(missing.any(0))):
            index = np.flatnonzero(missing[:, sector.start : sector.stop])
            row = index // len(sector)
            requests.append(Request(sector, row, index - row * len(sector) + sector.start, x, y))
        images = self.nearness, self.uncertainty, self.state
        for request, rays in zip(requests, self._caster.cast(requests), strict=True):
            store(rays, request.row, request.column, self.across, self._caster.layout.sky_from, images)
        self._filled |= missing
