"""Adapting a model to a user's frames, with a fair score before and after."""

import hashlib
import json
import logging
import shutil
import statistics
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output, refuse_existing
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation.metrics import accuracy
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.images.working_view import choose_view
from depth_completion_ros.recordings.datasets.discovery import VALIDATION_SHARE
from depth_completion_ros.recordings.datasets.example import Example, LazyExamples
from depth_completion_ros.runtime.description import Architecture, Siunet
from depth_completion_ros.training.config import Recipe, load_recipe
from depth_completion_ros.training.loop import CHECKPOINT_NAME
from depth_completion_ros.training.scan_tuning import read_scan_example, scan_arrays, scan_error_m

MOST_FRAMES = 400
# Laying out a sweep takes as long as training on it.
CACHED_SCANS = 200
FRAMES_NAME = "frames.json"
SHIPPED_RECIPES = {"anchored": "lidar", "guided": "rgbd", "points": "lidar_points", "scan": "lidar_scan"}

log = logging.getLogger(__name__)


def read_example(path: Path) -> Example:
    with np.load(path) as images:
        return Example(path.stem, **images)


def image_arrays(trial: Trial) -> dict[str, Array | None]:
    return {"truth": trial.truth, "measured": trial.measured, "rgb": trial.rgb, "contour": trial.contour}


@contextmanager
def stored_frames(trials: Iterable[Trial], length: int, as_scans: bool) -> Iterator[tuple[list[Path], list[Path]]]:
    """Evenly spaced frames on disk: those to train on, and the last fifth, which is never trained on."""
    with tempfile.TemporaryDirectory() as folder:
        paths, last_scan = [], None
        for index, trial in enumerate(trials):
            scan = trial.cloud.frame.scan if as_scans and trial.cloud else None
            is_new = scan is None or scan is not last_scan  # several cameras show one sweep
            if index % -(-length // MOST_FRAMES) == 0 and is_new and trial.truth.any() and trial.measured.any():
                arrays, last_scan = scan_arrays(trial) if scan else image_arrays(trial), scan
                paths.append(Path(folder, f"{index}.npz"))
                np.savez_compressed(paths[-1], **{name: array for name, array in arrays.items() if array is not None})  # type: ignore[arg-type]
        if len(paths) < 2:
            raise BadInputError(
                f"Fine-tuning needs two usable frames, one to train on and one to score, and there are {len(paths)}."
            )
        cut = len(paths) - max(1, round(len(paths) * VALIDATION_SHARE))
        yield paths[:cut], paths[cut:]


@contextmanager
def resumable_output(output: Path, frames: Iterable[Path]) -> Iterator[Path]:
    """Yield a folder that becomes `output` on success. It stays, for the same frames only, if it has a checkpoint."""
    folder, digest = output.with_name(f"{output.name}.unfinished"), hashlib.sha256()
    for path in frames:
        digest.update(path.read_bytes())
    record, expected = folder / FRAMES_NAME, json.dumps({"format_version": 1, "frames_sha256": digest.hexdigest()})
    if not folder.exists():
        with atomic_output(folder) as draft:
            draft.mkdir()
            (draft / FRAMES_NAME).write_text(expected)
    elif not record.is_file() or record.read_bytes() != expected.encode():
        raise BadInputError(
            f"{folder} holds a run on other frames. Give the input and the options that began it, or name another "
            "folder with -o."
        )
    try:
        yield folder
    except BaseException:
        if (folder / CHECKPOINT_NAME).exists():
            log.warning("The training so far is in %s. The command that began it resumes it.", folder)
        else:
            shutil.rmtree(folder)
        raise
    refuse_existing(output)
    folder.rename(output)


def is_scan(path: Path) -> bool:
    with np.load(path) as arrays:
        return "points" in arrays


def model_in_use(completer: Completer, paths: list[Path]) -> str:
    """Of the networks behind one model name, the one that completes most of these frames."""
    if is_scan(paths[0]):
        return completer.models["scan"]
    inputs = (read_example(path).measured for path in paths)
    return statistics.mode(completer.model_for(measured > 0) for measured in inputs if measured is not None)


def as_the_network_sees_it(path: Path, architecture: Architecture) -> Example:
    """Cropped, shrunk and turned as the `Completer` will do."""
    example = read_example(path)
    assert example.measured is not None
    mask = (example.measured > 0).view(np.uint8)
    view = choose_view(example.measured, mask, architecture)
    rgb = None if example.rgb is None else view.shrink_colour(example.rgb)
    contour: Array | None = None if example.contour is None else view.shrink_depth(example.contour.astype(np.float32))
    return Example(example.name, view.shrink_depth(example.truth), view.shrink_depth(example.measured), rgb, contour)


def examples_for(paths: list[Path], architecture: Architecture) -> LazyExamples:
    read: Any = partial(as_the_network_sees_it, architecture=architecture)
    if architecture.takes == "scan":
        read = lru_cache(maxsize=CACHED_SCANS)(read_scan_example)
    return LazyExamples([partial(read, path) for path in paths])


def finetuning_recipe(start: Path, architecture: Architecture, steps: int, learning_rate: float, seed: int) -> Recipe:
    """A low rate and a short run: sparse targets draw scan lines if the network may forget its dense ones."""
    shipped = load_recipe(SHIPPED_RECIPES.get(architecture.kind, architecture.kind)).loss
    return Recipe.model_validate(
        {
            "network": architecture,
            "start": str(start),
            "layers": "last_three" if isinstance(architecture, Siunet) else "all",
            "seed": seed,
            "steps": steps,
            "crop": (32, 256) if architecture.takes == "scan" else (128, 256),
            "optimiser": "adam",
            "learning_rate": learning_rate,
            "warm_up_steps": steps // 10,
            "checkpoint_every": 100,
            # Or it would forget the faults, which a user's frames seldom hold.
            "augmentation": {"camera_faults_chance": 0.5 if architecture.knows_camera_faults else 0},
            "loss": {"too_far_weight": shipped.too_far_weight, "contour_weight": 0, "side_share": 0.25},
        }
    )


def mean_error_m(completer: Completer, paths: list[Path]) -> float:
    def one(example: Example) -> float:
        assert example.measured is not None
        scored = example.truth > 0
        return accuracy(completer.complete(example.measured, example.rgb).dense[scored], example.truth[scored])["mae_m"]

    return float(
        np.mean([scan_error_m(completer, path) if is_scan(path) else one(read_example(path)) for path in paths])
    )
