"""Measurements of what is not there: false matches, and reflections seen in a shiny surface.

Only an island can be one: a small patch that joins no other surface. It goes only on a network's evidence against it.
"""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square
from depth_completion_ros.images.cells import NOTHING_M, Cells
from depth_completion_ros.images.estimate import Estimate
from depth_completion_ros.images.predictors import HolePrediction

LARGEST_ISLAND = 0.025
# Neighbours within so many steps of each other, or about 5 %, are one surface.
JOINING_STEPS = 9
# An island is a reflection when it lies this share behind all that the network sees there, and that is sure to this.
REFLECTION_BEHIND, SURE = 0.15, 0.05
# The islands in a window of cells are false matches from this mean chance, if they lie this share behind another.
WINDOW, FALSE_MATCH, DISAGREEING = 61, 0.3, 0.06


def island_pixels(measured_m: Array) -> Array:
    """Their flat indices."""
    # A float's leading bits grow with its logarithm, by 128 for each doubling.
    steps = (measured_m.view(np.int32) >> 16).astype(np.int16)
    large = cv2.filterSpeckles(steps.copy(), 0, math.ceil(LARGEST_ISLAND * steps.size), JOINING_STEPS)[0]
    return np.flatnonzero(large != steps)


def false_measurements(
    measured_m: Array, islands: Array, estimate: Estimate, cells: Cells, holes: HolePrediction
) -> Array:
    """Flat indices. What is nearer than the depth network expects may be a glimpse of an obstacle, and stays."""
    if not len(islands):
        return islands
    rows, columns = np.divmod(islands, measured_m.shape[1])
    own_m, prediction = measured_m.take(islands), estimate.prediction
    farthest_m = cv2.dilate(prediction.depth_m[:: prediction.cell_px, :: prediction.cell_px], square(3))
    there = estimate.cells_at(rows, columns)
    is_reflection = own_m > (1 + REFLECTION_BEHIND) * farthest_m[there]
    is_reflection &= prediction.relative_error[there] < SURE
    own_cells = rows // cells.size_px * cells.empty.shape[1] + columns // cells.size_px
    return np.asarray(islands[is_reflection | false_matches(own_m, own_cells, holes.false_probability)])


def false_matches(own_m: Array, own_cells: Array, probability: Array) -> Array:
    """Of the islands' pixels. Dots that agree are a surface, so the nearest ones in a window always stay."""
    if probability.take(own_cells).max() <= FALSE_MATCH:
        return np.zeros(len(own_m), bool)
    nearest_m = np.full_like(probability, NOTHING_M)
    nearest_m.ravel()[own_cells] = own_m
    is_island = nearest_m < NOTHING_M
    is_suspect = cv2.blur((probability - FALSE_MATCH) * is_island, (WINDOW, WINDOW)).take(own_cells) > 0
    return np.asarray(is_suspect & (own_m > (1 + DISAGREEING) * cv2.erode(nearest_m, square(WINDOW)).take(own_cells)))
