"""The stream of training samples. Sample number n is always the same, so a run resumes exactly."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.predictors import PointPredictor
from depth_completion_ros.recordings.datasets.example import Example
from depth_completion_ros.runtime.torch_backend import TorchBackend
from depth_completion_ros.training.augmentation import Sample, make_sample
from depth_completion_ros.training.config import Recipe
from depth_completion_ros.training.hole_samples import HoleSample, make_hole_sample
from depth_completion_ros.training.losses import Objective
from depth_completion_ros.training.point_samples import PointSample, make_point_sample
from depth_completion_ros.training.scan_samples import ScanSample, make_scan_sample

# Reused views are drawn from this many recent ones, so that a batch seldom holds one twice.
RECENT_VIEWS = 384


@lru_cache(maxsize=2)
def epoch_order(seed: int, epoch: int, length: int) -> list[int]:
    return list(np.random.default_rng([seed, epoch]).permutation(length).tolist())


def predicted(sample: Any, objective: Objective, device: torch.device) -> Array:
    _, depth = objective(type(sample)(*(part[None].to(device) for part in sample)))
    return np.asarray(depth[0].float().cpu())


class Samples(Dataset[Any]):
    """Of images. The subclasses make other kinds of input from the same stream of examples."""

    def __init__(self, examples: Any, recipe: Recipe, endless: bool) -> None:
        self.examples, self.recipe, self.endless = examples, recipe, endless
        self._recent: dict[int, Any] = {}

    def __getitem__(self, number: int) -> Any:
        return self._images(*self._draw(number), self.recipe.crop)

    def preview(self, number: int, objective: Objective, device: torch.device) -> tuple[Array, Array, Array]:
        """Input, result and truth, as images."""
        sample = self[number]
        return sample.measured[0].numpy(), predicted(sample, objective, device)[0], sample.truth[0].numpy()

    def _draw(self, number: int) -> tuple[Any, np.random.Generator]:
        rng = np.random.default_rng([self.recipe.seed, number, 1])
        return self._view(self._view_index(number, rng)) if self.endless else self._shuffled(number), rng

    def source_of(self, number: int) -> int:
        """A number that all samples of one procedural view share."""
        return (
            self._view_index(number, np.random.default_rng([self.recipe.seed, number, 1])) if self.endless else number
        )

    def _images(self, example: Example, rng: np.random.Generator, crop: tuple[int, int]) -> Sample:
        return make_sample(example, crop, self.recipe.augmentation, rng, self.recipe.data.target == "input")

    def _shuffled(self, number: int) -> Any:
        epoch, place = divmod(number, len(self.examples))
        return self.examples[epoch_order(self.recipe.seed, epoch, len(self.examples))[place]]

    def _view_index(self, number: int, rng: np.random.Generator) -> int:
        index, repeat = divmod(number, self.recipe.data.reuse)
        return index - int(rng.integers(min(index + 1, RECENT_VIEWS))) if repeat else index

    def _view(self, index: int) -> Any:
        if index not in self._recent:
            self._recent[index] = self.examples[index]
            if len(self._recent) > RECENT_VIEWS:
                del self._recent[min(self._recent)]
        return self._recent.get(index) or self.examples[index]


class PointSamples(Samples):
    def __getitem__(self, number: int) -> PointSample:
        return make_point_sample(self.images(number), np.random.default_rng([self.recipe.seed, number, 2]))

    def images(self, number: int) -> Sample:
        example, rng = self._draw(number)
        return self._images(example, rng, example.truth.shape)

    def preview(self, number: int, objective: Objective, device: torch.device) -> tuple[Array, Array, Array]:
        sample = self.images(number)
        measured = sample.measured[0].numpy()
        predictor = PointPredictor(TorchBackend(objective.network, self.recipe.network, device))
        return measured, predictor.infer(measured, None)[0] if measured.any() else measured, sample.truth[0].numpy()


class ScanSamples(Samples):
    def __getitem__(self, number: int) -> ScanSample:
        example, rng = self._draw(number)
        return make_scan_sample(example, self.recipe.crop, self.recipe.augmentation, rng)

    def preview(self, number: int, objective: Objective, device: torch.device) -> tuple[Array, Array, Array]:
        sample = self[number]
        images, known = np.zeros((2, *self.recipe.crop), np.float32), (sample.truth_m > 0).numpy()
        for image, rays in zip(images, (predicted(sample, objective, device), sample.truth_m.numpy()), strict=True):
            image.flat[sample.cell.numpy()[known]] = rays[known]
        # Rows count upwards.
        return sample.cells[0].numpy()[::-1], images[0, ::-1], images[1, ::-1]


class HoleSamples(Samples):
    def __getitem__(self, number: int) -> HoleSample:
        example, rng = self._draw(number)
        return make_hole_sample(example, self.recipe.augmentation, rng)

    def preview(self, number: int, objective: Objective, device: torch.device) -> tuple[Array, Array, Array]:
        """A hidden object is drawn at 1 m and a harmless hole at 2 m, so the MAE is that of the probability."""
        sample = self[number]
        measured = sample.measured[0, ::2, ::2].numpy()
        probabilities = predicted(sample, objective, device)[0], sample.hidden[0].numpy()
        result, truth = ((2 - probability) * (measured == 0) for probability in probabilities)
        return measured, result, truth * (sample.weight[0] > 0).numpy()


def samples_for(examples: Any, recipe: Recipe, endless: bool) -> Samples:
    kinds = {"image": Samples, "points": PointSamples, "scan": ScanSamples, "cells": HoleSamples}
    return kinds[recipe.network.traits.takes](examples, recipe, endless)
