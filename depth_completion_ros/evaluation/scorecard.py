"""One method's scores over any number of frames, in constant memory."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.evaluation import metrics
from depth_completion_ros.evaluation.methods import Answer

# Bins 0.5 % wide, from which medians are read.
MEDIAN_EDGES = np.geomspace(1e-6, 1e4, 4617)


def histogram_median(counts: Array) -> float:
    middle = int(np.searchsorted(np.cumsum(counts), counts.sum() / 2))
    return (
        0.0
        if middle == 0
        else float(np.sqrt(MEDIAN_EDGES[middle - 1] * MEDIAN_EDGES[min(middle, len(MEDIAN_EDGES) - 1)]))
    )


class Means:
    """Each figure's mean over the frames that have it, which is how KITTI's devkit averages."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = defaultdict(float)
        self._counts: Counter[str] = Counter()

    def add(self, figures: Mapping[str, Any]) -> None:
        for name, value in figures.items():
            self._sums[name] = self._sums[name] + np.asarray(value, np.float64)
            self._counts[name] += 1

    def result(self) -> dict[str, Any]:
        return {name: (total / self._counts[name]).tolist() for name, total in self._sums.items()}


class Scorecard:
    def __init__(self) -> None:
        self._means = Means()
        self._layers: dict[str, Means] = defaultdict(Means)
        self._histograms = {
            name: np.zeros(len(MEDIAN_EDGES) + 1, np.int64) for name in ("median_error_m", "median_rel")
        }
        self._by_range = np.zeros((2, len(metrics.RANGE_NAMES)))
        self._contour_counts = np.zeros(4, np.int64)

    def add(
        self, answer: Answer, truth_m: Array, scored: Array, around: tuple[Array, Array], seconds: float | None
    ) -> dict[str, Any]:
        """Every scored pixel counts, withheld or not. Returns this frame's figures."""
        predicted, truth = answer.dense[scored].astype(np.float64), truth_m[scored].astype(np.float64)
        error, published = np.abs(predicted - truth), np.isfinite(answer.depth[scored])
        figures: dict[str, Any] = metrics.accuracy(predicted, truth)
        figures |= metrics.at_edges(predicted, truth, around[0][scored], around[1][scored])
        figures |= {"coverage": published.mean(), "image_coverage": np.isfinite(answer.depth).mean()}
        if published.any():
            figures["published_mae_m"] = error[published].mean()
            figures["published_wrong_share"] = metrics.is_wrong(predicted, truth)[published].mean()
        if seconds is not None:
            figures["time_ms"] = 1000 * seconds
        if answer.uncertainty is not None:
            figures["rmse_by_uncertainty_m"] = metrics.rmse_when_dropping(error, answer.uncertainty[scored])
            figures["rmse_by_true_error_m"] = metrics.rmse_when_dropping(error, error)
        self._means.add(figures)
        for name, layer in answer.layers().items():
            self._layers[name].add(metrics.layer_shares(layer[scored], truth))
        for counts, values in zip(self._histograms.values(), (error, error / truth), strict=True):
            counts += np.bincount(np.searchsorted(MEDIAN_EDGES, values), minlength=len(counts))
        band = np.searchsorted(metrics.RANGE_EDGES_M, truth, side="right") - 1
        self._by_range += [np.bincount(band, weights, len(metrics.RANGE_NAMES)) for weights in (error, None)]
        return figures

    def add_counts(self, counts: Mapping[str, int]) -> None:
        self._means.add(counts)

    def add_contours(self, found: Array, truth: Array) -> None:
        self._contour_counts += metrics.contour_counts(found, truth)

    def result(self) -> dict[str, Any]:
        figures: dict[str, Any] = self._means.result() | {
            name: histogram_median(counts) for name, counts in self._histograms.items()
        }
        bands = zip(metrics.RANGE_NAMES, *self._by_range, strict=True)
        figures["mae_by_range_m"] = {name: float(total / count) for name, total, count in bands if count}
        figures["layers"] = {name: shares.result() for name, shares in self._layers.items()}
        figures["pixels"] = int(self._by_range[1].sum())
        if (curve := figures.get("rmse_by_uncertainty_m")) and curve[0]:
            figures["rmse_left_share"] = curve[metrics.DROPPED_SHARES.index(0.1)] / curve[0]
        if self._contour_counts.any():
            figures["contour_f_score"] = metrics.f_score(self._contour_counts)
        return figures
