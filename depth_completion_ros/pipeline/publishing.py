"""All that a node publishes, for the nodes and for `run` alike."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.names import camera_of_role, under_camera
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.frame import Bundle
from depth_completion_ros.pipeline.messages.encoding import Encoder
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.outputs import LIKELY_TYPES, OUTPUT_TYPES, Outputs
from depth_completion_ros.pipeline.scans.outputs import SCAN_TYPES, scan_fields, scan_messages


def output_types(input_roles: Iterable[str], completer: Completer) -> dict[str, str]:
    """The type of each output, by its topic relative to the node's name."""
    cameras = [name for role in input_roles if (name := camera_of_role(role))] or [""]
    types = {topic: OUTPUT_TYPES[leaf] for name in cameras for leaf, topic in under_camera(name, OUTPUT_TYPES).items()}
    if completer.sensor == "depth camera":
        return types | LIKELY_TYPES
    return types | SCAN_TYPES if completer.takes_scans else types


class Publication:
    """One bundle's outputs."""

    def __init__(self, bundle: Bundle, completer: Completer, settings: Any) -> None:
        self._completer, self._settings = completer, settings
        self.cameras = [Outputs(frame, completer, settings.depth_encoding) for frame in bundle.frames]
        self.links: list[Link] = [link for frame in bundle.frames for link in frame.links]
        self._colouring = self.cameras or [Outputs(frame, completer) for frame in bundle.colour_frames]
        self.scan = bundle.scan if completer.takes_scans else None

    def messages(self, encoder: Encoder, wanted: Collection[str]) -> Iterator[tuple[str, Message]]:
        for outputs in self.cameras:
            yield from outputs.messages(encoder, wanted)
        if self.scan:
            yield from scan_messages(self.scan, self._completer, self._settings, encoder, wanted, self._colouring)

    def scan_fields(self) -> dict[str, Array]:
        assert self.scan
        return scan_fields(self.scan, self._completer, self._settings, self._colouring)

    @property
    def coverage(self) -> float:
        """The share of pixels with depth, in the cameras whose depth was needed; else NaN."""
        shares = [share for outputs in self.cameras if np.isfinite(share := outputs.coverage)]
        return float(np.mean(shares)) if shares else np.nan
