"""Everything that can be scored, behind one face."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.evaluation.baselines import INVERSE_LINEAR, STOPS_AT_JUMPS, classical_fills, nearest_fill
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.images.predictors.papers import EVEN_JUMP, log_spread

RECORDED = "as recorded"


class Answer(NamedTuple):
    """`dense` is what is scored. `depth` is what a robot would be given, with NaN where it is withheld."""

    dense: Array
    depth: Array
    contour: Array | None = None
    uncertainty: Array | None = None

    def contour_mask(self) -> Array:
        """A fill has no contour of its own, so it is given its jumps."""
        return log_spread(np.log(self.dense), 3) > EVEN_JUMP if self.contour is None else np.isfinite(self.contour)


# A completion works out only the images that are read.
Method = Callable[[Trial], Completion | Answer]


def timed_answer(method: Method, trial: Trial) -> tuple[Answer, float]:
    _ = trial.past  # hiding is not the method's work
    began, result = time.perf_counter(), method(trial)
    answer = Answer(result.dense, result.depth, result.contour, result.uncertainty)
    return answer, time.perf_counter() - began


def classical_answers(measured_m: Array, wanted: Array | None = None) -> dict[str, tuple[Answer, float]]:
    """With their seconds. The fill that stops at jumps withholds what lies across them, and the others nothing."""
    fills = classical_fills(measured_m, wanted)
    answers = {name: (Answer(dense, dense), seconds) for name, (dense, seconds) in fills.items()}
    dense, seconds = fills[STOPS_AT_JUMPS]
    answers[STOPS_AT_JUMPS] = Answer(dense, np.where(dense == fills[INVERSE_LINEAR][0], dense, np.nan)), seconds
    return answers


def as_recorded(trial: Trial) -> Answer:
    """What the node withheld is filled from the nearest value, so that withholding cannot flatter it."""
    assert trial.recorded is not None
    has_depth = trial.recorded > 0
    return Answer(
        nearest_fill(trial.recorded if has_depth.any() else trial.measured), np.where(has_depth, trial.recorded, np.nan)
    )
