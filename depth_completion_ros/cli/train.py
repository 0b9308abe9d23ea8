"""`depth-completion train`."""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.interrupts import uninterrupted
from depth_completion_ros.cli.options import user_path
from depth_completion_ros.cli.recordings import refuse
from depth_completion_ros.cli.sources import add_trial_options, is_dataset, open_source
from depth_completion_ros.recordings.datasets.discovery import find_dataset
from depth_completion_ros.runtime.backend import require_torch
from depth_completion_ros.runtime.catalogue import default_model
from depth_completion_ros.settings import CompletionSettings
from depth_completion_ros.training.config import Recipe, read_request, shipped_recipes

if TYPE_CHECKING:
    from depth_completion_ros.training.recorded_frames import RecordedFrames

# A recording's frames wait in the temporary folder, at up to a megabyte each.
MOST_TRAINING_FRAMES = 4000
# Training completes nothing, so it has none of these settings.
FOR_COMPLETING = CompletionSettings.model_fields.keys() - {"min_range_m", "max_range_m"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", default="lidar", help=f"A YAML file, or one of {', '.join(shipped_recipes())}."
    )
    parser.add_argument(
        "-o", "--output", type=user_path, metavar="FOLDER", help="A run there resumes (default: runs/CONFIG)."
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="Such as steps=1000 or data.path=BAG_OR_DATASET.",
    )
    parser.add_argument("--model", help="Weights to go on from, in place of the recipe's start.")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto).")
    add_trial_options(parser, FOR_COMPLETING)


def refuse_repeats(overrides: list[str]) -> None:
    first: dict[str, str] = {}
    for override in overrides:
        name = override.partition("=")[0]
        if first.setdefault(name, override) != override:
            raise BadInputError(f"{name} is set twice, as {first[name]} and as {override}. Give it once.")


def kind_of_data(path: Path) -> str:
    return find_dataset(path)[0] if is_dataset(path) else "recording"


@contextmanager
def recorded_frames(options: argparse.Namespace, recipe: Recipe) -> Iterator["RecordedFrames | None"]:
    from depth_completion_ros.training.recorded_frames import stored_frames
    from depth_completion_ros.training.sources import data_path

    add_trial_options(parser := argparse.ArgumentParser(), FOR_COMPLETING)
    defaults = vars(parser.parse_args([]))
    if recipe.data.kind != "recording":
        refuse(options, [name for name in defaults if getattr(options, name) != defaults[name]], "a recording")
        yield None
        return
    # `train`'s --model and --device are not the recording's.
    reading = {name: getattr(options, name) for name in defaults}
    path, sensor = data_path(recipe), recipe.network.sensor
    of_source = argparse.Namespace(**reading, path=path, seed=recipe.seed, split=None)
    with open_source(of_source, default_model(sensor), "train") as source:
        if source.sensor and source.sensor != sensor:
            raise BadInputError(
                f"The recipe {options.config} is for a {sensor}, and {path} is a {source.sensor}'s. "
                f"Use a recipe such as {default_model(source.sensor)}."
            )
        with stored_frames(
            source.trials, source.length, MOST_TRAINING_FRAMES, recipe.network.traits.takes == "scan"
        ) as frames:
            yield frames


def execute(options: argparse.Namespace) -> None:
    overrides = options.set + ([f"start={json.dumps(options.model)}"] if options.model else [])
    refuse_repeats(overrides)
    request = read_request(options.config, overrides)
    require_torch("Training")
    with uninterrupted():
        from depth_completion_ros.training.device import training_device
        from depth_completion_ros.training.loop import train
        from depth_completion_ros.training.planning import plan_run
        from depth_completion_ros.training.sources import open_samples

    folder = options.output or Path("runs", Path(options.config).stem)
    recipe, device = plan_run(request, folder, kind_of_data), training_device(options.device)
    with recorded_frames(options, recipe) as frames:
        weights = train(recipe, *open_samples(recipe, device, frames), folder, device)
    if os.environ.get("RANK", "0") == "0":
        print(f"Wrote {weights}. Use it as `model`, or run `depth-completion export` on it to do without torch.")
