"""The training and validation samples that a recipe names."""

import torch

from depth_completion_ros.datasets.discovery import open_dataset
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.inference.architecture import Architecture, Points, uses_colour
from depth_completion_ros.training.config import Recipe
from depth_completion_ros.training.procedural.examples import ProceduralExamples, Sensor
from depth_completion_ros.training.samples import Samples


def sensor_for(network: Architecture) -> Sensor:
    return "points" if isinstance(network, Points) else "depth_camera" if uses_colour(network) else "lidar"


def open_samples(recipe: Recipe, device: torch.device) -> tuple[Samples, Samples]:
    data = recipe.data
    # Validation draws the same frames every time, and scores against the truth.
    for_validation = recipe.model_copy(
        update={"seed": 0, "data": data.model_copy(update={"reuse": 1, "target": "truth"})}
    )
    if data.kind == "procedural":
        training, validation = (
            ProceduralExamples(
                sensor_for(recipe.network),
                recipe.crop,
                seed=seed,
                scenes=data.scenes,
                outdoor_share=data.outdoor_share,
                device=str(device) if data.render_on_gpu else "cpu",
            )
            for seed in (f"training {recipe.seed}", "validation")
        )
        return Samples(training, recipe, endless=True), Samples(validation, for_validation, endless=True)
    if data.path is None:
        raise BadInputError(f"This recipe trains on {data.kind}. Add: --set data.path=FOLDER")
    path = data.path.expanduser()
    return (
        Samples(open_dataset(path, data.kind, "train"), recipe, endless=False),
        Samples(open_dataset(path, data.kind, "val"), for_validation, endless=False),
    )
