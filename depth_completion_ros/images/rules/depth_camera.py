"""The rules for a depth camera's image."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.threads import thread_count
from depth_completion_ros.images.cells import Cells, cells_of, grown, opened, share_around, square
from depth_completion_ros.images.estimate import Estimate, Findings
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.memory.impression import CONFIRMED, EXPLAINED, WITHHELD
from depth_completion_ros.images.memory.recall import Recalled
from depth_completion_ros.images.predictors.holes import HolePredictor
from depth_completion_ros.images.rules.fills import corrected_fill, smoothed
from depth_completion_ros.images.rules.flying import flying_pixels
from depth_completion_ros.images.rules.ghosts import Islands, false_islands, find_islands, ghosts
from depth_completion_ros.images.rules.holes import unexplained_by_shape
from depth_completion_ros.images.rules.support import supported
from depth_completion_ros.images.working_view import WorkingView
from depth_completion_ros.settings import CompletionSettings

# A hole stays NaN from this chance of a thing in it: if its shape explains it, and if only the picture can.
SUSPECT, SUSPECT_IF_UNEXPLAINED = 0.2, 0.1
# Times this, if it was withheld in the last frame, so that a borderline fill does not blink.
ONCE_WITHHELD = 0.3
# In cells. A narrower hole has too little of the picture in it to be explained by that.
SHOWN_IN_PICTURE = 13
# In cells: an island of measurements this near to a suspect hole may be a false match.
ISLAND_REACH = 3
# In clutter, this share of the cells in a window lie at a jump of this share of the depth.
CLUTTER_SHARE, CLUTTER_WINDOW, CLUTTER_JUMP = 0.12, 41, 0.1


class Inspection(NamedTuple):
    """What the image shows without a fill. The last three are images of cells."""

    islands: Islands
    flying: Array
    flying_surface_m: Array
    cells: Cells
    obstacle_probability: Array
    unexplained: Array
    too_wide: Array


def inspect(holes: HolePredictor, given: Measurements, view: WorkingView, settings: CompletionSettings) -> Inspection:
    islands = find_islands(given.depth_m)
    # Islands may be false, so they never make a wide hole count as narrow.
    on_surfaces = given.is_measured.copy()
    on_surfaces.ravel()[islands.pixels] = False
    cells = cells_of(given.depth_m, on_surfaces, view.gap_px)
    widest = settings.max_hole_fraction * max(cells.empty.shape)
    too_wide = ~supported((~cells.empty).view(np.uint8), widest, widest, 1)
    probability = holes.obstacle_probability(cells, given.rgb)
    return Inspection(islands, *flying_pixels(given.depth_m), cells, probability, unexplained_by_shape(cells), too_wide)


def judge_holes(inspection: Inspection, recalled: Recalled) -> Array:
    """A verdict for each cell."""
    empty, unexplained = inspection.cells.empty, inspection.unexplained
    limit = np.where(unexplained, np.float32(SUSPECT_IF_UNEXPLAINED), np.float32(SUSPECT))
    limit[recalled.last_verdicts == WITHHELD] *= ONCE_WITHHELD
    suspect = empty & (inspection.obstacle_probability > limit)
    doubtful = suspect | (unexplained & ~grown(opened(empty, SHOWN_IN_PICTURE), 1)) | inspection.too_wide
    verdicts = empty * EXPLAINED
    # A cell on a hole's rim is only partly measured, so the hole goes on in it.
    verdicts[grown(doubtful & ~recalled.confirmed, 1) | recalled.vetoed] = WITHHELD
    verdicts[recalled.confirmed] = CONFIRMED
    return np.asarray(verdicts)


def judge(
    given: Measurements, estimate: Estimate, inspection: Inspection, verdicts: Array, settings: CompletionSettings
) -> Findings:
    cells, islands, probability = inspection.cells, inspection.islands, inspection.obstacle_probability
    is_withheld, is_suspect = verdicts == WITHHELD, probability > SUSPECT
    may_hide = cells.as_pixels(grown(is_suspect, ISLAND_REACH))
    false = np.concatenate([false_islands(given.depth_m, islands, estimate, may_hide), ghosts(given.depth_m, estimate)])
    sound = given.is_measured.copy()
    sound.ravel()[false] = False
    believed = estimate.confident | cells.as_pixels(verdicts == CONFIRMED)
    doubted = ~believed & ~given.is_measured
    fill_m, overruled = corrected_fill(estimate, given.depth_m, sound, doubted, cells, thread_count(settings.threads))
    dense_m = cv2.copyTo(given.depth_m, sound.view(np.uint8), fill_m)
    dense_m.ravel()[inspection.flying] = inspection.flying_surface_m
    sound.ravel()[inspection.flying] = False

    trusted = believed & cells.as_pixels(~cluttered(dense_m, cells) & ~overruled) & ~given.is_measured
    in_view = given.is_measured | cells.as_pixels(~is_withheld)
    dense_m = smoothed(dense_m, settings.smoothing) if settings.smoothing else dense_m
    return Findings(dense_m, sound, in_view, trusted, probability * is_withheld)


def cluttered(depth_m: Array, cells: Cells) -> Array:
    """The cells among crowded edges, as in foliage, where even a tiny hole may be another surface than its rim."""
    each = np.s_[:: cells.size_px, :: cells.size_px]
    jumps = cv2.dilate(depth_m, square(3))[each] > cv2.erode(depth_m, square(3))[each] * np.float32(1 + CLUTTER_JUMP)
    return share_around(jumps, CLUTTER_WINDOW) > CLUTTER_SHARE
