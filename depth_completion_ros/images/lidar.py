"""An image of a LiDAR's returns, from those to its layers."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.masks import square
from depth_completion_ros.base.threads import side_by_side
from depth_completion_ros.images.estimate import Estimate, estimate_of
from depth_completion_ros.images.layers import Findings, layers_of, nothing_measured
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.predictors import ImagePredictor
from depth_completion_ros.images.rules.support import among_scattered_points, between_scan_lines, supported
from depth_completion_ros.images.working_view import WorkingView, choose_view
from depth_completion_ros.settings import CompletionSettings

# A return may be seen through a surface when the network puts its pixel this much nearer.
SEEN_THROUGH = 0.9


def complete_returns(given: Measurements, predictor: ImagePredictor, settings: CompletionSettings) -> Completion:
    if given.larger_rgb is not None:
        raise BadInputError(
            "The colour is larger than the depth, and a LiDAR's model reads no colour. "
            "Leave it out, or use the model rgbd for a depth camera."
        )
    if not given.is_measured.any():
        return nothing_measured(given)
    view = choose_view(given.depth_m, given.mask, predictor.architecture)
    prediction, in_scan = side_by_side(
        lambda: predictor.predict(given, view), lambda: within_the_scan(given, view, settings), settings.threads
    )
    estimate = estimate_of(view, prediction, prediction.depth_m)
    trusted = estimate.within(settings.max_uncertainty)
    return layers_of(given, estimate, merged(given, estimate, in_scan, trusted), settings)


def within_the_scan(given: Measurements, view: WorkingView, settings: CompletionSettings) -> Array:
    """The pixels of the window in which a value may be published. It needs no prediction."""
    mask, turned = given.mask, np.transpose if view.quarter_turns else np.asarray
    lines = between_scan_lines(turned(mask))
    in_pattern = among_scattered_points(mask, view.gap_px) if lines is None else turned(lines)
    narrow = supported(mask, settings.max_hole_fraction * max(mask.shape), 2 * view.gap_px, 2 * round(view.factor))
    return np.asarray(in_pattern & narrow)[view.window]


def merged(given: Measurements, estimate: Estimate, in_scan: Array, trusted: Array) -> Findings:
    """Where the network takes a return for one that is seen through a nearer surface, an image cannot tell whether
    it is right. `dense` then has the likelier of the two, and neither the return nor that surface is published.
    """
    view, dense_m = estimate.view, estimate.depth_m.copy()
    inliers = given.is_measured[view.window].copy()
    pixels = np.flatnonzero(inliers)
    returns, predicted = given.depth_m[view.window].ravel()[pixels], dense_m.ravel()[pixels]
    disputed = np.flatnonzero(predicted < SEEN_THROUGH * returns)
    if len(disputed):
        around = square(2 * min(round(view.gap_px), 64) + 1)
        nearest = cv2.erode(dense_m, around).ravel()[pixels[disputed]]
        far, guess = returns[disputed], predicted[disputed]
        behind_m = np.zeros_like(dense_m)
        behind_m.ravel()[pixels[disputed]] = far
        trusted = trusted & (dense_m >= SEEN_THROUGH * cv2.dilate(behind_m, around))
        inliers.ravel()[pixels[disputed]] = False
        near = np.where(SEEN_THROUGH * guess < nearest, guess, nearest)
        returns[disputed] = np.where(guess - nearest < far - guess, near, far)
    dense_m.ravel()[pixels] = returns
    return Findings(dense_m, inliers, in_scan, trusted)
