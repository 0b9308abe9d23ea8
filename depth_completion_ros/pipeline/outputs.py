"""A frame into the output messages that somebody wants."""

from collections.abc import Collection, Iterator
from functools import cached_property

import cv2
import numpy as np

from depth_completion_ros.arrays import NAN, Array
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.inference.completer import Completer
from depth_completion_ros.inference.completion import Completion
from depth_completion_ros.inference.measurements import NO_COLOUR
from depth_completion_ros.inference.rules.surfaces import without_flying_pixels
from depth_completion_ros.messages.encoding import CAMERA_INFO, IMAGE, POINT_CLOUD, Encoder, to_millimetres
from depth_completion_ros.messages.headers import Message
from depth_completion_ros.names import under_camera
from depth_completion_ros.pipeline.frame import Frame, LidarFrame

IMAGES = ("depth", "contour", "uncertainty", "sparse", "dense")
# Relative to the node's name, and with several cameras to the camera's.
OUTPUT_TYPES = {
    **{f"{name}/{leaf}": kind for name in IMAGES for leaf, kind in (("camera_info", CAMERA_INFO), ("image", IMAGE))},
    "points": POINT_CLOUD,
}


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
                # ROS marks an uncalibrated camera by a K of zeros.
                camera = frame.camera or Camera(frame.measured.shape[1], frame.measured.shape[0], 0, 0, 0, 0)
                yield info_topic, encoder.camera_info(header, camera)
            if image is not None:
                yield image_topic, image
        if topics["points"] in wanted and frame.camera:
            yield topics["points"], encoder.cloud(header, self._cloud_fields(frame.camera))

    def _image(self, name: str) -> Array:
        if name == "sparse":
            return np.where(self.frame.measured == 0, NAN, self.frame.measured)
        image: Array = getattr(self.completion, name)
        return to_millimetres(image) if name == "depth" and self._depth_encoding == "16UC1" else image

    def _cloud_fields(self, camera: Camera) -> dict[str, Array]:
        depth = self.completion.depth
        if isinstance(self.frame, LidarFrame):
            return dict(zip("xyz", camera.back_project(depth), strict=True))
        rgb = np.full((*depth.shape, 3), NO_COLOUR, np.uint8) if self.frame.rgb is None else self.frame.rgb
        # PCL's convention: the bytes B, G, R and one unused, read as a float.
        packed = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA)
        packed[..., 3] = 0
        points = camera.back_project(without_flying_pixels(depth))
        return {**dict(zip("xyz", points, strict=True)), "rgb": packed.view(np.float32)[..., 0]}
