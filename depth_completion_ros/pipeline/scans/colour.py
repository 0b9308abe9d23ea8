"""The images of a camera that a LiDAR is rendered into. They colour its outputs, and never change the depth."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.limits import MAX_COLOUR_IMAGES
from depth_completion_ros.geometry.camera import Camera, same_aspect
from depth_completion_ros.pipeline.assembler import FIRST_MESSAGES_S, SAME_EXPOSURE_NS, Recent
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.calibration import decode_calibration
from depth_completion_ros.pipeline.messages.headers import Message, frame_of, stamp_ns
from depth_completion_ros.pipeline.messages.images import decode_colour
from depth_completion_ros.pipeline.topics import names_rectified
from depth_completion_ros.settings import LidarSettings

log = logging.getLogger(__name__)


@lru_cache(maxsize=8)
def rectifying_maps(raw: Camera, rectified: Camera, raw_from_rectified: tuple[float, ...]) -> tuple[Array, Array]:
    rays = rectified.back_project(np.ones(rectified.shape, np.float32)).reshape(3, -1)
    columns, rows = np.nan_to_num(raw.project(np.reshape(raw_from_rectified, (3, 3)) @ rays), nan=-1).astype("f4")
    return columns.reshape(rectified.shape), rows.reshape(rectified.shape)


class ColourInput:
    def __init__(self, topic: str, health: Health) -> None:
        self._topic, self._health = topic, health
        self.recent = Recent(MAX_COLOUR_IMAGES)
        self._first_s: float | None = None
        self._said_rectifying = False

    @property
    def frame(self) -> str:
        return frame_of(self.recent.messages[-1]) if self.recent.messages else ""

    def wait_for(self, stamp: int, now_s: float, is_offered: bool) -> None:
        """Raises while a better colour image for this stamp is likely to come."""
        self._first_s = now_s if self._first_s is None else self._first_s
        first_is_awaited = is_offered and not self.recent.messages and now_s - self._first_s < FIRST_MESSAGES_S
        if first_is_awaited or self.recent.may_improve(stamp - SAME_EXPOSURE_NS, now_s):
            raise NotReadyError(f"Waiting for {self._topic}.")

    def paired(self, stamp: int, info: Message, settings: LidarSettings) -> Callable[[], Array | None]:
        """What gives the colour image for this stamp. It is decoded only if an output needs it."""
        return partial(self._rgb, self.recent.nearest(stamp), stamp, info, settings)

    def _rgb(self, message: Message | None, stamp: int, info: Message, settings: LidarSettings) -> Array | None:
        try:
            if message is None:
                raise BadInputError("No colour image has come.")
            if abs(offset_s := (stamp_ns(message) - stamp) / 1e9) > settings.sync_tolerance_s:
                raise BadInputError(
                    f"The nearest colour image is stamped {offset_s:+.3f} s from the depth. Put both drivers on one "
                    "clock, or raise sync_tolerance_s; if the colour images come late, raise max_wait_s."
                )
            return self._on_output_pixels(decode_colour(message), info, settings)
        except BadInputError as error:
            self._health.note(f"No colour from {self._topic}. {error}")
            return None

    def _on_output_pixels(self, rgb: Array, info: Message, settings: LidarSettings) -> Array:
        camera, _, pose = decode_calibration(info, settings.image_geometry != "raw", settings.check_principal_point)
        if not same_aspect(rgb.shape, camera.shape):
            raise BadInputError(
                f"It is {rgb.shape[1]}x{rgb.shape[0]}, and its CameraInfo says {camera.width}x{camera.height}. "
                "Name the colour image that belongs to this camera."
            )
        if rgb.shape[:2] != camera.shape:
            rgb = cv2.resize(rgb, camera.shape[::-1], interpolation=cv2.INTER_AREA)
        if settings.image_geometry == "auto" and not names_rectified(self._topic):
            rgb = self._rectified(rgb, decode_calibration(info, False, False).camera, camera, pose[:3, :3])
        if settings.output_scale != 1:
            rgb = cv2.resize(rgb, camera.scaled(settings.output_scale).shape[::-1], interpolation=cv2.INTER_AREA)
        return rgb

    def _rectified(self, rgb: Array, raw: Camera, camera: Camera, raw_from_rectified: Array) -> Array:
        if (
            raw.lens.is_ideal
            and replace(raw, lens=camera.lens) == camera
            and np.allclose(raw_from_rectified, np.eye(3))
        ):
            return rgb
        if not self._said_rectifying:
            self._said_rectifying = True
            log.info("Rectifying %s. If it is rectified already, set image_geometry to rectified.", self._topic)
        maps = rectifying_maps(raw, camera, tuple(raw_from_rectified.ravel()))
        return np.asarray(cv2.remap(rgb, *maps, cv2.INTER_LINEAR))
