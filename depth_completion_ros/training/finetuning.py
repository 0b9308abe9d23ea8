"""Adapting a model to a user's frames: its recipe, and a fair score before and after."""

import statistics
from pathlib import Path

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.names import Sensor
from depth_completion_ros.completer import Completer
from depth_completion_ros.runtime.catalogue import default_model, trainable_weights
from depth_completion_ros.runtime.description import Architecture, Siunet
from depth_completion_ros.settings import ModelSettings
from depth_completion_ros.training.config import Recipe, load_recipe
from depth_completion_ros.training.loop import WEIGHTS_NAME
from depth_completion_ros.training.recorded_frames import is_scan, read_example
from depth_completion_ros.training.scan_tuning import scan_error_m

# A gain is claimed from this many scored frames, if it is this share of the error and this many standard errors.
FEWEST_SCORED_FRAMES, LEAST_GAIN, STANDARD_ERRORS = 5, 0.01, 2


def model_to_beat(settings: ModelSettings, sensor: Sensor | None, stored: Recipe | None) -> Completer:
    """A stored run goes on without the file that it began from, and is then held against the shipped model."""
    if stored and Path(stored.start) == Path(settings.model).expanduser() and not Path(stored.start).exists():
        settings = settings.model_copy(update={"model": default_model(stored.network.sensor)})
    trainable_weights(settings.model)  # refuses an ONNX file before any frame is read
    return Completer.from_settings(settings, sensor)


def model_in_use(completer: Completer, paths: list[Path]) -> str:
    """Of the networks behind one model name, the one that completes most of these frames."""
    if is_scan(paths[0]):
        return completer.models["scan"]
    inputs = (read_example(path).measured for path in paths)
    return statistics.mode(completer.model_for(measured > 0) for measured in inputs if measured is not None)


def finetuning_recipe(start: Path, architecture: Architecture, steps: int, learning_rate: float, seed: int) -> Recipe:
    """A low rate and a short run: sparse targets draw scan lines if the network may forget its dense ones."""
    shipped = load_recipe(architecture.traits.shipped).loss
    return Recipe.model_validate(
        {
            "network": architecture,
            "start": str(start),
            "layers": "last_three" if isinstance(architecture, Siunet) else "all",
            "seed": seed,
            "steps": steps,
            "crop": (32, 256) if architecture.traits.takes == "scan" else (128, 256),
            "optimiser": "adam",
            "learning_rate": learning_rate,
            "warm_up_steps": steps // 10,
            "checkpoint_every": 100,
            "data": {"kind": "recording"},
            # Or it would forget the faults and the dark objects, which a user's frames have no truth for.
            "augmentation": dict.fromkeys(
                ("camera_faults_chance", "lost_surfaces_chance"), 0.5 if architecture.traits.knows_camera_faults else 0
            ),
            "loss": {"too_far_weight": shipped.too_far_weight, "contour_weight": 0, "side_share": 0.25},
        }
    )


def image_error_m(completer: Completer, path: Path) -> float:
    example = read_example(path)
    assert example.measured is not None
    dense = completer.complete(example.measured, example.rgb).dense
    return float(np.abs(dense - example.truth)[example.truth > 0].mean())


def errors_m(completer: Completer, paths: list[Path]) -> Array:
    """The MAE of `dense` in each frame."""
    return np.array([(scan_error_m if is_scan(path) else image_error_m)(completer, path) for path in paths])


def is_clear_gain(before_m: Array, after_m: Array) -> bool:
    gains_m = before_m - after_m
    noise_m = STANDARD_ERRORS * gains_m.std(ddof=1) / len(gains_m) ** 0.5
    return bool(gains_m.mean() > max(LEAST_GAIN * before_m.mean(), noise_m))


def advice(before_m: Array, after_m: Array, model: str, output: Path) -> str:
    if len(before_m) < FEWEST_SCORED_FRAMES:
        why = f"Fewer than {FEWEST_SCORED_FRAMES} frames cannot show a gain: record more, and until then"
    elif is_clear_gain(before_m, after_m):
        gain, weights = 1 - after_m.mean() / before_m.mean(), (output / WEIGHTS_NAME).with_suffix(".onnx")
        return f"That is {100 * gain:.0f} % better. Use it with model:={weights.resolve()}"
    else:
        why = "That is no better, within the frames' scatter:"
    return f"{why} keep '{model}'. The weights are in {output} all the same."
