"""Everything that can be scored, behind one face."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.evaluation.baselines import BASELINES, nearest_fill
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.inference.completer import Completer
from depth_completion_ros.inference.predictors.published import EVEN_JUMP, log_spread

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


Method = Callable[[Trial], Answer]


def by_model(completer: Completer, trial: Trial) -> Answer:
    result = trial.complete(completer)
    return Answer(result.dense, result.depth, result.contour, result.uncertainty)


def by_fill(fill: Callable[[Array], Array], trial: Trial) -> Answer:
    dense = fill(trial.measured)
    return Answer(dense, dense)


def as_recorded(trial: Trial) -> Answer:
    """What the node withheld is filled from the nearest value, so that withholding cannot flatter it."""
    assert trial.recorded is not None
    published = trial.recorded > 0
    return Answer(
        nearest_fill(trial.recorded if published.any() else trial.measured), np.where(published, trial.recorded, np.nan)
    )


def baseline_methods() -> dict[str, Method]:
    return {name: partial(by_fill, fill) for name, fill in BASELINES.items()}
