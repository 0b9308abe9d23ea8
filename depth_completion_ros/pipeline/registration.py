"""A depth image's calibration, and the depth as its colour camera sees it."""

import math
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.limits import MAX_CAMERA_INFOS
from depth_completion_ros.geometry.camera import Camera, same_aspect
from depth_completion_ros.geometry.projection import register
from depth_completion_ros.geometry.transforms import TransformBuffer, is_identity
from depth_completion_ros.images.measurements import MOST_UPSAMPLING, check_upsampling
from depth_completion_ros.pipeline.assembler import Recent
from depth_completion_ros.pipeline.cameras import LONGEST_BASELINE_M, CameraReader
from depth_completion_ros.pipeline.messages.calibration import Calibration, numbers
from depth_completion_ros.pipeline.messages.headers import Message, frame_of
from depth_completion_ros.pipeline.topics import names_rectified
from depth_completion_ros.settings import RgbdSettings

DEPTH_ALONE = "Use the driver's aligned depth, or set use_color to false to work from depth alone."
ONE_VIEW = "If the two show exactly one view, set output_size to color. "
# Depth that registering would magnify less is put straight on the colour's pixels.
LEAST_UPSAMPLING = 1.5
# On pixels this much larger than its own, registered depth has no cracks.
CRACKLESS = 1.05


def same_rays(a: Camera, b: Camera) -> bool:
    """Whether two images show the same view, to about a pixel, whatever their resolutions."""
    if not same_aspect(a.shape, b.shape):
        return False
    b = b.resized(a.width, a.height)
    same_lens = a.lens == b.lens or (a.lens.is_ideal and b.lens.is_ideal)
    return same_lens and np.allclose([a.fx, a.fy, a.cx, a.cy], [b.fx, b.fy, b.cx, b.cy], rtol=0, atol=1)


def as_fine_as(depth: Camera, colour: Camera) -> Camera:
    """The colour's view, with pixels no smaller than the depth's."""
    magnification = max(colour.fx / depth.fx, colour.fy / depth.fy)
    if magnification < LEAST_UPSAMPLING:
        return colour
    shape = tuple(
        max(int(side / magnification / CRACKLESS), math.ceil(side / MOST_UPSAMPLING)) for side in colour.shape
    )
    return colour.covering(shape)


class Registered(NamedTuple):
    """Depth in the outputs' view, which hangs from the TF `frame`. Their `shape` may be larger than the depth's."""

    depth_m: Array
    calibration: Calibration | None
    frame: str
    shape: tuple[int, ...]

    def camera_at(self, shape: tuple[int, ...]) -> Camera | None:
        return self.calibration.camera.covering(shape) if self.calibration else None


