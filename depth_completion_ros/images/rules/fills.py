"""Corrections to the network's fill of a depth camera's holes."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.threads import side_by_side
from depth_completion_ros.images.cells import Cells, cells_of, share_around
from depth_completion_ros.images.estimate import Estimate

# The nearest measurement takes the place of the fill between these expected errors, if it is as far as this.
# A near one does not, because it is often the rim of a thing before a background that is out of range.
GUESSING, FAR_M = (0.1, 0.2), (3.0, 5.0)
# A fill takes on the misfit of measurements within this share of it, and within so many pixels, most of the nearest.
SAME_SURFACE, SEAM_PX, SEAM_FALL_PX = 0.025, 15, 0.9
# So many times farther than the fill, in a window of cells. A smaller share of that window says nothing.
OVERRULED, OVERRULED_WINDOW, FEW_BEHIND = 1.08, 11, 0.02


def corrected_fill(
    estimate: Estimate, measured_m: Array, sound: Array, doubted: Array, cells: Cells, threads: int
) -> tuple[Array, Array]:
    """A new image, and the cells in which the measurements overrule the network."""
    fill_m = joined(estimate.depth_m, measured_m, threads) if estimate.view.factor > 1 else estimate.depth_m.copy()
    if doubted.any():
        hedge(fill_m, estimate, doubted, measured_m * sound, cells)
    overruled, kept_m = overrule(estimate.depth_m, measured_m, sound, cells)
    if overruled.any():
        rows, columns = np.divmod(np.flatnonzero(cells.as_pixels(overruled)), fill_m.shape[1])
        fill_m[rows, columns] = kept_m[rows // cells.size_px, columns // cells.size_px]
    return fill_m, overruled


def joined(fill_m: Array, measured_m: Array, threads: int) -> Array:
    """A fill that was made on fewer pixels is bent to meet the measurements of the same surface."""
    misfit = measured_m / fill_m - 1
    same = (np.abs(misfit) < SAME_SURFACE).astype(np.float32)
    taps = np.exp(-np.abs(np.arange(-SEAM_PX, SEAM_PX + 1, dtype=np.float32)) / SEAM_FALL_PX)
    total, weight = side_by_side(
        lambda: cv2.sepFilter2D(misfit * same, -1, taps, taps) * fill_m,
        # The added weight lets the bend fade out.
        lambda: cv2.sepFilter2D(same, -1, taps, taps, delta=float(taps[0] / 10)),
        threads,
    )
    return np.asarray(fill_m + total / weight)


def overrule(fill_m: Array, measured_m: Array, sound: Array, cells: Cells) -> tuple[Array, Array]:
    """The network paints over what it takes for a ghost. Where that is kept, the holes in it must not show the paint.

    Gives the cells round which most sound measurements lie behind the fill, and the mean of those measurements.
    """
    each = np.s_[:: cells.size_px, :: cells.size_px]
    kept = sound[each] & ~cells.empty
    behind = kept & (measured_m[each] > OVERRULED * fill_m[each])
    share = share_around(behind, OVERRULED_WINDOW)
    overruled = share > share_around(kept, OVERRULED_WINDOW) / 2 + FEW_BEHIND
    return overruled, cv2.blur(measured_m[each] * behind, (OVERRULED_WINDOW,) * 2) / np.maximum(share, FEW_BEHIND)


def hedge(fill_m: Array, estimate: Estimate, doubted: Array, sound_m: Array, cells: Cells) -> None:
    """Where the network only guesses, it may carry a plane too far or invent a thing. Changes `fill_m` in `doubted`."""
    sound, pixels = cells_of(sound_m, sound_m > 0, cells.size_px), np.flatnonzero(doubted)
    if sound.empty.all():
        return
    empty, (rows, columns) = sound.empty.view(np.uint8), np.divmod(pixels, fill_m.shape[1])
    labels = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    nearest_m = sound.nearest_m[~sound.empty][labels[rows // cells.size_px, columns // cells.size_px] - 1]
    guess_m = fill_m.take(pixels)
    weight = np.interp(estimate.error_at(pixels), GUESSING, (0, 1)) * np.interp(nearest_m, FAR_M, (0, 1))
    fill_m.ravel()[pixels] = guess_m * (nearest_m / guess_m) ** weight


def smoothed(depth_m: Array, noise: float) -> Array:
    """Steps of several times the relative `noise` stay as they are."""
    return np.asarray(np.exp(cv2.bilateralFilter(np.log(depth_m), 7, noise, 3)))
