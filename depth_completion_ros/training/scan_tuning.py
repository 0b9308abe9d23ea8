"""A user's sweeps as examples for the scan network."""

from pathlib import Path

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.recordings.datasets.example import ScanExample
from depth_completion_ros.scans.gate import surprise
from depth_completion_ros.scans.layout import lay_out


def scan_arrays(trial: Trial) -> dict[str, Array | None]:
    """`truth` is points [3, N]: the hidden returns of the 360-degree cloud, or else the pixels of the ground truth."""
    assert trial.cloud
    frame, (points, ring) = trial.cloud.frame, trial.cloud.returns()
    truth = frame.scan.cloud.points[:, ~trial.cloud.kept]
    if not truth.size:
        truth = transformed(np.linalg.inv(frame.pose), frame.camera.back_project(trial.truth)[:, trial.truth > 0])
    return {"points": points.T.copy(), "ring": ring, "truth": truth[:, np.isfinite(truth).all(0)]}


def read_scan_example(path: Path) -> ScanExample:
    with np.load(path) as arrays:
        points, truth = np.ascontiguousarray(arrays["points"].T), arrays["truth"]
        layout = lay_out(points, arrays.get("ring"))
    returns, rays = spherical(layout.turned(points)), spherical(layout.turned(truth))
    return ScanExample(
        np.stack([*layout.grid.place(returns.azimuth, returns.elevation), returns.elevation, returns.range_m]),
        layout.rows,
        layout.grid.columns,
        np.stack([*layout.grid.place(rays.azimuth, rays.elevation), rays.range_m]),
        surprise(layout),
    )


def scan_error_m(completer: Completer, path: Path) -> float:
    with np.load(path) as arrays:
        truth = arrays["truth"].T
        dense = completer.complete_scan(arrays["points"], arrays.get("ring")).along(truth).dense
    return float(np.abs(dense - np.linalg.norm(truth, axis=1)).mean())
