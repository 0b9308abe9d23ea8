"""Everything that can be scored, behind one face."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.evaluation.baselines import (
    INVERSE_LINEAR,
    STOPS_AT_JUMPS,
    classical_fills,
    nearest_fill,
    nearest_from_around,
)
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.images.predictors import EVEN_JUMP, log_spread

RECORDED, REALSENSE = "as recorded", "librealsense"


class Answer(NamedTuple):
    """The layers of a `Completion`. `likely` is None for a method that has nothing between `depth` and `dense`."""

    dense: Array
    depth: Array
    contour: Array | None = None
    uncertainty: Array | None = None
    likely: Array | None = None

    def layers(self) -> dict[str, Array]:
        """A fill that withholds nothing has only `dense`."""
        layers = {"depth": None if self.depth is self.dense else self.depth, "likely": self.likely, "dense": self.dense}
        return {name: image for name, image in layers.items() if image is not None}

    def contour_mask(self) -> Array:
        """A fill has no contour of its own, so it is given its jumps."""
        return log_spread(np.log(self.dense), 3) > EVEN_JUMP if self.contour is None else np.isfinite(self.contour)


# A completion works out only the images that are read.
Method = Callable[[Trial], Completion | Answer]


def timed_answer(method: Method, trial: Trial) -> tuple[Answer, float]:
    _ = trial.past  # hiding is not the method's work
    began, result = time.perf_counter(), method(trial)
    likely = None if result.likely is result.depth else result.likely
    answer = Answer(result.dense, result.depth, result.contour, result.uncertainty, likely)
    return answer, time.perf_counter() - began


def classical_answers(measured_m: Array, wanted: Array | None = None) -> dict[str, tuple[Answer, float]]:
    """With their seconds. The fill that stops at jumps withholds what lies across them, and the others nothing."""
    fills = classical_fills(measured_m, wanted)
    answers = {name: (Answer(dense, dense), seconds) for name, (dense, seconds) in fills.items()}
    dense, seconds = fills[STOPS_AT_JUMPS]
    answers[STOPS_AT_JUMPS] = Answer(dense, np.where(dense == fills[INVERSE_LINEAR][0], dense, np.nan)), seconds
    return answers


def partly_filled(depth_m: Array, trial: Trial) -> Answer:
    """For `dense`, what is left as 0 is filled from the nearest value, so that withholding cannot flatter it."""
    has_depth = depth_m > 0
    return Answer(nearest_fill(depth_m if has_depth.any() else trial.measured), np.where(has_depth, depth_m, np.nan))


def realsense_filter(trial: Trial) -> Answer:
    return partly_filled(nearest_from_around(trial.measured), trial)
