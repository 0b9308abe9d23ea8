"""Measurements of things that are not there: false matches, and reflections seen in a shiny surface."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.images.estimate import Estimate

SPECK_PX, ISLAND_PX, SIZES_HOLD_AT_PX = 12, 100, 640 * 480
CONTRADICTION = 0.1
# Up to these shares of the image's median depth, a speck and a larger island are near.
NEAR_SPECK, NEAR_ISLAND = 0.5, 0.97
# Neighbours within so many steps of each other, or about 5 %, are one surface.
SAME_SURFACE = 9
BEHIND = 1.15
# So much of what is measured round a ghost lies in front of it.
ENCLOSED = 0.9
# A mirror is flat: this share of that lies within this share of the depth from one plane.
MOSTLY, FLAT = 0.8, 0.04
# The gap to the network's answer, in its expected errors.
CONFIDENTLY = 1.0
# This bounds the time on a frame of noise. The largest patches go first.
MOST_PATCHES = 24


class Islands(NamedTuple):
    """The flat indices of the pixels in small patches that join no other surface, and which are in mere specks."""

    pixels: Array
    is_speck: Array


def find_islands(measured_m: Array) -> Islands:
    # In a coarse image, a few pixels are a whole thing.
    coarseness = min(measured_m.size / SIZES_HOLD_AT_PX, 1)
    # A float's leading bits grow with its logarithm, by 128 for each doubling.
    steps = (measured_m.view(np.int32) >> 16).astype(np.int16)
    large = cv2.filterSpeckles(steps.copy(), 0, math.ceil(ISLAND_PX * coarseness), SAME_SURFACE)[0]
    pixels = np.flatnonzero(large != steps)
    if not 0 < 2 * len(pixels) <= np.count_nonzero(steps):  # none, or a sensor of dots
        return Islands(pixels[:0], np.empty(0, bool))
    larger = cv2.filterSpeckles(steps - large, 0, int(SPECK_PX * coarseness), SAME_SURFACE)[0]
    return Islands(pixels, larger.ravel()[pixels] == 0)


def false_islands(measured_m: Array, islands: Islands, estimate: Estimate, may_hide: Array) -> Array:
    """The flat indices of the specks that the network contradicts, and of false matches where a thing may hide."""
    pixels, is_speck = islands
    if not len(pixels):
        return pixels
    own_m, guess_m = measured_m.take(pixels), estimate.depth_m.take(pixels)
    false = is_speck & (own_m > (1 + CONTRADICTION) * guess_m)
    near = is_speck & (own_m < (1 - CONTRADICTION) * guess_m) & estimate.confident.take(pixels)
    if near.any():
        false[near] = stand_alone(pixels, measured_m.shape)[near]
    suspect = np.flatnonzero(may_hide.take(pixels))
    if len(suspect):
        own_m, is_speck = own_m[suspect], is_speck[suspect]
        # What is near may be a glimpse of the obstacle itself.
        sample_m = np.append(measured_m[::4, ::4], own_m)
        typical_m = quantile(sample_m[sample_m > 0], 0.5)
        is_far = own_m > np.where(is_speck, NEAR_SPECK, NEAR_ISLAND) * typical_m
        is_behind = own_m * (1 + CONTRADICTION) > farthest_around(measured_m, pixels)[suspect]
        false[suspect] |= is_far & (is_speck | is_behind)
    return np.asarray(pixels[false])


def stand_alone(pixels: Array, shape: tuple[int, ...]) -> Array:
    """A slanted wire is a chain of specks, which is no noise."""
    mask = np.zeros(shape, np.uint8)
    mask.ravel()[pixels] = 1
    around, close = (cv2.boxFilter(mask, -1, (side, side), normalize=False).take(pixels) for side in (15, 7))
    return np.asarray(around == close)


def farthest_around(measured_m: Array, pixels: Array) -> Array:
    """Of the other measurements, within about 12 pixels of each of these."""
    others = measured_m.copy()
    others.ravel()[pixels] = 0
    rows, columns = np.divmod(pixels, others.shape[1])
    return np.asarray(cv2.dilate(others[::4, ::4], np.ones((7, 7), np.uint8))[rows // 4, columns // 4])


def ghosts(measured_m: Array, estimate: Estimate) -> Array:
    """The flat indices of the patches that the network contradicts, and that lie behind the surface round them."""
    predicted_m, step = estimate.depth_m, 2 * round(estimate.view.factor)
    # Every edge has a contradicted pixel here and there, so a patch must be some cells thick.
    disputed = (measured_m[::step, ::step] > BEHIND * predicted_m[::step, ::step]).view(np.uint8)
    disputed = cv2.erode(disputed, np.ones((2, 2), np.uint8), anchor=(0, 0))
    found = [np.empty(0, np.intp)]
    outlines = cv2.findContours(disputed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    for outline in sorted(outlines, key=len)[-MOST_PATCHES:]:
        found.append(ghost_at(measured_m, estimate, outline[:, 0] * step))
    return np.concatenate(found)


def ghost_at(depth_m: Array, estimate: Estimate, outline: Array) -> Array:
    """`outline` has the columns and rows of contradicted pixels. They grow to the whole patch, which must be closed."""
    width, nothing = depth_m.shape[1], np.empty(0, np.intp)
    pixels = outline[:, 1] * width + outline[:, 0]
    own_m, guess_m = depth_m.ravel()[pixels], estimate.depth_m.ravel()[pixels]
    if np.mean(own_m / guess_m - 1 > CONFIDENTLY * estimate.error_at(pixels)) < 0.5:
        return nothing
    reach = max(max(depth_m.shape) // 16, 1)
    (left, top), (right, bottom) = np.maximum(outline.min(0) - reach, 0), outline.max(0) + reach
    measured_m = depth_m[top:bottom, left:right]
    far = measured_m > np.median(guess_m) * max(BEHIND, np.sqrt(np.median(own_m / guess_m)))
    labels = cv2.connectedComponents(far.view(np.uint8), connectivity=4)[1]
    label = np.bincount(labels[outline[:, 1] - top, outline[:, 0] - left], minlength=2)[1:].argmax() + 1
    patch = labels == label
    if patch[[0, -1]].any() or patch[:, [0, -1]].any():
        return nothing
    around = cv2.dilate(patch.view(np.uint8), np.ones((reach | 1,) * 2, np.uint8)).view(bool) & ~patch
    around &= measured_m > 0
    if not around.any() or np.mean(~far[around]) < ENCLOSED or not is_flat(measured_m, around & ~far):
        return nothing
    rows, columns = np.nonzero(patch)
    return np.asarray((rows + top) * width + columns + left)


def is_flat(depth_m: Array, where: Array) -> bool:
    rows, columns = np.nonzero(where)
    places, inverse = np.stack([rows, columns, np.ones_like(rows)], 1), 1 / depth_m[where]
    plane = np.linalg.lstsq(places, inverse, rcond=None)[0]
    return bool(np.mean(np.abs(places @ plane / inverse - 1) < FLAT) >= MOSTLY)
