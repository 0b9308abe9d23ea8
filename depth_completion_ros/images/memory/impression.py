"""What a completed frame leaves for the next ones, beside its measurements: its picture, and its holes' verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.history import Earlier
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.cells import Cells, square
from depth_completion_ros.images.memory.sightings import evenly, places_in
from depth_completion_ros.images.rules.support import cells_as_pixels

# The verdicts on a cell. Where there is no hole, nothing is said.
UNJUDGED, WITHHELD, EXPLAINED, CONFIRMED = np.arange(4, dtype=np.uint8)
# In cells. A hole's rim jitters, so its verdict reaches this far beyond it.
RIM_JITTER = 2
# The picture is kept in tiles of so many cells, and is compared with so many earlier ones.
TILE, COMPARED_PICTURES = 4, 5
# A tile has changed when it differs from all that lay round it by this share, and by so many 255ths.
CHANGE, CHANGE_LEVELS = 0.2, 8
# In tiles. So few that change are a glint, and parallax puts a near thing's colour so far beside its hole.
GLINT, PARALLAX = 2, 4


class Impression(NamedTuple):
    """`colour_range` is [tiles down, across, 2, 3]: the least and the greatest colour that would be no change."""

    size_px: int
    verdicts: Array
    colour_range: Array | None

    def fits(self, cells: Cells) -> bool:
        """The cells follow the measurements' spacing, which may change from frame to frame."""
        return self.size_px == cells.size_px and self.verdicts.shape == cells.empty.shape


def impression_of(rgb: Array | None, cells: Cells, verdicts: Array) -> Impression:
    widened = np.where(cells.empty, verdicts, cv2.dilate(verdicts, square(2 * RIM_JITTER + 1)))
    if rgb is None:
        return Impression(cells.size_px, widened, None)
    # Round each tile, because poses and calibrations are off by some pixels.
    tiles = in_tiles(rgb, cells)
    least, greatest = (extreme(tiles, square(3)).astype(np.float32) for extreme in (cv2.erode, cv2.dilate))
    bounds = np.stack([least * (1 - CHANGE) - CHANGE_LEVELS, greatest * (1 + CHANGE) + CHANGE_LEVELS], 2)
    return Impression(cells.size_px, widened, bounds.clip(0, 255).astype(np.uint8))


def in_tiles(rgb: Array, cells: Cells) -> Array:
    height, width = (-(-side // TILE) for side in cells.empty.shape)
    return cv2.resize(cv2.resize(rgb, (2 * width, 2 * height)), (width, height), interpolation=cv2.INTER_AREA)


def unchanged_cells(rgb: Array, frames: Sequence[Earlier], camera: Camera | None, fill_m: Array, cells: Cells) -> Array:
    """Where the picture shows what the earlier ones showed. Without earlier pictures, that is nowhere."""
    frames = evenly([frame for frame in frames if frame.impression.colour_range is not None], COMPARED_PICTURES)
    if not frames:
        return np.zeros_like(cells.empty)
    tiles, tile_px = in_tiles(rgb, cells), TILE * cells.size_px
    middles = np.indices(tiles.shape[:2]).reshape(2, -1) * tile_px + tile_px // 2
    rows, columns = (np.minimum(middle, side - 1) for middle, side in zip(middles, cells.shape, strict=True))
    places = places_in(frames, camera, rows, columns, fill_m[rows, columns])
    bounds, now = places.look_up([frame.impression.colour_range for frame in frames], tile_px), tiles.reshape(-1, 3)
    differs = ((now < bounds[:, :, 0]) | (now > bounds[:, :, 1])) & np.isfinite(places.depth_m)[..., None]
    changed = np.asarray(differs.any(0)).any(1).reshape(tiles.shape[:2]).view(np.uint8)
    near_a_change = cv2.dilate(cv2.filterSpeckles(changed, 0, GLINT, 0)[0], square(2 * PARALLAX + 1))
    return ~cells_as_pixels(near_a_change, TILE, cells.empty.shape)
