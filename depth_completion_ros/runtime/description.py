"""A network's kind and sizes. Weights and recipes hold this, and it needs no torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import Sensor
from depth_completion_ros.base.validation import Strict, explain
from depth_completion_ros.networks.papers.bin_spacing import BinSpacing
from depth_completion_ros.runtime.catalogue import KINDS, Traits

# Version 2 differs only in the graph of a scan network's ONNX file, so other files are still written as 1.
FORMAT_VERSIONS = ("1", "2")

Width = Annotated[int, Field(ge=1, le=1024)]
Widths = Annotated[tuple[Width, ...], Field(min_length=3, max_length=7)]
Counts = tuple[Annotated[int, Field(ge=0, le=32)], ...]
# 0 close, 1 upright, 2 wide, 3 wider.
NeighbourSet = Annotated[int, Field(ge=0, le=3)]


class Description(Strict):
    """Only the fields are stored. The rest follows from them, so weights of any age have it."""

    additions: ClassVar[set[str]] = {"standing", "false_matches"}
    """Training may start from weights that lack these parts."""

    kind: str

    @property
    def traits(self) -> Traits:
        return KINDS[self.kind]

    @property
    def sensor(self) -> Sensor:
        return self.traits.sensor

    @property
    def size_multiple(self) -> int:
        """The height and width of the network's input must be multiples of this."""
        raise NotImplementedError


class Anchored(Description):
    kind: Literal["anchored"] = "anchored"
    widths: Widths = (16, 32, 48, 64, 64)
    encoder: Counts = (0, 1, 2, 2, 4)
    decoder: Counts = (1, 2, 2, 2, 0)
    colour: bool = False

    @property
    def sensor(self) -> Sensor:
        return "depth camera" if self.colour else "LiDAR"

    @property
    def size_multiple(self) -> int:
        return int(2 ** len(self.widths))

    @model_validator(mode="after")
    def _one_entry_a_level(self) -> "Anchored":
        if not len(self.widths) == len(self.encoder) == len(self.decoder):
            raise ValueError("widths, encoder and decoder need one entry for each level")
        return self


class Guided(Description):
    kind: Literal["guided"] = "guided"
    widths: tuple[Width, Width, Width, Width, Width] = (16, 16, 32, 64, 80)
    standing: bool = False
    """Whether it can carry the floor's depth up an object of any height."""

    @property
    def size_multiple(self) -> int:
        return 32


class Holes(Description):
    kind: Literal["holes"] = "holes"
    widths: Widths = (16, 24, 40, 64)
    false_matches: bool = False
    """Whether its output has a second channel, with the chance that a measurement is false."""

    @property
    def size_multiple(self) -> int:
        return int(2 ** len(self.widths))


class Points(Description):
    kind: Literal["points"] = "points"
    width: int = Field(96, ge=1, le=1024)
    link_width: int = Field(32, ge=4, le=256, multiple_of=4)
    query_width: int = Field(32, ge=2, le=256, multiple_of=2)
    exchanges: tuple[NeighbourSet, ...] = Field((0, 0, 3, 1, 2, 0, 1, 0, 1), min_length=1, max_length=32)

    @property
    def size_multiple(self) -> int:
        return 2


class ScanCells(Description):
    kind: Literal["scan"] = "scan"
    widths: tuple[Width, Width, Width] = (16, 16, 32)

    @property
    def size_multiple(self) -> int:
        return 4


class Siunet(Description):
    kind: Literal["siunet"] = "siunet"
    widths: Widths = (16, 32, 48, 64, 96)
    sparse: bool = True
    relative: bool = False

    @property
    def size_multiple(self) -> int:
        return int(2 ** (len(self.widths) - 1))


class Den(Description):
    kind: Literal["den"] = "den"
    widths: Widths = (16, 24, 40, 64, 96)
    shared: Widths = (4, 8, 16, 24, 32)
    bins: int = Field(48, ge=4, le=512)
    nearest_m: float = Field(0.2, gt=0)
    farthest_m: float = Field(16.0, gt=0)
    discriminated: Counts = Field((2,), min_length=1)
    relative: bool = False
    interpolating: bool = False
    regression: bool = False

    @property
    def size_multiple(self) -> int:
        return int(2 ** (len(self.widths) - 1))

    @property
    def range_m(self) -> tuple[float, float]:
        return BinSpacing(self.bins, self.nearest_m, self.farthest_m).range_m

    @model_validator(mode="after")
    def _parts_fit(self) -> "Den":
        if len(self.shared) != len(self.widths) or any(a >= b for a, b in zip(self.shared, self.widths, strict=True)):
            raise ValueError("shared needs one entry for each level, below that level's width")
        if max(self.discriminated) >= len(self.widths):
            raise ValueError("discriminated must name levels, counted from 0")
        if self.interpolating and len(self.widths) < 5:
            raise ValueError("interpolating needs five levels or more")
        if self.nearest_m >= self.farthest_m:
            raise ValueError("nearest_m must be below farthest_m")
        return self


Architecture = Annotated[Anchored | Guided | Holes | Points | ScanCells | Siunet | Den, Field(discriminator="kind")]


def to_metadata(architecture: Architecture, as_onnx: bool = False) -> dict[str, str]:
    version = FORMAT_VERSIONS[as_onnx and isinstance(architecture, ScanCells)]
    return {"format_version": version, "architecture": architecture.model_dump_json()}


def from_metadata(metadata: Mapping[str, str] | None, path: Path) -> Architecture:
    if not metadata or not {"format_version", "architecture"} <= metadata.keys():
        raise BadInputError(
            f"{path} names no architecture, so it is not this package's. "
            "Use a file from `depth-completion train`, `finetune` or `export`."
        )
    if metadata["format_version"] not in FORMAT_VERSIONS:
        raise BadInputError(
            f"{path} has format version {metadata['format_version']}, and this release reads "
            f"up to {FORMAT_VERSIONS[-1]}. Upgrade depth_completion_ros."
        )
    try:
        return TypeAdapter(Architecture).validate_json(metadata["architecture"])
    except ValidationError as error:
        raise BadInputError(f"{path} describes its network wrongly: {explain(error)}") from error
