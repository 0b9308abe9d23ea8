"""Which pixels have measurements round them."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.spacing import occupied_cells


def cells_as_pixels(mask: Array, cell_px: int, shape: tuple[int, ...]) -> Array:
    """A mask of cells as a bool image of this shape."""
    wide = cv2.resize(mask.view(np.uint8), None, fx=cell_px, fy=1, interpolation=cv2.INTER_NEAREST)
    return wide.view(bool)[:, : shape[1]].repeat(cell_px, 0)[: shape[0]]


def supported(mask: Array, widest_hole_px: float, widest_margin_px: float, cell_px: int) -> Array:
    """The measurements, and the holes between them and margins beside them up to these widths, as bool.

    A closing leaves a larger hole empty right up to its rim, and adds nothing beyond the outermost data.
    """
    reach = math.ceil(widest_hole_px / cell_px / 2)
    margin = min(math.ceil(widest_margin_px / cell_px), reach)
    # Data near the image's border is mirrored in it, which makes its margin a hole.
    cells = cv2.copyMakeBorder(occupied_cells(mask, cell_px, cell_px), *[margin] * 4, cv2.BORDER_REFLECT)
    cells = cv2.copyMakeBorder(cells, *[reach + 1] * 4, cv2.BORDER_CONSTANT)
    inside = slice(margin + reach + 1, -(margin + reach + 1))
    closed = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8))[inside, inside]
    return cells_as_pixels(closed, cell_px, mask.shape)
