"""What each model is, and the file that a `model` setting means."""

from pathlib import Path
from typing import Literal, NamedTuple

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import Sensor

MODELS_FOLDER = Path(__file__).resolve().parents[1] / "models"
MODEL_SUFFIXES = (".onnx", ".safetensors")
BESIDE_DEPTH = ("contour_probability", "relative_error")

Intake = Literal["image", "points", "scan", "cells"]


class Traits(NamedTuple):
    """Of a kind of network, whatever its sizes. `shipped` names the weights that come with it, and their recipe."""

    shipped: str
    sensor: Sensor
    takes: Intake
    output_names: tuple[str, ...]
    is_default: bool = True
    comfortable_pixels: int = 450_000
    """Larger images are shrunk for the network."""
    knows_camera_faults: bool = False
    """Whether it has learned a depth camera's empty margins, shadows and ghosts, and leans on colour for them."""
    gains_from_gpu: bool = True
    gains_from_float16: bool = False
    """The others are too small, or carry depth itself in their features."""


KINDS = {
    "anchored": Traits("lidar", "LiDAR", "image", ("dense", *BESIDE_DEPTH), gains_from_float16=True),
    # Most of its work comes before and after the network, and stays on the CPU.
    "scan": Traits("lidar_scan", "LiDAR", "scan", ("features",), gains_from_gpu=False),
    "points": Traits("lidar_points", "LiDAR", "points", ("relative_depth", *BESIDE_DEPTH)),
    "guided": Traits("rgbd", "depth camera", "image", ("dense", *BESIDE_DEPTH), knows_camera_faults=True),
    "holes": Traits("rgbd_holes", "depth camera", "cells", ("obstacle_probability",)),
    "siunet": Traits("siunet", "LiDAR", "image", ("dense",), is_default=False),
    # It sees across a large hole only in a small image.
    "den": Traits("den", "depth camera", "image", ("dense",), is_default=False, comfortable_pixels=110_000),
}
SHIPPED = {traits.shipped: traits for traits in KINDS.values()}


def default_networks(sensor: Sensor) -> dict[Intake, str]:
    return {traits.takes: name for name, traits in SHIPPED.items() if traits.is_default and traits.sensor == sensor}


def default_model(sensor: Sensor) -> str:
    """The name that stands for all of a sensor's default networks."""
    return default_networks(sensor)["image"]


def sensor_of_shipped(model: str | None) -> Sensor | None:
    return SHIPPED[model].sensor if model in SHIPPED else None


def model_files(model: str | Path) -> dict[str, Path]:
    """The model's files by suffix: a shipped name may have both forms, a path is taken as it is."""
    if isinstance(model, str) and model in SHIPPED:
        forms = {suffix: MODELS_FOLDER / f"{model}{suffix}" for suffix in MODEL_SUFFIXES}
        found = {suffix: path for suffix, path in forms.items() if path.is_file()}
        if not found:
            raise BadInputError(
                f"The weights of '{model}' are missing from {MODELS_FOLDER}. Install the package again."
            )
        return found
    path = Path(model).expanduser()
    if not path.is_file():
        raise BadInputError(
            f"There is no model '{model}'. Give one of {', '.join(SHIPPED)}, "
            "or the path of a .onnx or .safetensors file."
        )
    if path.suffix not in MODEL_SUFFIXES:
        raise BadInputError(f"{path} is neither .onnx nor .safetensors. Pickled weights are never loaded.")
    return {path.suffix: path}


def trainable_weights(model: str | Path) -> Path:
    files = model_files(model)
    if ".safetensors" not in files:
        raise BadInputError(f"{model} is an ONNX file. Give the .safetensors file that it was exported from.")
    return files[".safetensors"]
