"""Measurements of things that are not there: false matches, and reflections seen in a shiny surface."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.estimate import Estimate

SPECK_PX, ISLAND_PX = 12, 100
# Neighbours within so many steps of each other, or about 5 %, are one surface.
SAME_SURFACE = 9
BEHIND = 1.15
# So much of what is measured round a ghost lies in front of it.
ENCLOSED = 0.9
# The gap to the network's answer, in its expected errors.
CONFIDENTLY = 1.0
# This bounds the time on a frame of noise. The largest patches go first.
MOST_PATCHES = 24


def islands(measured_m: Array) -> tuple[Array, Array]:
    """The flat indices of the pixels in small patches that join no other surface, and which are in mere specks."""
    # A float's leading bits grow with its logarithm, by 128 for each doubling.
    steps = (measured_m.view(np.int32) >> 16).astype(np.int16)
    large = cv2.filterSpeckles(steps.copy(), 0, ISLAND_PX, SAME_SURFACE)[0]
    pixels = np.flatnonzero(large != steps)
    if not len(pixels):
        return pixels, np.empty(0, bool)
    return pixels, cv2.filterSpeckles(steps - large, 0, SPECK_PX, SAME_SURFACE)[0].ravel()[pixels] == 0


def ghosts(estimate: Estimate) -> Array:
    """The flat indices of the patches that the network contradicts, and that lie behind the surface round them."""
    measured_m, predicted_m, step = estimate.given.depth_m, estimate.dense_m, 2 * estimate.view.factor
    # Every edge has a contradicted pixel here and there, so a patch must be some cells thick.
    disputed = (measured_m[::step, ::step] > BEHIND * predicted_m[::step, ::step]).view(np.uint8)
    disputed = cv2.erode(disputed, np.ones((2, 2), np.uint8), anchor=(0, 0))
    found = [np.empty(0, np.intp)]
    outlines = cv2.findContours(disputed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    for outline in sorted(outlines, key=len)[-MOST_PATCHES:]:
        found.append(ghost_at(estimate, outline[:, 0] * step))
    return np.concatenate(found)


def ghost_at(estimate: Estimate, outline: Array) -> Array:
    """`outline` has the columns and rows of contradicted pixels. They grow to the whole patch, which must be closed."""
    width, nothing = estimate.given.depth_m.shape[1], np.empty(0, np.intp)
    pixels = outline[:, 1] * width + outline[:, 0]
    own_m, guess_m = estimate.given.depth_m.ravel()[pixels], estimate.dense_m.ravel()[pixels]
    if np.mean(own_m / guess_m - 1 > CONFIDENTLY * estimate.error_at(pixels)) < 0.5:
        return nothing
    reach = max(estimate.given.depth_m.shape) // 16
    (left, top), (right, bottom) = np.maximum(outline.min(0) - reach, 0), outline.max(0) + reach
    measured_m = estimate.given.depth_m[top:bottom, left:right]
    far = measured_m > np.median(guess_m) * max(BEHIND, np.sqrt(np.median(own_m / guess_m)))
    labels = cv2.connectedComponents(far.view(np.uint8), connectivity=4)[1]
    label = np.bincount(labels[outline[:, 1] - top, outline[:, 0] - left], minlength=2)[1:].argmax() + 1
    patch = labels == label
    if patch[[0, -1]].any() or patch[:, [0, -1]].any():
        return nothing
    around = cv2.dilate(patch.view(np.uint8), np.ones((reach | 1,) * 2, np.uint8)).view(bool) & ~patch
    around &= measured_m > 0
    if not around.any() or np.mean(~far[around]) < ENCLOSED:
        return nothing
    rows, columns = np.nonzero(patch)
    return np.asarray((rows + top) * width + columns + left)
