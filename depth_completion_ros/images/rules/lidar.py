"""The rules for a LiDAR's returns in a camera's image."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.estimate import Estimate, Findings
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.rules.scan_lines import among_scattered_points, between_scan_lines
from depth_completion_ros.images.rules.support import supported
from depth_completion_ros.images.working_view import WorkingView
from depth_completion_ros.settings import CompletionSettings

# A return may be seen through a surface when the network puts its pixel this much nearer.
SEEN_THROUGH = 0.9


def within_the_scan(given: Measurements, view: WorkingView, settings: CompletionSettings) -> Array:
    """The pixels of the window in which a value may be published. It needs no prediction."""
    mask, turned = given.mask, np.transpose if view.quarter_turns else np.asarray
    lines = between_scan_lines(turned(mask))
    in_pattern = among_scattered_points(mask, view.gap_px) if lines is None else turned(lines)
    narrow = supported(mask, settings.max_hole_fraction * max(mask.shape), 2 * view.gap_px, 2 * round(view.factor))
    return np.asarray(in_pattern & narrow)[view.window]


def judge(given: Measurements, estimate: Estimate, in_scan: Array) -> Findings:
    """Where the network takes a return for one that is seen through a nearer surface, an image cannot tell whether
    it is right. `dense` then has the likelier of the two, and neither the return nor that surface is published.
    """
    view, dense_m, trusted = estimate.view, estimate.depth_m.copy(), estimate.confident
    sound = given.is_measured[view.window].copy()
    pixels = np.flatnonzero(sound)
    returns, predicted = given.depth_m[view.window].ravel()[pixels], dense_m.ravel()[pixels]
    disputed = np.flatnonzero(predicted < SEEN_THROUGH * returns)
    if len(disputed):
        around = np.ones((2 * min(round(view.gap_px), 64) + 1,) * 2, np.uint8)
        nearest = cv2.erode(dense_m, around).ravel()[pixels[disputed]]
        far, guess = returns[disputed], predicted[disputed]
        behind_m = np.zeros_like(dense_m)
        behind_m.ravel()[pixels[disputed]] = far
        trusted = trusted & (dense_m >= SEEN_THROUGH * cv2.dilate(behind_m, around))
        sound.ravel()[pixels[disputed]] = False
        near = np.where(SEEN_THROUGH * guess < nearest, guess, nearest)
        returns[disputed] = np.where(guess - nearest < far - guess, near, far)
    dense_m.ravel()[pixels] = returns
    return Findings(dense_m, sound, in_scan, trusted)
