"""The scores of one frame. Errors are in metres, inverse errors in 1/km, and the rest are shares."""

import math
from itertools import pairwise

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square

RANGE_EDGES_M = (0, 1, 2, 5, 10, 20, 40, 80, math.inf)
RANGE_NAMES = tuple(f"{near}-{far} m" if far < math.inf else f"over {near} m" for near, far in pairwise(RANGE_EDGES_M))
# Two depths are different surfaces when they differ by this ratio, and one is wrong when off by that.
EDGE_RATIO, WRONG_RATIO = 1.25, 1.1
DROPPED_SHARES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5)
CONTOUR_TOLERANCE_PX = 2


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def accuracy(predicted: Array, truth: Array) -> dict[str, float]:
    """The figures of KITTI's devkit and of NYU, over flat arrays."""
    error, inverse_error = predicted - truth, 1000 / predicted - 1000 / truth
    ratio = np.maximum(predicted / truth, truth / predicted)
    return {
        "mae_m": float(np.abs(error).mean()),
        "rmse_m": rms(error),
        "imae_per_km": float(np.abs(inverse_error).mean()),
        "irmse_per_km": rms(inverse_error),
        "rel": float((np.abs(error) / truth).mean()),
        "log_error": float(np.log(ratio).mean()),
        **{f"delta{power}": float((ratio < 1.25**power).mean()) for power in (1, 2, 3)},
        "too_far_share": float((predicted > truth * WRONG_RATIO).mean()),
    }


def is_wrong(predicted: Array, truth: Array) -> Array:
    return (predicted > truth * WRONG_RATIO) | (predicted * WRONG_RATIO < truth)


def layer_shares(layer: Array, truth: Array) -> dict[str, float]:
    """Of all these pixels, those that have a value; and those of them that are right, too near and too far."""
    filled = np.isfinite(layer)
    masks = {
        "filled": filled,
        "found": ~is_wrong(layer, truth),
        "phantom": layer * WRONG_RATIO < truth,
        "too_far": layer > truth * WRONG_RATIO,
    }
    return {name: float((mask & filled).mean()) for name, mask in masks.items()}


def surfaces_around(truth: Array, measured: Array, reach_px: int) -> tuple[Array, Array]:
    """The nearest and the farthest depth that is known within reach of each pixel."""
    known, around = np.where(truth > 0, truth, measured), square(2 * reach_px + 1)
    return cv2.erode(np.where(known > 0, known, np.float32(np.inf)), around), cv2.dilate(known, around)


def at_edges(predicted: Array, truth: Array, nearest: Array, farthest: Array) -> dict[str, float]:
    """A mixed pixel is wrong, and lies in the empty space between the two surfaces. NaN is not mixed."""
    edge = farthest > nearest * EDGE_RATIO
    if not edge.any():
        return {}
    predicted, truth, nearest, farthest = (values[edge] for values in (predicted, truth, nearest, farthest))
    mixed = is_wrong(predicted, truth) & (predicted > nearest * WRONG_RATIO) & (predicted * WRONG_RATIO < farthest)
    return {"edge_mae_m": float(np.abs(predicted - truth).mean()), "mixed_share": float(mixed.mean())}


def rmse_when_dropping(error: Array, doubt: Array) -> list[float]:
    """The RMSE that is left as each of `DROPPED_SHARES` of the most doubted pixels goes."""
    ranked = error[np.argsort(doubt, kind="stable")]
    return [rms(ranked[: max(1, round(len(ranked) * (1 - share)))]) for share in DROPPED_SHARES]


def contour_counts(found: Array, truth: Array) -> Array:
    """Found pixels near a true one, all found, true pixels near a found one, and all true."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * CONTOUR_TOLERANCE_PX + 1,) * 2)
    near_truth, near_found = (cv2.dilate(mask.astype(np.uint8), disc) > 0 for mask in (truth, found))
    return np.array([(found & near_truth).sum(), found.sum(), (truth & near_found).sum(), truth.sum()])


def f_score(counts: Array) -> float:
    precision, recall = counts[0] / max(counts[1], 1), counts[2] / max(counts[3], 1)
    return float(2 * precision * recall / max(precision + recall, 1e-12))
