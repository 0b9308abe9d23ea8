"""A completed scan, sampled evenly within each cell of its grid."""

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.scans.rays import BLOCK_COLUMNS, RayCaster, Rays

# What is known of a sample. The sky is where no ring returns, from there up to the highest.
UNSUPPORTED, SKY, UNCERTAIN, PUBLISHED = range(4)


class Panorama:
    """`down` rows and `across` columns to a cell, with the first row on the ring. Sectors are filled on request."""

    def __init__(self, caster: RayCaster, down: int, across: int) -> None:
        self._caster, self.grid, self.down, self.across = caster, caster.grid, down, across
        height, width = self.grid.shape
        self.shape = height * down, width * across
        self.nearness = np.zeros(self.shape, np.float32)
        """Inverse range, in which a plane is nearly linear; 0 until it is filled."""
        self.uncertainty = np.ones(self.shape, np.float32)
        self.state = np.zeros(self.shape, np.uint8)
        self._filled = np.zeros(-(-width // BLOCK_COLUMNS), bool)
        # In cells, from each cell's centre.
        self._x, self._y = (np.arange(across) - across // 2) / across, np.arange(down) / down
        self.azimuths = self.grid.azimuth_at((np.arange(width)[:, None] + self._x).ravel()).astype(np.float32)
        self.elevations = self.grid.elevation_at(np.arange(self.shape[0]) / down).astype(np.float32)

    def place(self, azimuth: Array, elevation: Array) -> tuple[Array, Array]:
        """Column and row among the samples."""
        x, y = self.grid.place(azimuth, elevation)
        return x * np.float32(self.across) + np.float32(self.across // 2), y * np.float32(self.down)

    def fill(self, columns: Array | None = None) -> None:
        """The sectors that hold these columns of the grid, or all."""
        wanted = np.ones_like(self._filled)
        if columns is not None:
            wanted = np.bincount(columns // BLOCK_COLUMNS, minlength=len(wanted)) > 0
        x, y = (offsets.astype(np.float32).reshape(-1, 1) for offsets in np.meshgrid(self._x, self._y))
        if self.across == 1:  # spares the network all that depends on x alone
            x = x[:1]
        for sector in self._caster.sectors(np.flatnonzero(wanted & ~self._filled)):
            row, column = np.indices((self.grid.shape[0], len(sector))).reshape(2, -1)
            self._store(sector, self._caster.in_cells(sector, row, column + sector.start, x, y))
        self._filled |= wanted

    def _store(self, sector: range, rays: Rays) -> None:
        open_above = self._caster.layout.is_sky[:, sector.start : sector.stop].ravel()
        state = rays.supported.view(np.uint8) * np.uint8(UNCERTAIN) + rays.published + (open_above & ~rays.supported)
        for image, values in (
            (self.nearness, 1 / rays.surface_m),
            (self.uncertainty, rays.uncertainty),
            (self.state, state),
        ):
            window = image[:, sector.start * self.across : sector.stop * self.across]
            for index, samples in enumerate(values):
                down, across = divmod(index, self.across)
                window[down :: self.down, across :: self.across] = samples.reshape(-1, len(sector))
