"""A run's whole state in one safetensors file, replaced atomically."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.base.validation import explain
from depth_completion_ros.training.config import Recipe, dotted

CHECKPOINT_NAME, CHECKPOINT_FORMAT_VERSION = "checkpoint.safetensors", "1"
# These may differ when a run resumes; any other change makes it another run.
ADJUSTABLE: dict[str, Any] = {
    "extends": True,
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


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format_version") != CHECKPOINT_FORMAT_VERSION or "recipe" not in metadata:
                raise BadInputError(
                    f"{path} is no checkpoint of format {CHECKPOINT_FORMAT_VERSION}. Upgrade depth_completion_ros."
                )
            yield file
    except SafetensorError as error:
        raise BadInputError(f"{path} is damaged ({error}). Restore it, or train into another folder.") from error
    except ValidationError as error:
        raise BadInputError(f"In the recipe of {path}, {explain(error)}. Upgrade depth_completion_ros.") from error


def stored_recipe(folder: Path) -> Recipe | None:
    if not (folder / CHECKPOINT_NAME).exists():
        return None
    with opened(folder / CHECKPOINT_NAME) as file:
        return Recipe.model_validate_json(file.metadata()["recipe"])


def differences(recipe: Recipe, stored: Recipe) -> list[str]:
    """The settings that make it another run."""
    now, earlier = (dotted(one.model_dump(exclude=ADJUSTABLE)) for one in (recipe, stored))
    return [name for name in now if now[name] != earlier.get(name)]


def other_run(folder: Path, changed: list[str]) -> BadInputError:
    return BadInputError(f"{folder} holds a run that differs in {', '.join(changed)}. Name another folder with -o.")


def restore_checkpoint(path: Path, network: torch.nn.Module, optimisers: Sequence[torch.optim.Optimizer]) -> int:
    """Load the network and the optimisers, and return the number of steps done."""
    with opened(path) as file:
        tensors, step = load_file(path), int(file.metadata()["step"])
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
    return step
