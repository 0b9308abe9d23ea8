"""A depth camera's image, from its measurements to its three layers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.masks import grown, share_around, square
from depth_completion_ros.base.threads import in_parallel, side_by_side, thread_count
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.cells import Cells, cells_of
from depth_completion_ros.images.estimate import Estimate, estimate_of
from depth_completion_ros.images.lattice import find_lattice
from depth_completion_ros.images.layers import Findings, layers_of, nothing_measured
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.memory import Recollection, Vetoes, recall, vetoes_of
from depth_completion_ros.images.predictors import HolePrediction, HolePredictor, ImagePredictor
from depth_completion_ros.images.rules.boundaries import joined, least_depth_m, pulled_to_the_boundary
from depth_completion_ros.images.rules.flying import flying_pixels, without_blended_boundaries
from depth_completion_ros.images.rules.likely import probable_fills, range_limit_m
from depth_completion_ros.images.rules.outliers import false_measurements, island_pixels
from depth_completion_ros.images.rules.support import supported
from depth_completion_ros.images.upsampling import upsampled
from depth_completion_ros.images.working_view import WorkingView, choose_view
from depth_completion_ros.settings import CompletionSettings

# A hole stays NaN in `depth` from this chance of an object in it.
SUSPECT = 0.2
# `likely` takes fills with this many times the expected error of `depth`'s, in holes this many times as wide.
LIKELY_ERROR, LIKELY_WIDTH = 1.5, 4
# In cells. A wider empty margin is outside the sensor's view. `likely` takes one that is twice as wide.
MARGIN = 6
# In clutter, this share of the cells in a window lie at a jump of this share of the depth.
CLUTTER_SHARE, CLUTTER_WINDOW, CLUTTER_JUMP = 0.12, 41, 0.1
# Each earlier image of dots has to be gathered anew.
REMEMBERED_LATTICES = 2


class CameraNetworks(NamedTuple):
    depth: ImagePredictor
    holes: HolePredictor


def complete_image(
    given: Measurements, networks: CameraNetworks, settings: CompletionSettings, past: Past, camera: Camera | None
) -> Completion:
    """At any size: as it is, coarser than its colour, or as a lattice of dots."""
    threads = thread_count(settings.threads)
    if given.larger_rgb is not None:
        coarse = complete_depth(given, networks, settings, past, camera)
        return upsampled(coarse, given.rgb, given.larger_rgb, given.larger_rgb.shape[:2], threads)
    if lattice := find_lattice(given.is_measured):
        frames = past.frames[:REMEMBERED_LATTICES]
        past = replace(past, frames=tuple(one._replace(measured=lattice.depth(one.measured)) for one in frames))
        samples = lattice.measurements(given)
        coarse = complete_depth(samples, networks, settings, past, camera and lattice.camera(camera))
        return lattice.upsampled(coarse, samples, given, threads)
    return complete_depth(given, networks, settings, past, camera)


class Inspection(NamedTuple):
    """What the image shows without a fill. `islands` and `flying` are flat indices."""

    cells: Cells
    holes: HolePrediction
    recollection: Recollection
    islands: Array
    flying: Array
    flying_surface_m: Array


def complete_depth(
    given: Measurements, networks: CameraNetworks, settings: CompletionSettings, past: Past, camera: Camera | None
) -> Completion:
    """The stages, for an image at its own size."""
    if not given.is_measured.any():
        return nothing_measured(given)
    given = without_blended_boundaries(given)
    depth_m, view = given.depth_m, choose_view(given.depth_m, given.mask, networks.depth.architecture)
    cells = cells_of(depth_m, given.is_measured, view.gap_px)
    # The longest first, so that the threads finish together.
    jobs: list[Callable[[], Any]] = [
        partial(fill, given, networks.depth, view, cells),
        partial(networks.holes.classify, cells, given.rgb),
        partial(island_pixels, depth_m),
        partial(recall, past, camera, depth_m, cells),
        partial(flying_pixels, depth_m),
    ]
    estimate, holes, islands, recollection, flying = in_parallel(
        lambda job: job(), jobs, thread_count(settings.threads)
    )
    seen = Inspection(cells, holes, recollection, islands, *flying)
    merged, vetoes = side_by_side(
        lambda: merge(given, estimate, seen, settings.smoothing),
        lambda: vetoes_of(recollection, estimate.depth_m, cells),
        settings.threads,
    )
    (dense_m, inliers, is_cluttered), withheld = merged, may_hide_an_object(seen, vetoes, settings)
    findings = Findings(
        dense_m,
        inliers,
        supported=given.is_measured | cells.as_pixels(~withheld),
        trusted=estimate.within(settings.max_uncertainty) & ~given.is_measured & ~is_cluttered,
        least_error=holes.object_probability * withheld,
        likely=partial(likely_pixels, dense_m, estimate, seen, vetoes, settings),
    )
    return layers_of(given, estimate, findings, settings)


def fill(given: Measurements, predictor: ImagePredictor, view: WorkingView, cells: Cells) -> Estimate:
    """The depth network's, held to the holes' boundaries."""
    prediction = predictor.predict(given, view)
    least_m = view.resample(least_depth_m(cells), cells.size_px, prediction.depth_m.shape)
    mean_m = view.shrink(given.depth_m) / (view.shrink(given.is_measured.astype(np.float32)) + np.float32(1e-9))
    return estimate_of(view, prediction, joined(np.maximum(prediction.depth_m, least_m), mean_m))


def merge(given: Measurements, estimate: Estimate, seen: Inspection, smoothing: float) -> tuple[Array, Array, Array]:
    """The fill with the measurements put back, which of those are inliers, and where it is cluttered."""
    inliers, inliers_m = given.is_measured.copy(), given.depth_m.copy()
    false = false_measurements(given.depth_m, seen.islands, estimate, seen.cells, seen.holes)
    inliers.ravel()[false] = inliers_m.ravel()[false] = 0
    dense_m = cv2.copyTo(inliers_m, inliers.view(np.uint8), pulled_to_the_boundary(estimate.depth_m, inliers_m))
    dense_m.ravel()[seen.flying], inliers.ravel()[seen.flying] = seen.flying_surface_m, False
    if smoothing:  # steps of several times the noise stay as they are
        dense_m = np.exp(cv2.bilateralFilter(np.log(dense_m), 7, smoothing, 3))
    return dense_m, inliers, cluttered(dense_m, seen.cells)


def may_hide_an_object(seen: Inspection, vetoes: Vetoes, settings: CompletionSettings) -> Array:
    """A mask of cells."""
    empty, widest = seen.cells.empty, settings.max_hole_fraction * max(seen.cells.empty.shape)
    if not widest:
        return np.ones_like(empty)
    too_wide = ~supported((~empty).view(np.uint8), widest, MARGIN, 1)
    # A cell on a hole's boundary is only partly measured, so the hole goes on in it.
    return grown((empty & (seen.holes.object_probability > SUSPECT)) | too_wide | vetoes.obstacle | vetoes.opening, 1)


def cluttered(depth_m: Array, cells: Cells) -> Array:
    """The pixels among crowded edges, as in foliage, where even a tiny hole may hide another surface."""
    each = np.s_[:: cells.size_px, :: cells.size_px]
    jumps = cv2.dilate(depth_m, square(3))[each] > cv2.erode(depth_m, square(3))[each] * np.float32(1 + CLUTTER_JUMP)
    return cells.as_pixels(share_around(jumps, CLUTTER_WINDOW) > CLUTTER_SHARE)


def likely_pixels(
    dense_m: Array, estimate: Estimate, seen: Inspection, vetoes: Vetoes, settings: CompletionSettings
) -> Array:
    cells = seen.cells
    widest = LIKELY_WIDTH * settings.max_hole_fraction * max(cells.empty.shape)
    in_view = supported((~cells.empty).view(np.uint8), widest, 2 * MARGIN, 2) & ~vetoes.obstacle & bool(widest)
    objects = cells.empty & (seen.holes.object_probability > 0.5)
    likely = probable_fills(estimate, objects, cells.size_px, LIKELY_ERROR * settings.max_uncertainty)
    likely &= cells.as_pixels(in_view) & (dense_m < range_limit_m(cells))
    likely.ravel()[seen.flying] = False
    return np.asarray(likely)
