"""From a sample of images to one for the point network: a graph, and the pixels that it is asked about."""

from typing import NamedTuple

import numpy as np
from torch import Tensor, from_numpy

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.point_graph import PointGraph
from depth_completion_ros.recordings.datasets.example import LIDAR_REACH_M
from depth_completion_ros.training.augmentation import Sample

# Every sample has these sizes, so that they batch and compile.
POINTS, QUERIES = 384, 640
DRAWS_A_QUERY = 3
SKY_TARGET_M = 1000.0


class PointSample(NamedTuple):
    """`PointGraph`'s arrays, and for each query its truth as the network states it. Weights sum to 1, or 0."""

    points: Tensor
    neighbours: Tensor
    queries: Tensor
    candidates: Tensor
    log_truth: Tensor
    contour: Tensor
    weight: Tensor
    in_reach: Tensor
    farthest_m: Tensor


def strip_of_points(measured: Array, rng: np.random.Generator) -> tuple[Array, Array, slice]:
    """Rows and columns of at most `POINTS` points, and the upright strip of the image that they fill."""
    rows, columns = np.divmod(np.flatnonzero(measured > 0), measured.shape[1])
    if len(rows) <= POINTS:
        return rows, columns, slice(0, measured.shape[1])
    first = rng.integers(len(rows) - POINTS + 1)
    kept = np.sort(np.argsort(columns, kind="stable")[first : first + POINTS])
    return rows[kept], columns[kept], slice(columns[kept].min(), columns[kept].max() + 1)


def make_point_sample(images: Sample, rng: np.random.Generator) -> PointSample:
    measured, truth, contour = (image[0].numpy() for image in (images.measured, images.truth, images.contour))
    rows, columns, strip = strip_of_points(measured, rng)
    truth, contour = truth[:, strip], contour[:, strip]
    # A rendered scene has contours, and no truth only in the sky, where the network must learn to doubt.
    known = (truth > 0) | contour.any()
    usable = len(rows) > 10 and known[max(rows[0] - 6, 0) :].any()
    if usable:
        known[: max(rows[0] - 6, 0)] = False  # far above the scan, nothing can be learned
        graph = PointGraph(np.column_stack([columns, rows]), measured[rows, columns])
    else:  # a stand-in, which gets no weight
        graph, known = PointGraph(np.zeros((1, 2)), np.ones(1)), np.ones_like(known)
    rows, columns = np.divmod(rng.choice(np.flatnonzero(known), DRAWS_A_QUERY * QUERIES), known.shape[1])
    pixels = np.column_stack([columns + strip.start, rows])
    truth = np.where(truth[rows, columns] > 0, truth[rows, columns], SKY_TARGET_M)
    log_truth, in_reach = np.log(truth / graph.median_m), truth < LIDAR_REACH_M

    # Most pixels lie on plain surfaces and teach little. They are asked about less often, and count for more.
    distance, closest = graph.closest(pixels)
    weight = np.clip(2.2 - distance, 0.05, 1)
    surprise = 0.04 + np.minimum(np.abs(log_truth - graph.points[closest, 2]), 0.5) * in_reach
    running = np.cumsum(weight * surprise)
    chosen = np.searchsorted(running, (np.arange(QUERIES) + rng.random()) / QUERIES * running[-1])
    weight = usable / surprise[chosen] / (1 / surprise[chosen]).sum()

    farthest_m = graph.median_m * np.exp(graph.points[:, 2].max())
    targets = log_truth[chosen], contour[rows[chosen], columns[chosen]], weight, in_reach[chosen], farthest_m
    padding = POINTS - len(graph.points)
    arrays = (
        np.pad(graph.points, ((0, padding), (0, 0))),
        np.pad(graph.neighbours, ((0, padding), (0, 0), (0, 0))),
        *graph.queries(pixels[chosen]),
        *(np.asarray(part, np.float32) for part in targets),
    )
    return PointSample(*map(from_numpy, arrays))
