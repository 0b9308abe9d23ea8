"""A run's whole state in one safetensors file, replaced atomically."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.training.config import Recipe

CHECKPOINT_FORMAT_VERSION = "1"
# These may differ when a run resumes; any other change makes it another run.
ADJUSTABLE: dict[str, Any] = {
    "steps": True,
    "epochs": True,
    "decay_share": True,
    "compile": True,
    "cuda_graph": True,
    "precision": True,
    "checkpoint_every": True,
    "validation_frames": True,
    "data": {"path", "workers", "render_on_gpu"},
}


def save_checkpoint(
    path: Path, step: int, recipe: Recipe, network: torch.nn.Module, optimisers: Sequence[torch.optim.Optimizer]
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{index}/{name}": value for name, value in state.items()}
    metadata = {"format_version": CHECKPOINT_FORMAT_VERSION, "step": str(step), "recipe": recipe.model_dump_json()}
    with atomic_output(path, replace=True) as draft:
        draft.write_bytes(save({name: value.cpu().contiguous() for name, value in tensors.items()}, metadata))


def restore_checkpoint(
    path: Path, recipe: Recipe, network: torch.nn.Module, optimisers: Sequence[torch.optim.Optimizer]
) -> int:
    """Load the network and the optimisers, and return the number of steps done."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        tensors = load_file(path)
    except SafetensorError as error:
        raise BadInputError(f"{path} is damaged ({error}). Restore it, or train into another folder.") from error
    if metadata.get("format_version") != CHECKPOINT_FORMAT_VERSION or "recipe" not in metadata:
        raise BadInputError(
            f"{path} is no checkpoint of format {CHECKPOINT_FORMAT_VERSION}. Upgrade depth_completion_ros."
        )
    earlier, now = (
        one.model_dump(exclude=ADJUSTABLE) for one in (Recipe.model_validate(json.loads(metadata["recipe"])), recipe)
    )
    if changed := [name for name in now if now[name] != earlier[name]]:
        raise BadInputError(
            f"{path.parent} holds a run that differs in {', '.join(changed)}. Name another folder with -o."
        )

    weights = {name.removeprefix("network/"): value for name, value in tensors.items() if name.startswith("network/")}
    network.load_state_dict(weights)
    for number, optimiser in enumerate(optimisers):
        saved = optimiser.state_dict()
        for key, value in tensors.items():
            if key.startswith(f"optimiser/{number}/"):
                index, name = key.split("/")[2:]
                saved["state"].setdefault(int(index), {})[name] = value
        optimiser.load_state_dict(saved)
        # The file holds every tensor contiguously. In another layout than its weight's, the sums round differently.
        for weight, state in optimiser.state.items():
            for name, value in state.items():
                if value.shape == weight.shape:
                    state[name] = torch.empty_like(weight).copy_(value)
    return int(metadata["step"])
