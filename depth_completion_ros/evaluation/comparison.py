"""Several methods on the same trials, with the sweeps."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.threads import thread_count
from depth_completion_ros.evaluation import metrics
from depth_completion_ros.evaluation.baselines import BASELINES
from depth_completion_ros.evaluation.methods import (
    REALSENSE,
    RECORDED,
    Answer,
    Method,
    classical_answers,
    partly_filled,
    timed_answer,
)
from depth_completion_ros.evaluation.obstacles import ObstacleMap
from depth_completion_ros.evaluation.scorecard import Means, Scorecard
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.images.spacing import typical_gap_px

RESULTS_FORMAT_VERSION = 1
DROPPED_PERCENTS = (0, 25, 50, 75, 90, 95, 99)
SWEPT_RING_COUNTS = (64, 32, 16, 8)
ALL = "all"
SHOWN_FRAMES = 2


class Shown(NamedTuple):
    rel: float
    trial: Trial
    answer: Answer


def with_ratios(cards: Mapping[str, Scorecard]) -> dict[str, dict[str, Any]]:
    """Each method's figures, with its error over that of the best classical fill."""
    scores = {name: card.result() for name, card in cards.items()}
    best = max(min(scores[name]["log_error"] for name in BASELINES), 1e-9)
    return {name: figures | {"error_ratio": figures["log_error"] / best} for name, figures in scores.items()}


class Comparison:
    """The methods, beside the classical fills.

    The first method's best and worst frames are kept. The first `sweep_frames` frames are swept.
    """

    def __init__(self, methods: Mapping[str, Method], sweep_frames: int = 0, seed: int = 0) -> None:
        self._methods, self._sweep_frames, self._seed = dict(methods), sweep_frames, seed
        self._cards: dict[str, dict[str, Scorecard]] = defaultdict(lambda: defaultdict(Scorecard))
        self._sweeps: dict[tuple[str, str, int], Means] = defaultdict(Means)
        self._protocols: dict[str, None] = {}
        self.frames = self.unscored = 0
        self.shown: list[Shown] = []

    def add(self, trial: Trial) -> None:
        scored = trial.truth > 0
        if not (scored.any() and trial.measured.any()):
            self.unscored += 1
            return
        self._protocols[trial.protocol] = None
        gap_px = typical_gap_px((trial.measured > 0).view(np.uint8))
        around = metrics.surfaces_around(trial.truth, trial.measured, int(np.clip(round(gap_px), 2, 32)))
        answers, obstacles = self._answers(trial), trial.cloud and ObstacleMap(trial.cloud, trial.truth)
        for index, (name, (answer, seconds)) in enumerate(answers.items()):
            figures = self._cards[ALL][name].add(answer, trial.truth, scored, around, seconds)
            for region, mask in trial.regions.items():
                if (scored & mask).any():
                    self._cards[region][name].add(answer, trial.truth, scored & mask, around, seconds)
            if trial.contour is not None:
                self._cards[ALL][name].add_contours(answer.contour_mask() & scored, trial.contour & scored)
            if obstacles and trial.cloud:
                self._cards[ALL][name].add_counts(obstacles.counts(answer.depth, trial.cloud))
            if index == 0:
                self.shown = sorted([*self.shown, Shown(figures["rel"], trial, answer)], key=lambda shown: shown.rel)
                del self.shown[SHOWN_FRAMES:-SHOWN_FRAMES]
        if self.frames < self._sweep_frames:
            self._sweep(trial, obstacles, {name: answers[name][0] for name in (*self._methods, *BASELINES)})
        self.frames += 1

    def _answers(self, trial: Trial) -> Mapping[str, tuple[Answer, float | None]]:
        """With their seconds."""
        if not self.frames:  # the first call pays for imports and allocations
            for method in self._methods.values():
                timed_answer(method, trial)
        models = {name: timed_answer(method, trial) for name, method in self._methods.items()}
        fills = classical_answers(trial.measured)
        # Our copy of that filter is slower than the original, so its time would mislead.
        untimed = {REALSENSE: (models[REALSENSE][0], None)} if REALSENSE in models else {}
        recorded = {} if trial.recorded is None else {RECORDED: (partly_filled(trial.recorded, trial), None)}
        return {**models, **untimed, **fills, **recorded}

    def _sweep(self, trial: Trial, obstacles: ObstacleMap | None, of_whole: Mapping[str, Answer]) -> None:
        """`of_whole` is each method's result where nothing is left out."""
        scored = trial.truth > 0
        # One seed for all shares, so that each input is a part of the last.
        inputs: dict[tuple[str, int], Trial | None] = {
            ("dropped_percent", percent): trial.thinned(
                percent / 100, np.random.default_rng([self._seed, self.frames, 1])
            )
            for percent in DROPPED_PERCENTS
        }
        inputs |= {("rings", count): trial.with_rings(count) for count in SWEPT_RING_COUNTS}
        usable = {key: thinner for key, thinner in inputs.items() if thinner and thinner.measured.any()}
        # The fills spend their time in libraries that let other threads run.
        with ThreadPoolExecutor(thread_count(0)) as pool:
            filled = {
                key: pool.submit(classical_answers, thinner.measured, scored)
                for key, thinner in usable.items()
                if thinner is not trial
            }
            for (sweep, level), thinner in usable.items():
                results: Mapping[str, Completion | Answer] = of_whole
                if fills := filled.get((sweep, level)):
                    models = {name: method(thinner) for name, method in self._methods.items()}
                    results = {**models, **{name: answer for name, (answer, _) in fills.result().items()}}
                for name, result in results.items():
                    if obstacles and thinner.cloud and sweep == "rings":
                        self._sweeps[sweep, name, level].add(obstacles.counts(result.depth, thinner.cloud))
                    figures = metrics.accuracy(result.dense[scored].astype(np.float64), trial.truth[scored])
                    self._sweeps[sweep, name, level].add({key: figures[key] for key in ("mae_m", "rmse_m", "rel")})

    def result(self) -> dict[str, Any]:
        if not self.frames:
            raise BadInputError(
                "No frame has both an input and something to score on. A truth topic's stamps must lie within "
                "20 ms of the frames', and KITTI's test set has no truth: use --kitti-png for it."
            )
        sweeps: dict[str, Any] = {}
        for (sweep, name, level), means in self._sweeps.items():
            sweeps.setdefault(sweep, {}).setdefault(name, {})[str(level)] = means.result()
        return {
            "format_version": RESULTS_FORMAT_VERSION,
            "scored_on": "; ".join(self._protocols),
            "frames": self.frames,
            "frames_without_data": self.unscored,
            "swept_frames": min(self._sweep_frames, self.frames),
            "uncertainty_dropped_shares": list(metrics.DROPPED_SHARES),
            "scores": {region: with_ratios(cards) for region, cards in self._cards.items()},
            "sweeps": sweeps,
        }
