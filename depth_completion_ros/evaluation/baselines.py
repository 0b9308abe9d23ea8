"""The classical fills that a model must beat. Each takes metres with 0 in holes."""

import time

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import Delaunay, QhullError

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square
from depth_completion_ros.evaluation.triangles import rasterised

# A triangle whose corners' depths differ by this ratio spans a jump.
JUMP_RATIO = 1.5
DIAMOND = (np.abs(np.mgrid[-2:3, -2:3]).sum(0) <= 2).astype(np.uint8)


def nearest_fill(measured_m: Array) -> Array:
    return np.asarray(
        measured_m[tuple(distance_transform_edt(measured_m == 0, return_distances=False, return_indices=True))]
    )


def linear_fills(measured_m: Array, nearest_m: Array, wanted: Array | None = None) -> Array:
    """[3, H, W]: linear in depth; in inverse depth, which is exact on planes; and the latter except across jumps.

    They share one Delaunay triangulation. Outside it and the mask `wanted`, they keep the nearest fill.
    """
    hole, dense = measured_m == 0, np.stack([nearest_m] * 3)
    # Measurements inside a solid patch are no corner of any triangle that spans a hole.
    boundary = ~hole & cv2.dilate(hole.view(np.uint8), square(3)).view(bool)
    try:
        corners = np.argwhere(boundary)[Delaunay(np.argwhere(boundary)).simplices]
    except (QhullError, ValueError):  # fewer than three points, or all on one line
        return dense
    pixels, triangle, weights = rasterised(corners, hole if wanted is None else hole & wanted)
    values = measured_m[corners[..., 0], corners[..., 1]].T.take(triangle, axis=1)
    dense[0].flat[pixels], dense[1].flat[pixels] = (weights * values).sum(0), 1 / (weights / values).sum(0)
    smooth = pixels[values.max(0) < JUMP_RATIO * values.min(0)]
    dense[2].flat[smooth] = dense[1].flat[smooth]
    return dense


def morphological_fill(measured_m: Array) -> Array:
    """In the manner of IP-Basic (Ku et al. 2018): grow near surfaces over far ones, close, and smooth.

    It works on inverse depth, so that it needs no maximum range and planes stay planes.
    """
    measured = measured_m > 0
    inverse = np.divide(1, measured_m, out=np.zeros_like(measured_m), where=measured)
    grown = cv2.morphologyEx(cv2.dilate(inverse, DIAMOND), cv2.MORPH_CLOSE, square(3))
    log_inverse = cv2.bilateralFilter(np.log(cv2.medianBlur(nearest_fill(grown), 5)), 7, 0.05, 2)
    smooth = 1 / cv2.GaussianBlur(np.exp(log_inverse), (0, 0), 1)
    return np.where(measured & (smooth > 0.9 * measured_m), measured_m, smooth)


def nearest_from_around(measured_m: Array) -> Array:
    """As librealsense's hole filling filter in that mode. It leaves 0 in the holes that are open to the top.

    In reading order, a hole's pixel takes the least depth of those above it, below it and on its left.
    """
    image = np.where(measured_m > 0, measured_m, np.inf).astype(np.float64)
    lift = measured_m.max() + 1.0
    for above, row, below in zip(image, image[1:], image[2:], strict=False):
        fills = np.isinf(row) & np.isfinite(above)
        fills[0] = False
        around = np.minimum(above, below)
        around[1:] = np.minimum(around[1:], around[:-1])
        # Each run of fills is lowered below all before it, so that a running minimum starts anew there.
        lowered = np.cumsum(~fills) * lift
        running = np.minimum.accumulate(np.where(fills, around, row) - lowered) + lowered
        row[fills] = running[fills]
    return np.nan_to_num(image, posinf=0).astype(np.float32)


INVERSE_LINEAR, STOPS_AT_JUMPS = "inverse linear", "stops at jumps"
BASELINES = ("nearest fill", "linear", INVERSE_LINEAR, STOPS_AT_JUMPS, "morphological")


def classical_fills(measured_m: Array, wanted: Array | None = None) -> dict[str, tuple[Array, float]]:
    """Each of `BASELINES`, with the seconds that it would take alone. `wanted` is as in `linear_fills`."""
    began, nearest = time.perf_counter(), nearest_fill(measured_m)
    after_nearest, linear = time.perf_counter(), linear_fills(measured_m, nearest, wanted)
    after_linear, morphological = time.perf_counter(), morphological_fill(measured_m)
    seconds = after_nearest - began, *[after_linear - began] * 3, time.perf_counter() - after_linear
    return dict(zip(BASELINES, zip((nearest, *linear, morphological), seconds, strict=True), strict=True))
