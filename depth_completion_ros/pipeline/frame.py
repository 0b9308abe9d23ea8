"""What a sensor's messages are assembled into: measurements, with their geometry."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.names import view_frame
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.occlusion import without_see_through
from depth_completion_ros.geometry.projection import Returns, project, transformed
from depth_completion_ros.geometry.transforms import Link, is_identity
from depth_completion_ros.images.measurements import checked_image
from depth_completion_ros.pipeline.scans.sweep import Sweep

if TYPE_CHECKING:
    from depth_completion_ros.scans.scan import Scan


@dataclass(frozen=True)
class ImageFrame:
    """A depth camera's image, or one of a LiDAR's returns. `measured` is float32 metres with 0 for none."""

    stamp: int
    frame_id: str
    camera: Camera | None
    measured: Array
    links: tuple[Link, ...]
    rgb: Array | None = None
    name: str = ""
    past: Past = field(default_factory=Past)
    coarse: "ImageFrame | None" = None
    """The frame at the depth's own, smaller size, if `measured` merely repeats its pixels. It has the `past`."""

    def at_size_of(self, shape: tuple[int, ...], camera: Camera | None, rgb: Array | None) -> "ImageFrame":
        """The same view in a larger colour image."""
        measured = cv2.resize(self.measured, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return replace(self, camera=camera, measured=measured, rgb=rgb, past=Past(), coarse=self)

    def complete(self, completer: Completer) -> Completion:
        if (coarse := self.coarse) is None:
            return completer.complete_after(self.past, checked_image(self.measured, self.rgb), self.camera)
        # A black colour image counts as none, and still gives the size.
        larger_rgb = np.zeros((*self.measured.shape, 3), np.uint8) if self.rgb is None else self.rgb
        return completer.complete_after(coarse.past, checked_image(coarse.measured, larger_rgb), coarse.camera)


class ScanFrame:
    """One sweep, which is completed once however many cameras look at it."""

    def __init__(self, sweep: Sweep, past: Past) -> None:
        self.sweep, self.cloud, self.past = sweep, sweep.cloud, past
        self._completed: tuple[Completer, Scan] | None = None

    def complete(self, completer: Completer) -> "Scan":
        if self._completed is None or self._completed[0] is not completer:
            scan = completer.complete_scan_after(self.past, self.cloud.points, self.cloud.beam_labels())
            self._completed = completer, scan
        return self._completed[1]


@dataclass(frozen=True)
class LidarFrame:
    """A sweep as one camera sees it. `pose` is the camera's from the LiDAR's frame. The only camera has no `name`."""

    stamp: int
    frame_id: str
    camera: Camera
    scan: ScanFrame
    pose: Array
    links: tuple[Link, ...]
    name: str = ""
    read_rgb: Callable[[], Array | None] | None = None
    """None for a camera that has no colour topic."""

    @cached_property
    def rgb(self) -> Array | None:
        return self.read_rgb() if self.read_rgb else None

    @cached_property
    def returns(self) -> Returns:
        return project(transformed(self.pose, self.scan.cloud.points), self.camera)

    @cached_property
    def measured(self) -> Array:
        return self.returns.image(self.camera.shape)

    def network_input(self, kept: Array | None = None) -> Array:
        """For a model that takes images: the returns, or those of the cloud's points that the mask `kept` keeps."""
        measured = self.measured if kept is None else self.returns.image(self.camera.shape, kept[self.returns.point])
        return without_see_through(measured, self.camera, self.pose[:3, 3])

    def complete(self, completer: Completer) -> Completion:
        if completer.takes_scans:
            return self.scan.complete(completer).seen_by(self.camera, self.pose, self.returns)
        return completer.complete(self.network_input())


Frame = ImageFrame | LidarFrame


def output_frames(node_name: str, parent: str, parent_from_camera: Array) -> tuple[str, tuple[Link, ...]]:
    """The optical frame that the outputs are in, and the static links that the node must publish."""
    own = node_name.strip("/").replace("/", "_") + "_optical_frame"
    links = () if is_identity(parent_from_camera) or not parent else (Link.from_pose(parent, own, parent_from_camera),)
    optical = own if links or not parent else parent
    return optical, (*links, Link.from_pose(optical, view_frame(node_name), np.transpose(BODY_FROM_OPTICAL)))
