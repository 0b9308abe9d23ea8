"""The recipe that a `train` command comes to: a new run's, or the one that its folder has stored."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.runtime.catalogue import trainable_weights
from depth_completion_ros.runtime.weights import load_network
from depth_completion_ros.training.checkpoint import differences, other_run, stored_recipe
from depth_completion_ros.training.config import FRESH_STARTS, Recipe, Request, dotted, layered, shipped_values
from depth_completion_ros.training.requirements import idle_settings, value_of

# These name data or holes to learn from. A run that went without them would not be the one that was asked for.
NEVER_IDLE = {"data.path", "data.real_frames", "augmentation.lost_surfaces_chance"}
# What `new_recipe` may have filled in.
FOUND_OUT: dict[str, Any] = {"network": True, "data": {"kind"}}

log = logging.getLogger(__name__)


def plan_run(request: Request, folder: Path, kind_of_data: Callable[[Path], str]) -> Recipe:
    stored = stored_recipe(folder)
    recipe = resumed_recipe(request, stored, folder) if stored else new_recipe(request, kind_of_data)
    check_idle_settings(request, recipe, stored)
    return recipe


def new_recipe(request: Request, kind_of_data: Callable[[Path], str]) -> Recipe:
    """What the user leaves open is taken from the data and from the weights to start from."""
    base = shipped_values(request.shipped)
    values = dotted(layered(base, request.values))
    kind_is_open = "data.kind" not in dotted(request.values) and values.get("data.kind", "procedural") == "procedural"
    if kind_is_open and isinstance(path := values.get("data.path"), str):
        base = layered(base, {"data": {"kind": kind_of_data(Path(path).expanduser())}})
    if isinstance(start := values.get("start"), str) and start not in FRESH_STARTS:
        architecture = load_network(trainable_weights(start))[1]
        if architecture.kind == values.get("network.kind"):
            # Other switches stay the recipe's, because an ablation is made of them.
            sizes = {name: value for name, value in architecture if not isinstance(value, bool)}
            additions = {name: True for name, value in architecture if name in architecture.additions and value}
            base = layered(base, {"network": sizes | additions})
    return request.on_top_of(base)


def resumed_recipe(request: Request, stored: Recipe, folder: Path) -> Recipe:
    """The stored recipe takes the shipped one's place, which a release may have changed or removed."""
    if request.shipped and stored.extends not in (None, request.shipped):
        raise BadInputError(
            f"{folder} holds a run of {stored.extends or 'your own recipe'}. Name that, or another folder with -o."
        )
    changed: list[str] = []
    with suppress(BadInputError):
        changed = differences(request.on_top_of(shipped_values(request.shipped)), stored)
    if "network.kind" in changed:  # the only sure sign of another recipe, where the run does not name its own
        raise other_run(folder, ["network.kind"])
    recipe = request.on_top_of(stored.model_dump(include=None if request.shipped else FOUND_OUT))
    if refused := differences(recipe, stored):
        raise other_run(folder, refused)
    if kept := [name for name in changed if name != "data.kind"]:
        log.info("%s keeps the %s that it began with.", folder, ", ".join(kept))
    return recipe


def check_idle_settings(request: Request, recipe: Recipe, stored: Recipe | None) -> None:
    """Only the user's own count. A stored run goes on, and so does a file that an earlier release took."""
    for name, what in dict(idle_settings(recipe)).items():
        if name not in dotted(request.values):
            continue
        is_stored = stored is not None and value_of(stored, name) == value_of(recipe, name)
        if not is_stored and (name in NEVER_IDLE or name in dotted(request.overrides)):
            raise BadInputError(f"{name} cannot act in {request.name}: it is for {what}. Leave it out.")
        log.warning("%s has no effect in this run: it is for %s.", name, what)
