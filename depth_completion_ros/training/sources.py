"""The training and validation samples that a recipe names."""

from pathlib import Path
from typing import Any

import torch

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.recordings.datasets.discovery import open_dataset
from depth_completion_ros.simulation.examples import ProceduralExamples, ProceduralScans, Scenery, SimulatedSensor
from depth_completion_ros.training.config import Recipe
from depth_completion_ros.training.real_frames import WithRealFrames
from depth_completion_ros.training.recorded_frames import RecordedFrames, examples_for
from depth_completion_ros.training.samples import Samples, samples_for


def procedural_examples(recipe: Recipe, seed: str, device: torch.device) -> Any:
    network, data = recipe.network, recipe.data
    scenery = {"seed": seed, **data.model_dump(include={"scenes", "outdoor_share", "off_road_share"})}
    if network.traits.takes == "scan":
        return ProceduralScans(recipe.crop, Scenery(**scenery))
    sensor: SimulatedSensor = (
        "points" if network.traits.takes == "points" else "lidar" if network.sensor == "LiDAR" else "depth_camera"
    )
    return ProceduralExamples(sensor, recipe.crop, device=str(device) if data.render_on_gpu else "cpu", **scenery)


def data_path(recipe: Recipe) -> Path:
    if recipe.data.path is None:
        raise BadInputError(f"This recipe's data.kind is {recipe.data.kind}. Add: --set data.path=FOLDER")
    return recipe.data.path.expanduser()


def open_samples(
    recipe: Recipe, device: torch.device, recorded: RecordedFrames | None = None
) -> tuple[Samples, Samples]:
    data = recipe.data
    # Validation draws the same frames every time, and scores against the truth.
    # Obstacles whose depth cannot be known would swamp its score.
    plain = recipe.augmentation.model_copy(update={"camera_faults_chance": 0.0, "lost_surfaces_chance": 0.0})
    for_validation = recipe.model_copy(
        update={"seed": 0, "augmentation": plain, "data": data.model_copy(update={"reuse": 1, "target": "truth"})}
    )
    if data.kind == "procedural":
        training, validation = (
            procedural_examples(recipe, seed, device) for seed in (f"training {recipe.seed}", "validation")
        )
        if data.real_frames:
            training = WithRealFrames(training, data.real_frames.expanduser(), recipe.crop, recipe.seed)
        return samples_for(training, recipe, endless=True), samples_for(validation, for_validation, endless=True)
    if recorded:
        training, validation = (examples_for(part, recipe.network) for part in (recorded.training, recorded.validation))
    else:
        training, validation = (open_dataset(data_path(recipe), data.kind, split) for split in ("train", "val"))
    return samples_for(training, recipe, endless=False), samples_for(validation, for_validation, endless=False)
