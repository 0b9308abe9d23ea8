"""What the network is given: one image of measurements, with its geometry."""

from dataclasses import dataclass

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.occlusion import without_see_through
from depth_completion_ros.geometry.projection import Returns
from depth_completion_ros.geometry.transforms import Link, is_identity
from depth_completion_ros.messages.clouds import Cloud
from depth_completion_ros.names import view_frame


@dataclass(frozen=True)
class Frame:
    """`measured` is float32 metres with 0 for none. `notes` say what the frame had to do without."""

    stamp: int
    frame_id: str
    camera: Camera | None
    measured: Array
    links: tuple[Link, ...]
    notes: tuple[str, ...] = ()
    rgb: Array | None = None
    cloud: Cloud | None = None
    returns: Returns | None = None
    lidar_origin: Array | None = None

    def network_input(self, measured: Array | None = None) -> Array:
        """The frame's measurements, or a part of them, as the network is to get them."""
        measured = self.measured if measured is None else measured
        if self.camera is None or self.lidar_origin is None:
            return measured
        return without_see_through(measured, self.camera, self.lidar_origin)


def output_frames(node_name: str, parent: str, parent_from_camera: Array) -> tuple[str, tuple[Link, ...]]:
    """The optical frame that the outputs are in, and the static links that the node must publish."""
    own = node_name.strip("/").replace("/", "_") + "_optical_frame"
    links = () if is_identity(parent_from_camera) or not parent else (Link.from_pose(parent, own, parent_from_camera),)
    optical = own if links or not parent else parent
    return optical, (*links, Link.from_pose(optical, view_frame(node_name), np.transpose(BODY_FROM_OPTICAL)))
