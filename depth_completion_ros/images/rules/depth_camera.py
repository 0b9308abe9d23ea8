"""The rules for a depth camera's image."""

from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.images.estimate import Estimate
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.rules.ghosts import ghosts, islands
from depth_completion_ros.images.rules.hole_colour import unmeasured_objects
from depth_completion_ros.images.rules.support import supported
from depth_completion_ros.images.working_view import WorkingView
from depth_completion_ros.settings import CompletionSettings

CONTRADICTION = 0.1
# At this expected error, the network takes it that something far nearer may be there.
SUSPECT = 0.5
# In cells: such a thing may go on this far, where the network no longer sees it.
SUSPECT_REACH = 8
# Up to these shares of the image's median depth, a speck and a larger island are near.
NEAR_SPECK, NEAR_ISLAND = 0.5, 0.97
# Of the widest hole that may be filled, by whether the network judges holes and whether there is colour.
WIDTH_SHARES = {(True, True): 1, (True, False): 1 / 3, (False, True): 2 / 3, (False, False): 1 / 12}


class Survey(NamedTuple):
    """What the measurements show without a prediction: their `islands`, and which of those may be false."""

    pixels: Array
    is_speck: Array
    may_be_false: Array


def survey(given: Measurements, view: WorkingView, settings: CompletionSettings) -> Survey:
    pixels, is_speck = islands(given.depth_m)
    if not 0 < 2 * len(pixels) <= np.count_nonzero(given.is_measured):  # none, or a sensor of dots
        return Survey(pixels[:0], is_speck[:0], is_speck[:0])
    # What is near may be a glimpse of the obstacle itself.
    own_m, typical_m = given.depth_m.ravel()[pixels], quantile(given.depth_m[given.is_measured][::16], 0.5)
    is_far = own_m > np.where(is_speck, NEAR_SPECK, NEAR_ISLAND) * typical_m
    is_behind = own_m * (1 + CONTRADICTION) > farthest_around(given.depth_m, pixels)
    return Survey(pixels, is_speck, is_far & (is_speck | is_behind))


def apply(estimate: Estimate, survey: Survey) -> tuple[Array, Array]:
    """The measurements that are published whatever else is said, and the pixels in which a value may be."""
    return restore(estimate, survey), support(estimate)


def restore(estimate: Estimate, survey: Survey) -> Array:
    """Put the sound measurements back into the estimate, and give their mask."""
    settings, predicted_m, (pixels, is_speck, may_be_false) = estimate.settings, estimate.dense_m, survey
    measured_m, is_measured = estimate.given.depth_m, estimate.given.is_measured
    own_m, guess_m = measured_m.ravel()[pixels], predicted_m.ravel()[pixels]
    replaced = is_speck & (np.abs(guess_m - own_m) > CONTRADICTION * own_m) & estimate.confident.ravel()[pixels]
    false = may_be_false & (estimate.error_at(pixels, reach=3) > SUSPECT)
    false |= is_speck & (own_m > (1 + CONTRADICTION) * guess_m)
    withheld = np.concatenate([pixels[false & ~replaced], ghosts(estimate)])

    kept = is_measured.copy()
    kept.ravel()[withheld] = kept.ravel()[pixels[replaced]] = estimate.confident.ravel()[withheld] = False
    cv2.copyTo(measured_m, kept.view(np.uint8), predicted_m)
    estimate.footing = kept.copy()
    estimate.footing.ravel()[pixels] = False
    if settings.smoothing:
        smooth(predicted_m, settings.smoothing)
    return kept


def farthest_around(measured_m: Array, pixels: Array) -> Array:
    """Of the other measurements, within about 12 pixels of each of these."""
    others = measured_m.copy()
    others.ravel()[pixels] = 0
    rows, columns = np.divmod(pixels, others.shape[1])
    return np.asarray(cv2.dilate(others[::4, ::4], np.ones((7, 7), np.uint8))[rows // 4, columns // 4])


def support(estimate: Estimate) -> Array:
    """The pixels in which a value may be published."""
    mask, rgb, settings = estimate.footing.view(np.uint8), estimate.given.rgb, estimate.settings
    judges_holes, cell_px = estimate.view.judges_holes, 2 * estimate.view.factor
    widest_hole_px = settings.max_hole_fraction * max(mask.shape) * WIDTH_SHARES[judges_holes, rgb is not None]
    if judges_holes and rgb is not None:
        # A margin is a hole like any other, with the image's border for a rim.
        framed = cv2.copyMakeBorder(mask, *[cell_px] * 4, cv2.BORDER_CONSTANT, value=1)  # type: ignore[call-overload]
        narrow = supported(framed, widest_hole_px, 0, cell_px)[cell_px:-cell_px, cell_px:-cell_px]
    else:
        narrow = supported(mask, widest_hole_px, widest_hole_px / 4, cell_px)
    # Cells on the rim of a wide hole are only partly measured.
    narrow = cv2.erode(narrow.view(np.uint8), np.ones((2 * cell_px - 1,) * 2, np.uint8)).view(bool)
    if judges_holes:
        narrow &= ~estimate.near_error(SUSPECT, SUSPECT_REACH)
    elif rgb is not None:
        narrow &= ~unmeasured_objects(mask, rgb)
    return np.asarray(narrow | estimate.given.is_measured)


def smooth(depth_m: Array, noise: float) -> None:
    """In place. Steps of several times the relative `noise` stay as they are."""
    np.exp(cv2.bilateralFilter(np.log(depth_m), 7, noise, 3), out=depth_m)
