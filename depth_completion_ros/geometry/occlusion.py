"""Returns that the LiDAR sees but the camera cannot, because the two are mounted apart.

The network learns to spot these between dense scan lines. Between sparse ones, only the known
offset tells a wall behind a box from a gap in a fence.
"""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square
from depth_completion_ros.geometry.camera import Camera

# A cell is wider than the step between returns of a ring, and the reach is more than that between rings.
CELL_DEG, REACH_CELLS = 0.45, 6
# Less parallax than this many cells is left to the network.
LEAST_PARALLAX_CELLS = 2


def without_see_through(sparse_m: Array, camera: Camera, lidar_origin: Array) -> Array:
    """Each return that parallax has moved behind a nearer surface takes that surface's depth."""
    if np.abs(lidar_origin).max() < 0.02:
        return sparse_m
    cell = max(2, round(camera.fx * math.radians(CELL_DEG)))
    pixels = np.flatnonzero(sparse_m > 0)
    rows, columns = np.divmod(pixels, camera.width)
    inverse, border = 1 / sparse_m.ravel()[pixels], REACH_CELLS + 2
    grid = np.zeros([side // cell + 1 + 2 * border for side in camera.shape], np.float32)
    place = np.stack([rows // cell + border, columns // cell + border])
    flat_place = place[0] * grid.shape[1] + place[1]
    np.maximum.at(grid.ravel(), flat_place, inverse)

    # How far, in cells, a surface shifts between the two viewpoints for each unit of inverse depth.
    x, y, z = lidar_origin / cell
    shift = np.stack([camera.fy * y - (rows - camera.cy) * z, camera.fx * x - (columns - camera.cx) * z])
    parallax = np.sqrt(shift[0] ** 2 + shift[1] ** 2)
    nearest_around = cv2.dilate(grid, square(2 * REACH_CELLS + 1)).ravel()[flat_place]
    suspects = np.flatnonzero((nearest_around - inverse) * parallax > LEAST_PARALLAX_CELLS)
    if not len(suspects):
        return sparse_m
    heading, inverse, parallax = shift[:, suspects] / parallax[suspects], inverse[suspects], parallax[suspects]
    steps = np.arange(-REACH_CELLS, REACH_CELLS + 1)[:, None]

    def covering(lane: int) -> Array:
        """The inverse depth of a surface that lies on both sides of the return and has slid over it."""
        start = place[:, suspects] + lane * np.stack([heading[1], -heading[0]])
        row, column = (np.rint(start[axis] + steps * heading[axis]).astype(np.intp) for axis in (0, 1))
        met = grid[row, column]
        slid_over = (met - inverse) * parallax > np.maximum(steps + 1, LEAST_PARALLAX_CELLS)
        met = met * (slid_over & (met > 1.25 * inverse))
        return np.asarray(np.minimum(met[REACH_CELLS:].max(0), met[:REACH_CELLS].max(0)))

    # Also in the lanes to its left and right, so that the wall beside an edge or a pole is left alone.
    cover = np.minimum.reduce([covering(lane) for lane in (-1, 0, 1)])
    corrected = sparse_m.copy()
    corrected.ravel()[pixels[suspects[cover > 0]]] = 1 / cover[cover > 0]
    return corrected
