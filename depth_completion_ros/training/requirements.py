"""What a recipe must be like for each of its settings to act."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

from depth_completion_ros.training.config import Recipe


class Requirement(NamedTuple):
    """Each of `names` acts only where `is_met`. `what` completes the words "it is for"."""

    section: str
    names: str
    what: str
    is_met: Callable[[Recipe], bool]


def for_networks(section: str, names: str, *kinds: str) -> Requirement:
    what = f"a network of kind {' or '.join(kinds)}"
    return Requirement(section, names, what, lambda recipe: recipe.network.kind in kinds)


ON_IMAGES = "anchored", "guided", "points", "siunet", "den"
REQUIREMENTS = (
    Requirement(
        "data", "path", "a data.kind such as recording or kitti", lambda recipe: recipe.data.kind != "procedural"
    ),
    Requirement(
        "data",
        "real_frames scenes outdoor_share off_road_share reuse render_on_gpu",
        "procedural scenes",
        lambda recipe: recipe.data.kind == "procedural",
    ),
    for_networks("data", "render_on_gpu", *ON_IMAGES, "holes"),
    for_networks("data", "target", *ON_IMAGES),
    Requirement("data", "real_frames", "a depth camera", lambda recipe: recipe.network.sensor == "depth camera"),
    Requirement(
        "augmentation",
        "lost_surfaces_chance no_colour_chance",
        "a depth camera",
        lambda recipe: recipe.network.sensor == "depth camera",
    ),
    for_networks("augmentation", "spacing_px holes_chance camera_faults_chance lost_surfaces_chance", *ON_IMAGES),
    Requirement(
        "augmentation", "panels_chance", "lost surfaces", lambda recipe: bool(recipe.augmentation.lost_surfaces_chance)
    ),
    for_networks("augmentation", "dropout_chance depth_noise uniform_noise_m intensity_drop_off", *ON_IMAGES, "scan"),
    Requirement(
        "augmentation",
        "sparsify points",
        "data that have only dense depth",
        lambda recipe: recipe.data.kind in ("synthia", "nyu"),
    ),
    Requirement("augmentation", "points", "sparsify: points", lambda recipe: recipe.augmentation.sparsify == "points"),
    Requirement(
        "augmentation",
        "dropout_max dropout_spread",
        "a dropout_chance above 0",
        lambda recipe: recipe.augmentation.dropout_chance > 0,
    ),
    for_networks("loss", "norm contour_weight", "siunet"),
    for_networks("loss", "depth_weight", "siunet", "den"),
    for_networks("loss", "squared_weight", "anchored"),
    for_networks("loss", "too_far_weight", "anchored", "guided", "points", "scan"),
    for_networks("loss", "relative_weight side_weight side_share", "den"),
)


def value_of(recipe: Recipe, name: str) -> object:
    """`name` is like `data.path`."""
    return reduce(getattr, name.split("."), recipe)


def idle_settings(recipe: Recipe) -> Iterator[tuple[str, str]]:
    """Those that differ from their defaults and cannot act, each with what it is for."""
    defaults = Recipe(steps=1)
    for section, names, what, is_met in REQUIREMENTS:
        for name in (f"{section}.{leaf}" for leaf in names.split()):
            if not is_met(recipe) and value_of(recipe, name) != value_of(defaults, name):
                yield name, what
