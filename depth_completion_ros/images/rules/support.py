"""Which pixels have measurements round them."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.spacing import occupied_cells


def cells_as_pixels(cells: Array, cell_px: int, shape: tuple[int, ...]) -> Array:
    """An image of cells as one of this shape. One of bytes is a mask, and becomes bool."""
    is_mask = cells.itemsize == 1
    image = cv2.resize(
        cells.view(np.uint8) if is_mask else cells, None, fx=cell_px, fy=cell_px, interpolation=cv2.INTER_NEAREST
    )
    return (image.view(bool) if is_mask else image)[: shape[0], : shape[1]]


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
