"""The stream of training samples. Sample number n is always the same, so a run resumes exactly."""

from functools import lru_cache

import numpy as np
from torch.utils.data import Dataset

from depth_completion_ros.datasets.example import Example, Examples
from depth_completion_ros.inference.architecture import Points
from depth_completion_ros.training.augmentation import Sample, make_sample
from depth_completion_ros.training.config import Recipe
from depth_completion_ros.training.point_samples import PointSample, make_point_sample

# Reused views are drawn from this many recent ones, so that a batch seldom holds one twice.
RECENT_VIEWS = 384


@lru_cache(maxsize=2)
def epoch_order(seed: int, epoch: int, length: int) -> list[int]:
    return list(np.random.default_rng([seed, epoch]).permutation(length).tolist())


class Samples(Dataset[Sample | PointSample]):
    def __init__(self, examples: Examples, recipe: Recipe, endless: bool) -> None:
        self.examples, self.recipe, self.endless = examples, recipe, endless
        self._recent: dict[int, Example] = {}

    def __getitem__(self, number: int) -> Sample | PointSample:
        if isinstance(self.recipe.network, Points):
            return make_point_sample(self.images(number), np.random.default_rng([self.recipe.seed, number, 2]))
        return self.images(number)

    def images(self, number: int) -> Sample:
        recipe = self.recipe
        rng = np.random.default_rng([recipe.seed, number, 1])
        example = self._view(number, rng) if self.endless else self._shuffled(number)
        height, width = example.truth.shape if isinstance(recipe.network, Points) else recipe.crop
        return make_sample(example, (height, width), recipe.augmentation, rng, recipe.data.target == "input")

    def _shuffled(self, number: int) -> Example:
        epoch, place = divmod(number, len(self.examples))
        return self.examples[epoch_order(self.recipe.seed, epoch, len(self.examples))[place]]

    def _view(self, number: int, rng: np.random.Generator) -> Example:
        index, repeat = divmod(number, self.recipe.data.reuse)
        if repeat:
            index -= int(rng.integers(min(index + 1, RECENT_VIEWS)))
        if index not in self._recent:
            self._recent[index] = self.examples[index]
            if len(self._recent) > RECENT_VIEWS:
                del self._recent[min(self._recent)]
        return self._recent.get(index) or self.examples[index]
