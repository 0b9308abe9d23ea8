"""A frame into the output messages that somebody wants."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from depth_completion_ros.base.arrays import NAN, Array, is_measured
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.names import under_camera
from depth_completion_ros.base.visualisation import before_and_after, encoded
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.measurements import NO_COLOUR
from depth_completion_ros.pipeline.frame import Frame, LidarFrame
from depth_completion_ros.pipeline.messages.encoding import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    POINT_CLOUD,
    Encoder,
    packed_rgb,
    to_millimetres,
)
from depth_completion_ros.pipeline.messages.headers import Message

IMAGE_OUTPUTS = ("depth", "contour", "uncertainty", "sparse", "dense")
LAYER_OF_CLOUD = {"points": "depth", "likely/points": "likely"}
# Relative to the node's name, and with several cameras to the camera's.
OUTPUT_TYPES = {
    **{
        f"{name}/{leaf}": kind
        for name in IMAGE_OUTPUTS
        for leaf, kind in (("camera_info", CAMERA_INFO), ("image", IMAGE))
    },
    "points": POINT_CLOUD,
    "preview/image": IMAGE,
    "preview/compressed": COMPRESSED_IMAGE,
}
# A depth camera's alone: for a LiDAR they would repeat its depth.
LIKELY_TYPES = {"likely/camera_info": CAMERA_INFO, "likely/image": IMAGE, "likely/points": POINT_CLOUD}
PREVIEW_SIDE_PX = 960


class Outputs:
    """Runs the network only once something that needs it is asked for."""

    def __init__(self, frame: Frame, completer: Completer | None, depth_encoding: str = "32FC1") -> None:
        self.frame, self._completer, self._depth_encoding = frame, completer, depth_encoding

    @cached_property
    def completion(self) -> Completion:
        assert self._completer
        return self.frame.complete(self._completer)

    @property
    def coverage(self) -> float:
        """The share of pixels with depth; NaN if the network was not needed."""
        return float(np.isfinite(self.completion.depth[::4, ::4]).mean()) if "completion" in vars(self) else np.nan

    def messages(self, encoder: Encoder, wanted: Collection[str]) -> Iterator[tuple[str, Message]]:
        frame = self.frame
        header = encoder.header(frame.stamp, frame.frame_id)
        topics = under_camera(frame.name, OUTPUT_TYPES | LIKELY_TYPES)
        for name in (*IMAGE_OUTPUTS, "likely"):
            image_topic, info_topic = topics[f"{name}/image"], topics[f"{name}/camera_info"]
            image = encoder.image(header, self._image(name)) if image_topic in wanted else None
            if info_topic in wanted:
                yield info_topic, self._camera_info(encoder, header)
            if image is not None:
                yield image_topic, image
        for name, layer in LAYER_OF_CLOUD.items():
            if topics[name] in wanted and frame.camera:
                yield topics[name], encoder.cloud(header, self.cloud_fields(frame.camera, layer))
        if (topic := topics["preview/image"]) in wanted:
            yield topic, encoder.image(header, self.preview)
        if (topic := topics["preview/compressed"]) in wanted:
            yield topic, encoder.compressed(header, "bgr8; jpeg compressed bgr8", encoded(self.preview, ".jpg"))

    def color_messages(self, encoder: Encoder) -> Iterator[tuple[str, Message]]:
        """The colour image on the depth's own pixels and stamp, as an RGB-D camera would give the two."""
        if (rgb := self.frame.rgb) is not None:
            header = encoder.header(self.frame.stamp, self.frame.frame_id)
            topics = under_camera(self.frame.name, ["color/camera_info", "color/image"]).values()
            yield from zip(topics, (self._camera_info(encoder, header), encoder.image(header, rgb)), strict=True)

    def _camera_info(self, encoder: Encoder, header: Message) -> Message:
        # ROS marks an uncalibrated camera by a K of zeros.
        frame = self.frame
        camera = frame.camera or Camera(frame.measured.shape[1], frame.measured.shape[0], 0, 0, 0, 0)
        return encoder.camera_info(header, camera)

    def _image(self, name: str) -> Array:
        if name == "sparse":
            return np.where(self.frame.measured == 0, NAN, self.frame.measured)
        image: Array = getattr(self.completion, name)
        return to_millimetres(image) if name in ("depth", "likely") and self._depth_encoding == "16UC1" else image

    def cloud_fields(self, camera: Camera, layer: str = "depth") -> dict[str, Array]:
        """The cloud of `depth`, `likely` or `dense`: float32 [H, W] each. The last two say what was `measured`."""
        frame, depth = self.frame, getattr(self.completion, layer)
        fields = dict(zip("xyz", camera.back_project(np.where(np.isinf(depth), NAN, depth)), strict=True))
        if not isinstance(frame, LidarFrame) or frame.read_rgb:
            # A frame that lacks its colour image is grey, so that the fields never change.
            rgb = np.full((*depth.shape, 3), NO_COLOUR, np.uint8) if frame.rgb is None else frame.rgb
            fields["rgb"] = packed_rgb(rgb)
        if layer != "depth":
            fields["measured"] = (is_measured(frame.measured) & np.isfinite(self.completion.depth)).astype(np.float32)
        return fields

    @cached_property
    def preview(self) -> Array:
        layer = "depth" if self._completer and self._completer.sensor == "LiDAR" else "likely"
        completed, contour = getattr(self.completion, layer), self.completion.contour
        return before_and_after(self.frame.measured, completed, layer, contour, self.frame.rgb, PREVIEW_SIDE_PX)
