"""Holes like a depth camera's, for training and for scoring without truth: ragged patches, and whole surfaces."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square

# A surface ends where the colour changes by so many Lab levels from pixel to pixel, or the depth by this share.
COLOUR_EDGE, DEPTH_EDGE = 14.0, 0.04
# As shares of the image: the least and the most that one lost surface covers, and the most that all do.
SMALLEST, LARGEST, ALL_TOGETHER = 0.001, 0.1, 0.15


def smooth_noise(shape: tuple[int, ...], cell_px: float, rng: np.random.Generator) -> Array:
    """Roughly unit noise with blobs of the given size."""
    height, width = shape
    coarse = rng.standard_normal((int(height / cell_px) + 2, int(width / cell_px) + 2), dtype=np.float32)
    return cv2.resize(coarse * 1.5, (width, height), interpolation=cv2.INTER_LINEAR)


def ragged_patches(shape: tuple[int, ...], share: float, size_px: float, rng: np.random.Generator) -> Array:
    """A mask over `share` of the image: blobs about `size_px` across, with frayed boundaries and specks."""
    field = sum(
        smooth_noise(shape, max(size_px * scale, 2), rng) * weight
        for scale, weight in ((1, 1), (0.3, 0.4), (0.08, 0.2))
    )
    return np.asarray(field > np.quantile(np.asarray(field)[::2, ::2], 1 - share))


def odd_px(share: float, shape: tuple[int, ...]) -> int:
    """This share of the image's size, as a kernel's side."""
    return max(round(share * (shape[0] * shape[1]) ** 0.5) | 1, 3)


def surface_labels(depth_m: Array, rgb: Array | None, colour_edge: float = COLOUR_EDGE) -> Array:
    """Numbers the regions between the colour image's edges and the depth's jumps, which are 0. So is a depth of 0."""
    nearest_m = cv2.erode(np.where(depth_m > 0, depth_m, np.float32(1e6)), square(3))
    edge = cv2.dilate(depth_m, square(3)) > nearest_m * (1 + DEPTH_EDGE)
    if rgb is None:  # creases then part the surfaces, and inverse depth is linear on a plane
        inverse, side = cv2.medianBlur(1 / nearest_m, 5), odd_px(0.02, depth_m.shape)
        edge |= np.abs(cv2.blur(inverse, (side, side)) - inverse) > 0.003 * inverse
    else:
        lab = cv2.cvtColor(cv2.medianBlur(rgb, odd_px(0.012, depth_m.shape)), cv2.COLOR_RGB2LAB)
        edge |= cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, square(3)).sum(2) > colour_edge
    inside = cv2.morphologyEx((~edge).view(np.uint8), cv2.MORPH_OPEN, square(odd_px(0.008, depth_m.shape)))
    return np.asarray(cv2.connectedComponents(inside, connectivity=4)[1] * (depth_m > 0))


def some_surfaces(labels: Array, count: int, rng: np.random.Generator) -> Array:
    """A mask of up to `count` of the numbered regions. The larger ones are likelier, or nearly all would be crumbs."""
    shares = np.bincount(labels.ravel()) / labels.size
    fitting = np.flatnonzero((shares[1:] > SMALLEST) & (shares[1:] < LARGEST)) + 1
    drawn = fitting[np.argsort(rng.exponential(size=len(fitting)) / shares[fitting] ** 0.4)][:count]
    is_lost = np.zeros(len(shares), bool)
    is_lost[drawn[np.cumsum(shares[drawn]) < ALL_TOGETHER]] = True
    return is_lost.take(labels)


def with_their_edges(surfaces: Array, reach: float = 0.012) -> Array:
    """A camera also loses a surface's outline and the marks on it. `reach` is a share of the image's size."""
    closed = cv2.morphologyEx(surfaces.view(np.uint8), cv2.MORPH_CLOSE, square(odd_px(0.02, surfaces.shape)))
    return cv2.dilate(closed, square(odd_px(reach, surfaces.shape))).view(bool)
