"""A user's recording as examples to train on, kept on disk."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.images.working_view import choose_view
from depth_completion_ros.recordings.datasets.discovery import VALIDATION_SHARE
from depth_completion_ros.recordings.datasets.example import Example, LazyExamples
from depth_completion_ros.runtime.description import Architecture
from depth_completion_ros.training.scan_tuning import read_scan_example, scan_arrays

# Laying out a sweep takes as long as training on it.
CACHED_SCANS = 200


class RecordedFrames(NamedTuple):
    """`held_out` is the last fifth, which is never trained on."""

    training: list[Path]
    held_out: list[Path]

    @property
    def validation(self) -> list[Path]:
        """The first held-out frames are neighbours of the last that are trained on, and would flatter the result."""
        return self.held_out[(len(self.held_out) + 2) // 4 :]


def read_example(path: Path) -> Example:
    with np.load(path) as images:
        return Example(path.stem, **images)


def image_arrays(trial: Trial) -> dict[str, Array | None]:
    return {"truth": trial.truth, "measured": trial.measured, "rgb": trial.rgb, "contour": trial.contour}


@contextmanager
def stored_frames(trials: Iterable[Trial], length: int, most: int, as_scans: bool) -> Iterator[RecordedFrames]:
    """Up to `most` evenly spaced frames of `length`."""
    with tempfile.TemporaryDirectory() as folder:
        paths, last_scan = [], None
        for index, trial in enumerate(trials):
            scan = trial.cloud.frame.scan if as_scans and trial.cloud else None
            is_new = scan is None or scan is not last_scan  # several cameras show one sweep
            if index % -(-length // most) == 0 and is_new and trial.truth.any() and trial.measured.any():
                arrays, last_scan = scan_arrays(trial) if scan else image_arrays(trial), scan
                paths.append(Path(folder, f"{index}.npz"))
                np.savez_compressed(paths[-1], **{name: array for name, array in arrays.items() if array is not None})  # type: ignore[arg-type]
        if len(paths) < 2:
            raise BadInputError(
                f"Training needs two usable frames, one to train on and one to score, and there are {len(paths)}."
            )
        cut = len(paths) - max(1, round(len(paths) * VALIDATION_SHARE))
        yield RecordedFrames(paths[:cut], paths[cut:])


def is_scan(path: Path) -> bool:
    with np.load(path) as arrays:
        return "points" in arrays


def as_the_network_sees_it(path: Path, architecture: Architecture) -> Example:
    """Cropped, shrunk and turned as the `Completer` will do."""
    example = read_example(path)
    measured, truth = example.measured, example.truth
    assert measured is not None
    if architecture.sensor == "depth camera" and not truth[measured > 0].any():
        truth = truth + measured  # the loss takes a measurement without truth for a false one
    view = choose_view(measured, (measured > 0).view(np.uint8), architecture)
    rgb = None if example.rgb is None else view.shrink(example.rgb)
    contour: Array | None = None if example.contour is None else view.shrink_depth(example.contour.astype(np.float32))
    return Example(example.name, view.shrink_depth(truth), view.shrink_depth(measured), rgb, contour)


def examples_for(paths: list[Path], architecture: Architecture) -> LazyExamples:
    read: Any = partial(as_the_network_sees_it, architecture=architecture)
    if architecture.traits.takes == "scan":
        if not is_scan(paths[0]):
            raise BadInputError("The scan network trains on a LiDAR's clouds, and these are images. Give its bag.")
        read = lru_cache(maxsize=CACHED_SCANS)(read_scan_example)
    return LazyExamples([partial(read, path) for path in paths])
