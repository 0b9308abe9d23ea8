"""The rules for a depth camera's image."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.threads import side_by_side, thread_count
from depth_completion_ros.images.cells import Cells, cells_of, grown, share_around, spread, square
from depth_completion_ros.images.estimate import Estimate, Findings
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.memory import Recalled
from depth_completion_ros.images.rules.flying import flying_pixels
from depth_completion_ros.images.rules.ghosts import SUSPECT, Islands, false_islands, find_islands, ghosts
from depth_completion_ros.images.rules.holes import unexplained_holes
from depth_completion_ros.images.rules.support import supported
from depth_completion_ros.images.working_view import WorkingView
from depth_completion_ros.settings import CompletionSettings

# In cells: a thing that the network suspects may go on this far, where it no longer sees it.
SUSPECT_REACH = 8
# In clutter, this share of the cells in a window lie at a jump of this share of the depth.
CLUTTER_SHARE, CLUTTER_WINDOW, CLUTTER_JUMP = 0.12, 41, 0.1
# A fill takes on the misfit of measurements within this share of it, and within so many pixels, most of the nearest.
SAME_SURFACE, SEAM_PX, SEAM_FALL_PX = 0.025, 15, 0.9
# So many times farther than the fill, in a window of cells. A smaller share of that window says nothing.
OVERRULED, OVERRULED_WINDOW, FEW_BEHIND = 1.08, 11, 0.02


class Inspection(NamedTuple):
    """What the image shows without a prediction. The two masks are of cells."""

    islands: Islands
    flying: Array
    flying_surface_m: Array
    cells: Cells
    unexplained: Array
    too_wide: Array


def inspect(given: Measurements, view: WorkingView, settings: CompletionSettings) -> Inspection:
    islands = find_islands(given.depth_m)
    # Islands may be false, so they never make a wide hole count as narrow.
    on_surfaces = given.is_measured.copy()
    on_surfaces.ravel()[islands.pixels] = False
    cells = cells_of(given.depth_m, on_surfaces, view.gap_px)
    widest = settings.max_hole_fraction * max(cells.empty.shape)
    too_wide = ~supported((~cells.empty).view(np.uint8), widest, widest, 1)
    return Inspection(islands, *flying_pixels(given.depth_m), cells, unexplained_holes(cells, given.rgb), too_wide)


def judge(
    given: Measurements, estimate: Estimate, inspection: Inspection, recalled: Recalled, settings: CompletionSettings
) -> Findings:
    cells = inspection.cells
    false = np.concatenate(
        [false_islands(given.depth_m, inspection.islands, estimate), ghosts(given.depth_m, estimate)]
    )
    sound = given.is_measured.copy()
    sound.ravel()[false] = False
    if estimate.view.factor > 1:
        fill_m = joined(estimate.depth_m, given.depth_m, thread_count(settings.threads))
    else:
        fill_m = estimate.depth_m.copy()
    overruled, kept_m = overrule(estimate.depth_m, given.depth_m, sound, cells)
    if overruled.any():
        rows, columns = np.divmod(np.flatnonzero(cells.as_pixels(overruled)), fill_m.shape[1])
        fill_m[rows, columns] = kept_m[rows // cells.size_px, columns // cells.size_px]
    dense_m = cv2.copyTo(given.depth_m, sound.view(np.uint8), fill_m)
    dense_m.ravel()[inspection.flying] = inspection.flying_surface_m
    sound.ravel()[inspection.flying] = False

    # Something may have come before a surface that blinks, so memory does not overrule the network's suspicion.
    suspect = suspected(estimate, cells)
    confirmed = recalled.confirmed & ~suspect
    doubtful = (inspection.unexplained | inspection.too_wide | suspect) & ~confirmed
    # A cell on a hole's rim is only partly measured, so the hole goes on in it.
    withheld = grown(doubtful, 1) & ~confirmed | recalled.vetoed
    believed = estimate.confident | cells.as_pixels(confirmed)
    trusted = believed & cells.as_pixels(~cluttered(dense_m, cells) & ~overruled) & ~given.is_measured
    in_view = given.is_measured | cells.as_pixels(~withheld)
    return Findings(smoothed(dense_m, settings.smoothing) if settings.smoothing else dense_m, sound, in_view, trusted)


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


def suspected(estimate: Estimate, cells: Cells) -> Array:
    """The empty cells at and near which the network expects something far nearer."""
    pixels = estimate.view.enlarge_mask(estimate.prediction.relative_error > SUSPECT)
    return spread(pixels[:: cells.size_px, :: cells.size_px] & cells.empty, cells.empty, SUSPECT_REACH)


def cluttered(depth_m: Array, cells: Cells) -> Array:
    """The cells among crowded edges, as in foliage, where even a tiny hole may be another surface than its rim."""
    each = np.s_[:: cells.size_px, :: cells.size_px]
    jumps = cv2.dilate(depth_m, square(3))[each] > cv2.erode(depth_m, square(3))[each] * np.float32(1 + CLUTTER_JUMP)
    return share_around(jumps, CLUTTER_WINDOW) > CLUTTER_SHARE


def smoothed(depth_m: Array, noise: float) -> Array:
    """Steps of several times the relative `noise` stay as they are."""
    return np.asarray(np.exp(cv2.bilateralFilter(np.log(depth_m), 7, noise, 3)))
