"""All that a node publishes, for the nodes and for `run` alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.names import camera_of_role, under_camera
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.frame import Frame
from depth_completion_ros.pipeline.messages.encoding import Encoder
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.outputs import LIKELY_TYPES, OUTPUT_TYPES, Outputs
from depth_completion_ros.pipeline.scans.outputs import SCAN_TYPES, ScanOutputs


def output_types(input_roles: Iterable[str], completer: Completer) -> dict[str, str]:
    """The type of each output, by its topic relative to the node's name."""
    cameras = [name for role in input_roles if (name := camera_of_role(role))] or [""]
    types = {topic: OUTPUT_TYPES[leaf] for name in cameras for leaf, topic in under_camera(name, OUTPUT_TYPES).items()}
    if completer.sensor == "depth camera":
        return types | LIKELY_TYPES
    return types | SCAN_TYPES if completer.takes_scans else types


class Publication(NamedTuple):
    """All that one input message gives. Nothing is completed until an output that needs it is wanted."""

    stamp: int
    cameras: Sequence[Outputs]
    notes: tuple[str, ...] = ()
    """On what had to be done without."""
    scan: ScanOutputs | None = None
    follows_scan: bool = False
    """Its 360-degree cloud went ahead of its cameras."""

    def messages(self, encoder: Encoder, wanted: Collection[str]) -> Iterator[tuple[str, Message]]:
        for outputs in self.cameras:
            yield from outputs.messages(encoder, wanted)
        if self.scan:
            yield from self.scan.messages(encoder, wanted)

    @property
    def frames(self) -> list[Frame]:
        return [outputs.frame for outputs in self.cameras]

    @property
    def links(self) -> list[Link]:
        return [link for frame in self.frames for link in frame.links]

    @property
    def coverage(self) -> float:
        """The share of pixels with depth, in the cameras whose depth was needed; else NaN."""
        shares = [share for outputs in self.cameras if np.isfinite(share := outputs.coverage)]
        return float(np.mean(shares)) if shares else np.nan
