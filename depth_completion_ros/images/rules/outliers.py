"""Measurements of what is not there: false matches, and reflections seen in a shiny surface.

Only an island can be one: a small patch that joins no other surface. It goes only on a network's evidence against it.
"""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.cells import Cells, square
from depth_completion_ros.images.estimate import Estimate
from depth_completion_ros.images.predictors.holes import HolePrediction

LARGEST_ISLAND = 0.015
# Neighbours within so many steps of each other, or about 5 %, are one surface.
JOINING_STEPS = 9
# An island is a reflection when it lies this share behind all that the network sees there, and that is sure to this.
BEHIND, SURE = 0.15, 0.05
FALSE_MATCH = 0.5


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
    prediction = estimate.prediction
    farthest_m = cv2.dilate(prediction.depth_m[:: prediction.cell_px, :: prediction.cell_px], square(3))
    there = estimate.cells_at(rows, columns)
    is_reflection = measured_m.take(islands) > (1 + BEHIND) * farthest_m[there]
    is_reflection &= prediction.relative_error[there] < SURE
    is_false_match = holes.false_probability[rows // cells.size_px, columns // cells.size_px] > FALSE_MATCH
    return np.asarray(islands[is_reflection | is_false_match])
