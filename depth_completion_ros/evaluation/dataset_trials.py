"""Trials from a dataset, by that dataset's usual protocol."""

from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.recordings.datasets.example import LIDAR_REACH_M, Example, Examples
from depth_completion_ros.recordings.datasets.nyu import PROTOCOL_POINTS, sample_points

SYNTHIA_DENSITY = 0.05


def trial_of(kind: str, example: Example, rng: np.random.Generator) -> Trial:
    measured, truth, regions, protocol = example.measured, example.truth, {}, "the dataset's ground truth"
    if example.contour is not None:
        truth = truth * (truth < LIDAR_REACH_M)
    if measured is None:
        count = PROTOCOL_POINTS if kind == "nyu" else round(SYNTHIA_DENSITY * truth.size)
        measured, protocol = sample_points(truth, count, rng), f"{protocol}, from {count} of its points"
    if kind in ("scannet", "procedural-rgbd"):
        protocol += " (B: all of it)"
        regions = {"Y: measured": measured > 0, "N: holes": measured == 0}
    return Trial(example.name, protocol, measured, truth, example.rgb, example.contour, regions=regions)


def dataset_trials(kind: str, examples: Examples, seed: int) -> Iterator[Trial]:
    for index in tqdm(range(len(examples)), "Evaluating", unit="frame", disable=None):
        yield trial_of(kind, examples[index], np.random.default_rng([seed, index]))
