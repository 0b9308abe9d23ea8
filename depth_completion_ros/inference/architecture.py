"""Which network a set of weights belongs to. Weights files and training configs both hold this."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from depth_completion_ros.errors import BadInputError
from depth_completion_ros.inference.bin_spacing import BinSpacing
from depth_completion_ros.validation import Strict, explain

WEIGHTS_FORMAT_VERSION = 1

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(min_length=3, max_length=7)]
Counts = tuple[Annotated[int, Field(ge=0, le=32)], ...]
# 0 close, 1 upright, 2 wide, 3 wider.
NeighbourSet = Annotated[int, Field(ge=0, le=3)]


class Anchored(Strict):
    kind: Literal["anchored"] = "anchored"
    widths: Widths = (16, 32, 48, 64, 64)
    encoder: Counts = (0, 1, 2, 2, 4)
    decoder: Counts = (1, 2, 2, 2, 0)
    colour: bool = False

    @model_validator(mode="after")
    def _one_entry_a_level(self) -> "Anchored":
        if not len(self.widths) == len(self.encoder) == len(self.decoder):
            raise ValueError("widths, encoder and decoder need one entry for each level")
        return self


class Points(Strict):
    kind: Literal["points"] = "points"
    width: int = Field(96, ge=1, le=1024)
    link_width: int = Field(32, ge=4, le=256, multiple_of=4)
    query_width: int = Field(32, ge=2, le=256, multiple_of=2)
    exchanges: tuple[NeighbourSet, ...] = Field((0, 0, 3, 1, 2, 0, 1, 0, 1), min_length=1, max_length=32)


class Siunet(Strict):
    kind: Literal["siunet"] = "siunet"
    widths: Widths = (16, 32, 48, 64, 96)
    sparse: bool = True
    relative: bool = False


class Den(Strict):
    kind: Literal["den"] = "den"
    widths: Widths = (16, 24, 40, 64, 96)
    shared: Widths = (4, 8, 16, 24, 32)
    bins: int = Field(48, ge=4, le=512)
    nearest_m: float = Field(0.2, gt=0)
    farthest_m: float = Field(16.0, gt=0)

    @property
    def range_m(self) -> tuple[float, float]:
        return BinSpacing(self.bins, self.nearest_m, self.farthest_m).range_m

    @model_validator(mode="after")
    def _parts_fit(self) -> "Den":
        if len(self.shared) != len(self.widths) or any(a >= b for a, b in zip(self.shared, self.widths, strict=True)):
            raise ValueError("shared needs one entry for each level, below that level's width")
        if self.nearest_m >= self.farthest_m:
            raise ValueError("nearest_m must be below farthest_m")
        return self


Architecture = Annotated[Anchored | Points | Siunet | Den, Field(discriminator="kind")]


def uses_colour(architecture: Architecture) -> bool:
    return isinstance(architecture, Den) or (isinstance(architecture, Anchored) and architecture.colour)


def size_multiple(architecture: Architecture) -> int:
    """The network's input height and width must be multiples of this."""
    if isinstance(architecture, Points):
        return 2
    return int(2 ** (len(architecture.widths) - (not isinstance(architecture, Anchored))))


def to_metadata(architecture: Architecture) -> dict[str, str]:
    return {"format_version": str(WEIGHTS_FORMAT_VERSION), "architecture": architecture.model_dump_json()}


def from_metadata(metadata: Mapping[str, str] | None, path: Path) -> Architecture:
    if not metadata or not {"format_version", "architecture"} <= metadata.keys():
        raise BadInputError(
            f"{path} names no architecture, so it is not this package's. "
            "Use a file from `depth-completion train`, `finetune` or `export`."
        )
    if metadata["format_version"] != str(WEIGHTS_FORMAT_VERSION):
        raise BadInputError(
            f"{path} has format version {metadata['format_version']}, and this release reads "
            f"{WEIGHTS_FORMAT_VERSION}. Upgrade depth_completion_ros."
        )
    try:
        return TypeAdapter(Architecture).validate_json(metadata["architecture"])
    except ValidationError as error:
        raise BadInputError(f"{path} describes its network wrongly: {explain(error)}") from error
