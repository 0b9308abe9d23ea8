"""Looking up points of the present frame in the earlier ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import NAN, Array, is_measured
from depth_completion_ros.base.history import Earlier
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import NEAREST_Z_M
from depth_completion_ros.images.cells import Cells

# As shares of the depth: the noise, its growth with each metre, and the distance to another surface.
NOISE, NOISE_A_METRE, OTHER_SURFACE = 0.03, 0.004, 0.1


class Places(NamedTuple):
    """Where some points lay in some earlier frames, as [frames, points]. Outside the image, the depth is NaN."""

    rows: Array
    columns: Array
    depth_m: Array

    def look_up(self, images: Sequence[Array], size_px: int = 1) -> Array:
        """In an image for each frame, whose pixels are so large."""
        rows, columns = (self.rows, self.columns) if size_px == 1 else (self.rows // size_px, self.columns // size_px)
        pixels = np.broadcast_to(rows * images[0].shape[1] + columns, (len(images), rows.shape[1]))
        flat = (image.reshape(-1, *image.shape[2:]) for image in images)
        return np.array([image.take(there, 0) for image, there in zip(flat, pixels, strict=True)])


class Sightings(NamedTuple):
    """What some earlier frames measured towards the fills of the empty cells `holes`, as [frames, holes]."""

    frames: list[Earlier]
    holes: Array
    fill_m: Array
    ratios: Array
    agrees: Array
    measured_now: Array
    """A mask of cells. Unlike the others, it has the specks too."""

    def as_image(self, values: Array, cells: Cells) -> Array:
        """A value for each hole, and 0 in the other cells."""
        image = np.zeros(cells.empty.shape, values.dtype)
        image.ravel()[self.holes] = values
        return image

    def came_back(self, seen: Array) -> Array:
        """The frames are newest first, so a miss that follows a sighting came before it in time."""
        seen_since, came_back = np.zeros((2, len(self.holes)), bool)
        for is_seen, is_hole in zip(seen, self.ratios == 0, strict=True):  # NumPy's accumulate is ten times as slow
            came_back |= is_hole & ~is_seen & seen_since
            seen_since |= is_seen
        return np.asarray(came_back)

    def was_steady(self, seen: Array) -> Array:
        return np.asarray(~self.came_back(seen) & (seen.sum(0) >= min(2, len(self.frames))))


def tolerance(depth_m: Array) -> Array:
    return np.minimum(NOISE + NOISE_A_METRE * depth_m, OTHER_SURFACE)


def evenly(frames: Sequence[Earlier], most: int) -> list[Earlier]:
    """The newest and the oldest are among them."""
    return [frames[round(place)] for place in np.linspace(0, len(frames) - 1, min(most, len(frames)))]


def places_in(frames: Sequence[Earlier], camera: Camera | None, rows: Array, columns: Array, depth_m: Array) -> Places:
    """Without poses, one row of places stands for all frames."""
    if not camera or all(frame.now_from_then is None for frame in frames):
        return Places(rows[None], columns[None], depth_m[None])
    poses = [np.eye(4) if frame.now_from_then is None else frame.now_from_then for frame in frames]
    x, y = (np.broadcast_to(ray, camera.shape)[rows, columns] for ray in camera.rays())
    points = np.stack([x * depth_m, y * depth_m, depth_m, np.ones_like(depth_m)])
    then = np.einsum("fij,jn->ifn", np.linalg.inv(poses)[:, :3].astype(np.float32), points)
    np.maximum(then[2], NEAREST_Z_M, out=then[2])
    x, y = (np.rint(place) for place in camera.project(then))
    inside = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
    rows, columns = (np.where(inside, place, 0).astype(np.int32) for place in (y, x))
    return Places(rows, columns, np.where(inside, then[2], NAN))


def depth_ratios(frames: Sequence[Earlier], places: Places) -> Array:
    """What each frame measured towards the points, over their own depth there: 0 in a hole, and NaN outside."""
    measured_m = places.look_up([frame.measured for frame in frames])
    return np.asarray(np.where(is_measured(measured_m), measured_m, np.float32(0)) / places.depth_m)
