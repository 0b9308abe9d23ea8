"""A frame into the output messages that somebody wants."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.names import under_camera
from depth_completion_ros.base.pictures import depth_span, encoded, preview, scale_text, with_footnote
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

IMAGES = ("depth", "contour", "uncertainty", "sparse", "dense")
PREVIEW = "preview/compressed"
# Relative to the node's name, and with several cameras to the camera's.
OUTPUT_TYPES = {
    **{f"{name}/{leaf}": kind for name in IMAGES for leaf, kind in (("camera_info", CAMERA_INFO), ("image", IMAGE))},
    "points": POINT_CLOUD,
    PREVIEW: COMPRESSED_IMAGE,
}
PREVIEW_SIDE_PX = 960


class Outputs:
    """Runs the network only once something that needs it is asked for."""

    def __init__(self, frame: Frame, completer: Completer, depth_encoding: str = "32FC1") -> None:
        self.frame, self._completer, self._depth_encoding = frame, completer, depth_encoding

    @cached_property
    def completion(self) -> Completion:
        return self.frame.complete(self._completer)

    @property
    def coverage(self) -> float:
        """The share of pixels with depth; NaN if the network was not needed."""
        return float(np.isfinite(self.completion.depth[::4, ::4]).mean()) if "completion" in vars(self) else np.nan

    def messages(self, encoder: Encoder, wanted: Collection[str]) -> Iterator[tuple[str, Message]]:
        frame = self.frame
        header, topics = encoder.header(frame.stamp, frame.frame_id), under_camera(frame.name, OUTPUT_TYPES)
        for name in IMAGES:
            image_topic, info_topic = topics[f"{name}/image"], topics[f"{name}/camera_info"]
            image = encoder.image(header, self._image(name)) if image_topic in wanted else None
            if info_topic in wanted:
                yield info_topic, self._camera_info(encoder, header)
            if image is not None:
                yield image_topic, image
        if topics["points"] in wanted and frame.camera:
            yield topics["points"], encoder.cloud(header, self.cloud_fields(frame.camera))
        if topics[PREVIEW] in wanted:
            yield topics[PREVIEW], encoder.compressed(header, "bgr8; jpeg compressed bgr8", self._preview())

    def color_messages(self, encoder: Encoder) -> Iterator[tuple[str, Message]]:
        """The picture on the depth's own pixels and stamp, as an RGB-D camera would give the two."""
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
        return to_millimetres(image) if name == "depth" and self._depth_encoding == "16UC1" else image

    def cloud_fields(self, camera: Camera) -> dict[str, Array]:
        """float32 [H, W] each. A frame that lacks its picture is grey, so that the fields never change."""
        frame, depth = self.frame, self.completion.depth
        fields = dict(zip("xyz", camera.back_project(np.where(np.isinf(depth), NAN, depth)), strict=True))
        if isinstance(frame, LidarFrame) and not frame.read_picture:
            return fields
        rgb = np.full((*depth.shape, 3), NO_COLOUR, np.uint8) if frame.rgb is None else frame.rgb
        return fields | {"rgb": packed_rgb(rgb)}

    def _preview(self) -> bytes:
        depth = self.completion.depth
        span = depth_span(depth[::4, ::4])
        picture = preview(depth, self.completion.contour, self.frame.rgb, span, PREVIEW_SIDE_PX)
        return encoded(with_footnote(picture, scale_text(span)), ".jpg")
