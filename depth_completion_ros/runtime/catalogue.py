"""The shipped models, and finding the file that a `model` setting means."""

from pathlib import Path

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.runtime.description import Input

MODELS_FOLDER = Path(__file__).resolve().parents[1] / "models"
SHIPPED = ("lidar", "lidar_scan", "lidar_points", "rgbd", "rgbd_holes", "siunet", "den")
# Names that stand for several networks, one for each kind of input.
FAMILIES: dict[str, dict[Input, str]] = {"lidar": {"scan": "lidar_scan", "image": "lidar", "points": "lidar_points"}}
# A depth camera needs both. Its `model` takes the place of the one of its kind.
CAMERA_NETWORKS: dict[Input, str] = {"image": "rgbd", "cells": "rgbd_holes"}
SUFFIXES = (".onnx", ".safetensors")


def model_files(model: str | Path) -> dict[str, Path]:
    """The model's files by suffix: a shipped name may have both forms, a path is taken as it is."""
    if isinstance(model, str) and model in SHIPPED:
        forms = {suffix: MODELS_FOLDER / f"{model}{suffix}" for suffix in SUFFIXES}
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
    if path.suffix not in SUFFIXES:
        raise BadInputError(f"{path} is neither .onnx nor .safetensors. Pickled weights are never loaded.")
    return {path.suffix: path}


def trainable_weights(model: str | Path) -> Path:
    files = model_files(model)
    if ".safetensors" not in files:
        raise BadInputError(f"{model} is an ONNX file. Give the .safetensors file that it was exported from.")
    return files[".safetensors"]