class Registration:
    """One for each stream. `infos` are the CameraInfos that have come, by their image's role."""

    def __init__(self, tf: TransformBuffer, topics: dict[str, str]) -> None:
        self._tf, self._topics = tf, topics
        self.infos = {role: Recent(MAX_CAMERA_INFOS) for role in ("depth", "color")}
        self._cameras = {role: CameraReader(tf, topics.get(f"{role}_camera_info", "")) for role in self.infos}
        self._unusable: dict[str, BadInputError] = {}
        """For this frame, by role: what is wrong with a CameraInfo that has come."""
        self.colour_layout: tuple[str, tuple[int, ...]] | None = None
        """The frame and size of the last good colour image: the output keeps them when colour stops."""

    def apply(
        self, depth_m: Array, image_frame: str, stamp: int, settings: RgbdSettings, notes: list[str]
    ) -> Registered:
        self._unusable = {}
        calibration = self._calibration("depth", stamp, depth_m.shape, image_frame, settings)
        view = Registered(depth_m, calibration, (calibration and calibration.frame) or image_frame, depth_m.shape)
        if self.colour_layout:
            view = self._registered(view, stamp, settings)
        if view.calibration is None and self._unusable:
            raise next(iter(self._unusable.values()))
        if view.calibration is None and (topic := self._topics["depth_camera_info"]):
            notes.append(
                f"No calibration has come on {topic}, so there is no cloud. "
                "Publish a CameraInfo there, or name its topic with depth_camera_info."
            )
        elif view.calibration is None:
            notes.append("There is no calibration file, so there is no cloud.")
        return view

    def _calibration(
        self, image_role: str, stamp: int, shape: tuple[int, ...], frame: str, settings: RgbdSettings
    ) -> Calibration | None:
        """None also for an unusable one, because with registered depth the other camera's serves for both."""
        info = self.infos[image_role].nearest(stamp)
        if info is None or (image_role == "depth" and self._is_unset(info)):
            return None
        geometry = settings.image_geometry
        rectified = geometry == "rectified" or (geometry == "auto" and names_rectified(self._topics[image_role]))
        try:
            return self._cameras[image_role].read(info, settings, rectified, frame_of(info) or frame, shape=shape)
        except BadInputError as error:
            self._unusable[image_role] = error
            return None

    def _is_unset(self, depth_info: Message) -> bool:
        """Some drivers leave the aligned depth's CameraInfo empty, and fill in only the colour's."""
        colour_is_due = self.infos["color"].messages and not self.colour_layout
        return bool(colour_is_due) and not (numbers(depth_info, "k").any() or numbers(depth_info, "p").any())

    def _registered(self, view: Registered, stamp: int, settings: RgbdSettings) -> Registered:
        """The depth as the colour camera sees it."""
        assert self.colour_layout
        depth, own, own_frame, _ = view
        colour_frame, colour_shape = self.colour_layout
        colour = self._calibration("color", stamp, colour_shape, colour_frame, settings)
        colour_frame = (colour and colour.frame) or colour_frame
        is_larger = colour_shape[0] > depth.shape[0] and same_aspect(depth.shape, colour_shape)
        enlarges = is_larger and settings.output_size == "color"
        if enlarges:
            check_upsampling(depth.shape, colour_shape)
        shape = colour_shape if enlarges else depth.shape
        if own is None or colour is None:
            # Without both calibrations, only one size in one place shows that the two are registered.
            scaled = own is not None and "color" in self._unusable and same_aspect(depth.shape, colour_shape)
            try:
                coincide = is_identity(self._tf.lookup(colour_frame, own_frame, stamp))
            except NotReadyError:
                coincide = False
            if not (coincide and (shape == colour_shape or scaled)):
                if self._unusable:
                    raise NotReadyError(
                        f"{next(iter(self._unusable.values()))} {DEPTH_ALONE * (own is not None)}".strip()
                    )
                raise NotReadyError(
                    f"Depth ({depth.shape[1]}x{depth.shape[0]}, frame '{own_frame}') is not registered to colour "
                    f"({colour_shape[1]}x{colour_shape[0]}, frame '{colour_frame}'). "
                    f"{ONE_VIEW * (is_larger and coincide)}{self._what_registering_needs(own, colour)} {DEPTH_ALONE}"
                )
            return Registered(depth, own or colour, own_frame, shape)

        same_view = same_rays(own.camera, colour.camera)
        infos = (recent.messages[-1] for recent in self.infos.values())
        # Some recorders give all of a device's images one frame_id, which then says nothing.
        is_placed = own_frame and colour_frame and (own_frame != colour_frame or all(map(frame_of, infos)))
        if not same_view and not is_placed:
            raise BadInputError(
                f"Depth (focal length {own.camera.fx:.0f}) is not registered to colour ({colour.camera.fx:.0f}), and "
                f"their CameraInfos have no frame_id, so no TF can say where the two cameras are. {DEPTH_ALONE}"
            )
        pose = (
            np.linalg.inv(colour.frame_from_camera)
            @ self._tf.lookup(colour_frame, own_frame, stamp)
            @ own.frame_from_camera
        )
        if same_view and is_identity(pose):
            return Registered(depth, colour if enlarges else own, own_frame, shape)
        registered = register(depth, own.camera, as_fine_as(own.camera, colour.camera), pose)
        apart_m = float(np.linalg.norm(pose[:3, 3]))
        if apart_m > LONGEST_BASELINE_M and np.mean(registered > 0) < 0.05 * np.mean(depth > 0):
            raise BadInputError(
                f"TF puts '{colour_frame}' {apart_m:.0f} m from '{own_frame}', where it sees little of the depth. "
                f"Is that transform in millimetres? {DEPTH_ALONE}"
            )
        return Registered(registered, colour, colour_frame, colour_shape)

    def _what_registering_needs(self, own: Calibration | None, colour: Calibration | None) -> str:
        topics = [self._topics[f"{role}_camera_info"] for role, has in (("depth", own), ("color", colour)) if not has]
        if not all(topics):  # as in loose files
            return "Registering it needs both cameras' calibrations and the transform between them, as a bag has."
        return f"Registering it needs a CameraInfo on {' and '.join(topics)}, and TF between the frames."
