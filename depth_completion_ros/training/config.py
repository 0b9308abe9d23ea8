"""A training recipe, and its layers: the shipped files, then the user's, then `--set`."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.validation import Strict, explain, read_yaml
from depth_completion_ros.runtime.description import Anchored, Architecture, Siunet

RECIPES_FOLDER = Path(__file__).resolve().parent / "recipes"
FRESH_STARTS = "kaiming", "interpolator"

Values = dict[str, Any]
Share = Annotated[float, Field(ge=0, le=1)]
Spacing = Annotated[float, Field(ge=1, le=256)]
Side = Annotated[int, Field(ge=8, le=2048)]


class Data(Strict):
    kind: Literal["procedural", "kitti", "synthia", "nyu", "scannet", "recording"] = Field(
        "procedural", description="The dataset. A recording is a bag, loose files or a PNG export."
    )
    path: Path | None = Field(None, description="Where it is. In place of procedural scenes, its kind is found out.")
    real_frames: Path | None = Field(
        None, description="A folder of N_color.jpg and N_depth.png, in mm, for 30 % of a camera's procedural views."
    )
    target: Literal["truth", "input"] = Field("truth", description="`input` trains on the sensor's own scan.")
    scenes: int = Field(6000, ge=1, description="Procedural scenes to draw views from.")
    outdoor_share: Share = Field(0.75, description="Outdoor scenes among them.")
    off_road_share: Share = Field(
        0.0, description="Forests, yards and halls among them, in place of streets and rooms."
    )
    reuse: int = Field(1, ge=1, le=64, description="Samples drawn from each procedural view, on average.")
    workers: int | None = Field(
        None, ge=0, description="Loader processes; by default none on a CPU, and up to 12 beside a GPU."
    )
    render_on_gpu: bool = Field(
        False, description="Render procedural views on CUDA, which needs the gpu-rendering extra."
    )


class Augmentation(Strict):
    sparsify: Literal["bernoulli", "lidar", "either", "points"] = Field(
        "either", description="How to make an input where the dataset has only dense depth."
    )
    points: int = Field(500, ge=1, description="Points kept by `sparsify: points`.")
    spacing_px: tuple[Spacing, Spacing] | None = Field(
        None, description="Thin every input until its points lie between these distances apart."
    )
    dropout_chance: Share = Field(0.0, description="Share of samples that lose input points.")
    dropout_max: float = Field(0.99, ge=0, lt=1, description="They lose from 0 up to this share.")
    dropout_spread: Literal["uniform", "logarithmic"] = Field(
        "uniform", description="`logarithmic` visits very sparse inputs more often."
    )
    depth_noise: float = Field(0.0, ge=0, description="Gaussian noise, as a share of the depth.")
    uniform_noise_m: float = Field(0.0, ge=0, description="Half the width of uniform noise.")
    intensity_drop_off: Share = Field(0.0, description="Chance of losing a return of no intensity.")
    holes_chance: Share = Field(0.0, description="Share of samples with holes cut in.")
    camera_faults_chance: Share = Field(
        0.0, description="Share of samples with a depth camera's shadows, ghosts, drop-outs and poor colour."
    )
    lost_surfaces_chance: Share = Field(
        0.0, description="Share of samples in which a depth camera loses whole surfaces and objects."
    )
    panels_chance: Share = Field(
        0.0, description="Share of those in which it also loses a strip of the background, behind a nearer object."
    )
    no_colour_chance: Share = Field(0.0, description="Share of samples with flat grey for colour.")
    flip: bool = Field(True, description="Mirror half of the samples.")


class Loss(Strict):
    norm: Literal["l1", "l2"] = Field("l1", description="SIUNet's error: MAE or RMSE.")
    depth_weight: float = Field(1.0, ge=0, description="SIUNet's w_d, and the weight of DEN's reconstruction loss.")
    contour_weight: float = Field(1.0, ge=0, description="SIUNet's w_c; 0 turns auxiliary learning off.")
    squared_weight: float = Field(0.0, ge=0, description="The anchored network's squared-error term.")
    too_far_weight: float = Field(
        0.25, ge=0, description="Its extra cost, and the point and scan networks', for a pixel placed too far away."
    )
    relative_weight: float = Field(0.0, ge=0, description="DEN's relative error in holes, which its paper lacks.")
    side_weight: float = Field(0.1, ge=0, description="Of DEN's self, cycle and adversarial losses.")
    side_share: float = Field(1.0, gt=0, le=1, description="Share of DEN's batch in its self and cycle passes.")


class Recipe(Strict):
    format_version: Literal[1] = Field(1, description="This file's format.")
    extends: str | None = None
    """The shipped recipe that its files end at, or an empty name. Checkpoints of 0.3.0 and before have None."""
    network: Architecture = Field(
        Anchored(), description="`kind` (anchored, guided, holes, points, scan, siunet, den) and its sizes."
    )
    start: str = Field("kaiming", description="`kaiming`, `interpolator` (SIUNet), or a model to go on from.")
    layers: Literal["all", "last_three"] = Field("all", description="What is trained.")
    seed: int = Field(0, ge=0, description="Seeds weights, scenes and augmentation.")
    steps: int | None = Field(None, ge=1, description="Length of the run, or:")
    epochs: int | None = Field(None, ge=1, description="passes over a dataset on disk.")
    batch: int = Field(4, ge=1, description="Samples a step, in each process.")
    crop: tuple[Side, Side] = Field(
        (160, 224),
        description="Height and width of a sample, in pixels or a scan's cells; for the point network, of a street.",
    )
    optimiser: Literal["adam", "muon"] = Field("muon", description="Muon leaves heads and biases to Adam.")
    learning_rate: float = Field(2e-3, gt=0, description="The peak rate.")
    warm_up_steps: int = Field(100, ge=0, description="Steps up to the peak.")
    decay_share: Share = Field(0.6, description="The last share of the run, over which the rate falls to 0.")
    precision: Literal["auto", "float32", "bfloat16"] = Field("auto", description="`auto` is mixed on CUDA only.")
    compile: bool = Field(False, description="Use torch.compile, which needs a C++ compiler.")
    cuda_graph: bool = Field(
        False, description="On CUDA, replay each step as a graph, which spares the CPU thousands of calls."
    )
    checkpoint_every: int = Field(500, ge=1, description="Steps between checkpoints, each with a validation.")
    validation_frames: int = Field(32, ge=1, description="Frames in a validation.")
    data: Data = Data()
    augmentation: Augmentation = Augmentation()
    loss: Loss = Loss()

    @model_validator(mode="after")
    def _consistent(self) -> "Recipe":
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give either steps or epochs")
        if self.epochs and self.data.kind == "procedural":
            raise ValueError("procedural scenes never end: give steps in place of epochs")
        if self.network.traits.takes == "scan" and self.data.kind not in ("procedural", "recording"):
            raise ValueError("the scan network trains on procedural scans, or on a recording of clouds")
        if self.network.traits.takes == "cells" and self.data.kind != "procedural":
            raise ValueError("the hole network trains on procedural scenes, because no dataset labels what holes hide")
        if any(side % self.network.size_multiple for side in self.crop):
            raise ValueError(f"this network needs a crop in multiples of {self.network.size_multiple}")
        if (self.layers == "last_three" or self.start == "interpolator") and not isinstance(self.network, Siunet):
            raise ValueError("`layers: last_three` and `start: interpolator` are for SIUNet")
        return self


class Request(NamedTuple):
    """What the user states, and the name of the `shipped` recipe below that, or an empty one."""

    name: str
    shipped: str
    in_files: Values
    overrides: Values

    @property
    def values(self) -> Values:
        return layered(self.in_files, self.overrides)

    def on_top_of(self, base: Values) -> Recipe:
        try:
            return Recipe.model_validate(layered(base, self.values) | {"extends": self.shipped})
        except ValidationError as error:
            raise BadInputError(f"Recipe {self.name}: {explain(error)}") from error


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(RECIPES_FOLDER.glob("*.yaml"))}


def dotted(values: Values, prefix: str = "") -> Values:
    """By names such as `data.path`."""
    flat: Values = {}
    for name, value in values.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return flat


def merged(base: Values, changes: Values) -> Values:
    nested = {
        name: merged(base[name], value)
        for name, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(name), dict)
    }
    return {**base, **changes, **nested}


def layered(base: Values, changes: Values) -> Values:
    """A length in steps replaces one in epochs, and the other way round."""
    has_length = changes.get("steps") or changes.get("epochs")
    return merged(base | {"steps": None, "epochs": None} if has_length else base, changes)


def no_such_recipe(name: str) -> BadInputError:
    return BadInputError(f"There is no recipe '{name}'. Give a YAML file, or one of {', '.join(shipped_recipes())}.")


def shipped_values(name: str) -> Values:
    if not name:
        return {}
    if name not in shipped_recipes():
        raise no_such_recipe(name)
    values = read_yaml(shipped_recipes()[name])
    return layered(shipped_values(values.pop("extends", "")), values)


def read_files(name: str, folder: Path, seen: tuple[Path, ...] = ()) -> tuple[str, Values]:
    """The name at which the user's files end, and their values."""
    if not (path := folder / name).is_file():
        if not name.isidentifier():
            raise no_such_recipe(name)
        return name, {}
    if path.resolve() in seen:
        raise BadInputError(f"{path} extends itself. Remove one `extends` line.")
    values = read_yaml(path)
    if "extends" not in values:
        return "", values
    shipped, below = read_files(str(values.pop("extends")), path.parent, (*seen, path.resolve()))
    return shipped, layered(below, values)


def read_override(override: str) -> Values:
    name, equals, text = override.partition("=")
    try:
        value = YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        equals = ""
    if not equals:
        raise BadInputError(f"'{override}' is not NAME=VALUE, as in steps=1000 or crop=[128,160].")
    if name == "extends":
        raise BadInputError("`extends` belongs in a recipe's file. Name that recipe in place of this one.")
    for key in reversed(name.split(".")):
        value = {key: value}
    return dict(value)


def read_request(name: str, overrides: Sequence[str] = ()) -> Request:
    """`name` is a file or a shipped recipe; each override is like `data.path=/data/kitti`."""
    return Request(name, *read_files(name, Path()), reduce(merged, map(read_override, overrides), {}))


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """As it is written, without a look at its data or its start."""
    request = read_request(name, overrides)
    return request.on_top_of(shipped_values(request.shipped))
