"""A depth image, its colour and their calibrations, into a frame."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured, sample_of
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.limits import MAX_CAMERA_INFOS, MAX_COLOUR_IMAGES
from depth_completion_ros.geometry.camera import Camera, same_aspect
from depth_completion_ros.geometry.projection import register
from depth_completion_ros.geometry.transforms import is_identity
from depth_completion_ros.images.measurements import MOST_UPSAMPLING, check_upsampling
from depth_completion_ros.pipeline.assembler import FIRST_MESSAGES_S, SAME_EXPOSURE_NS, Assembler, Recent, Waiting
from depth_completion_ros.pipeline.cameras import LONGEST_BASELINE_M, CameraReader
from depth_completion_ros.pipeline.frame import ImageFrame, output_frames
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.calibration import Calibration, numbers
from depth_completion_ros.pipeline.messages.headers import Message, frame_of, stamp_ns
from depth_completion_ros.pipeline.messages.images import (
    FLOAT_DEPTH,
    decode_colour,
    decode_depth,
    encoding_of,
    without_zstd,
)
from depth_completion_ros.pipeline.odometry import Placing
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.pipeline.topics import names_rectified
from depth_completion_ros.pipeline.units import UnitCheck, set_the_unit
from depth_completion_ros.settings import RgbdSettings

DEPTH_ALONE = "Use the driver's aligned depth, or set use_color to false to work from depth alone."
ONE_VIEW = "If the two show exactly one view, set output_size to color. "
# Depth that registering would magnify less is put straight on the colour's pixels.
LEAST_UPSAMPLING = 1.5
# On pixels this much larger than its own, registered depth has no cracks.
CRACKLESS = 1.05
# A far clip fills this share of the image, and so many times as much as the depths just before it do.
FAR_CLIP_SHARE, FAR_CLIP_CROWDING, FAR_CLIP_SAMPLES = 0.02, 4, 2000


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


def far_clip_m(depth_m: Array) -> float | None:
    """The greatest depth, if as many pixels have exactly that as when a simulator gives it for no hit."""
    some = sample_of(depth_m.ravel(), FAR_CLIP_SAMPLES)
    some = some[is_measured(some)]
    farthest_m = some.max(initial=0)
    at_clip, just_before = np.count_nonzero(some == farthest_m), np.count_nonzero(some > 0.95 * farthest_m)
    is_crowded = at_clip > FAR_CLIP_CROWDING * (just_before - at_clip)
    is_clip = is_crowded and FAR_CLIP_SHARE * FAR_CLIP_SAMPLES < at_clip < len(some)
    return float(farthest_m) if is_clip else None


class Registered(NamedTuple):
    """Depth in the outputs' view, which hangs from the TF `frame`. Their `shape` may be larger than the depth's."""

    depth_m: Array
    calibration: Calibration | None
    frame: str
    shape: tuple[int, ...]

    def camera_at(self, shape: tuple[int, ...]) -> Camera | None:
        return self.calibration.camera.covering(shape) if self.calibration else None


class RgbdAssembler(Assembler[RgbdSettings]):
    main_role = "depth"

    def __init__(self, settings: RgbdSettings, node_name: str, topics: dict[str, str], health: Health) -> None:
        super().__init__(settings, node_name, topics, health)
        self._colours = self.recent["color"] = Recent(MAX_COLOUR_IMAGES)
        self.recent |= {"depth_camera_info": Recent(MAX_CAMERA_INFOS), "color_camera_info": Recent(MAX_CAMERA_INFOS)}
        self._cameras = {
            role: CameraReader(self.tf, topics.get(f"{role}_camera_info", "")) for role in ("depth", "color")
        }
        self._unusable: dict[str, BadInputError] = {}
        """For this frame, by role: what is wrong with a CameraInfo that has come."""
        self._units = UnitCheck("The float depth", set_the_unit("float_depth_unit_m"))
        self._first_s: float | None = None
        self._said_far_clip = False
        # The frame and size of the last good colour image: the output keeps them when colour stops.
        self._colour_layout: tuple[str, tuple[int, ...]] | None = None

    def decode(self, message: Message) -> Array:
        settings, message = self.settings, without_zstd(message)
        depth = decode_depth(message, settings.depth_unit_m, settings.float_depth_unit_m or 1)
        if not (settings.float_depth_unit_m or self._units.is_settled) and encoding_of(message) in FLOAT_DEPTH:
            self._units.check_depth(depth)
        if encoding_of(message) not in FLOAT_DEPTH:
            self._units.report(depth, settings.depth_unit_m)
        if not self._said_far_clip and (clip_m := far_clip_m(depth)) and clip_m <= settings.max_range_m:
            self._said_far_clip = True
            self.health.say(
                f"Much of the depth is exactly {clip_m:g} m, and nothing is farther. It is published as a wall. If it "
                f"is a simulator's far clip, set max_range_m just below that, to {0.98 * clip_m:.3g}."
            )
        return depth

    def stages(self, waiting: Waiting, now_s: float, may_wait: bool) -> Publication:
        """A depth image's stages, from message to message. The outputs complete it by those of `complete_depth`."""
        stamp, notes = stamp_ns(waiting.message), list[str]()
        self._await_side_inputs(waiting, stamp, now_s, may_wait)
        depth_m = waiting.once(self.decode, waiting.message)
        rgb = self._paired_colour(stamp, now_s, notes) if self.settings.use_color else None
        view = self._calibrated(depth_m, frame_of(waiting.message), stamp, notes)
        past = self._with_memory(waiting, view, stamp)
        return Publication(stamp, self.outputs_of([self._frame(view, rgb, past, stamp)]), tuple(notes))

    def _calibrated(self, depth_m: Array, image_frame: str, stamp: int, notes: list[str]) -> Registered:
        self._unusable = {}
        calibration = self._calibration("depth", stamp, depth_m.shape, image_frame)
        view = Registered(depth_m, calibration, (calibration and calibration.frame) or image_frame, depth_m.shape)
        if self._colour_layout:
            view = self._registered(view, stamp)
        if view.calibration is None and self._unusable:
            raise next(iter(self._unusable.values()))
        if view.calibration is None and (topic := self.topics["depth_camera_info"]):
            notes.append(
                f"No calibration has come on {topic}, so there is no cloud. "
                "Publish a CameraInfo there, or name its topic with depth_camera_info."
            )
        elif view.calibration is None:
            notes.append("There is no calibration file, so there is no cloud.")
        return view

    def _with_memory(self, waiting: Waiting, view: Registered, stamp: int) -> Past:
        for role, recent in self.recent.items():
            recent.note_frame(stamp, self._tolerance_ns(role))
        placing = Placing(view.frame, stamp, view.calibration.frame_from_camera if view.calibration else None)
        shape = view.depth_m.shape
        return self.remember(waiting, view.depth_m, placing, (view.camera_at(shape), view.frame, shape))

    def _frame(self, view: Registered, rgb: Array | None, past: Past, stamp: int) -> ImageFrame:
        if rgb is not None and rgb.shape[:2] != view.shape:
            rgb = cv2.resize(rgb, view.shape[::-1], interpolation=cv2.INTER_AREA)
        pose, shape = view.calibration.frame_from_camera if view.calibration else np.eye(4), view.depth_m.shape
        frame_id, links = output_frames(self.node_name, view.frame, pose)
        small_rgb = rgb if rgb is None or view.shape == shape else cv2.resize(rgb, shape[::-1])
        frame = ImageFrame(stamp, frame_id, view.camera_at(shape), view.depth_m, links, small_rgb, past=past)
        return frame if view.shape == shape else frame.at_size_of(view.shape, view.camera_at(view.shape), rgb)

    def _await_side_inputs(self, waiting: Waiting, stamp: int, now_s: float, may_wait: bool) -> None:
        self._first_s = waiting.arrived_s if self._first_s is None else self._first_s
        if not may_wait:
            return
        starting = now_s - self._first_s < FIRST_MESSAGES_S
        same_exposure_ns = min(SAME_EXPOSURE_NS, self._tolerance_ns("color"))
        for role, recent in self.recent.items():
            first_is_awaited = starting and role in self.offered and not recent.messages
            if first_is_awaited or recent.is_due(stamp, same_exposure_ns if role == "color" else SAME_EXPOSURE_NS):
                raise NotReadyError(f"Waiting for {self.topics[role]}.")
        if self._colours.may_improve(stamp - same_exposure_ns, now_s):
            raise NotReadyError(f"Waiting for {self.topics['color']}.")

    def _tolerance_ns(self, role: str) -> int:
        return round(self.settings.sync_tolerance_s * 1e9) if role == "color" else SAME_EXPOSURE_NS

    def _calibration(self, image_role: str, stamp: int, shape: tuple[int, ...], frame: str) -> Calibration | None:
        """None also for an unusable one, because with registered depth the other camera's serves for both."""
        info = self.recent[f"{image_role}_camera_info"].nearest(stamp)
        if info is None or (image_role == "depth" and self._is_unset(info)):
            return None
        geometry = self.settings.image_geometry
        rectified = geometry == "rectified" or (geometry == "auto" and names_rectified(self.topics[image_role]))
        try:
            return self._cameras[image_role].read(info, self.settings, rectified, frame_of(info) or frame, shape=shape)
        except BadInputError as error:
            self._unusable[image_role] = error
            return None

    def _is_unset(self, depth_info: Message) -> bool:
        """Some drivers leave the aligned depth's CameraInfo empty, and fill in only the colour's."""
        colour_is_due = self.recent["color_camera_info"].messages and not self._colour_layout
        return bool(colour_is_due) and not (numbers(depth_info, "k").any() or numbers(depth_info, "p").any())

    def _paired_colour(self, stamp: int, now_s: float, notes: list[str]) -> Array | None:
        message, topic = self._colours.nearest(stamp), self.topics["color"]
        offset_s = np.inf if message is None else (stamp_ns(message) - stamp) / 1e9
        paired = abs(offset_s) <= self.settings.sync_tolerance_s
        if message is not None and (paired or self._colour_layout is None):
            try:
                rgb = decode_colour(message)
            except BadInputError as error:
                notes.append(f"Working from depth alone. {error}")
                return None
            self._colour_layout = frame_of(message), rgb.shape[:2]
            if paired:
                return rgb
        if self._colours.is_flowing(now_s) and self._colours.was_in_step:
            notes.append(
                f"Working from depth alone: some frames lack their colour on {topic}; the nearest is {offset_s:+.3f} s "
                "away. If it is late, raise max_wait_s. If the camera sends less colour than depth, raise "
                "sync_tolerance_s. If it is lost, see 'Large messages' in docs/troubleshooting.md."
            )
        elif self._colours.is_flowing(now_s):
            notes.append(
                f"Working from depth alone: the nearest colour on {topic} is stamped {offset_s:+.3f} s from the depth. "
                "If that offset is steady, synchronise them in the driver or raise sync_tolerance_s; "
                "if not, the colour is late or lost."
            )
        else:
            notes.append(f"Working from depth alone: no colour is coming on {topic}.")
        return None

    def _registered(self, view: Registered, stamp: int) -> Registered:
        """The depth as the colour camera sees it."""
        assert self._colour_layout
        depth, own, own_frame, _ = view
        colour_frame, colour_shape = self._colour_layout
        colour = self._calibration("color", stamp, colour_shape, colour_frame)
        colour_frame = (colour and colour.frame) or colour_frame
        is_larger = colour_shape[0] > depth.shape[0] and same_aspect(depth.shape, colour_shape)
        enlarges = is_larger and self.settings.output_size == "color"
        if enlarges:
            check_upsampling(depth.shape, colour_shape)
        shape = colour_shape if enlarges else depth.shape
        if own is None or colour is None:
            # Without both calibrations, only one size in one place shows that the two are registered.
            scaled = own is not None and "color" in self._unusable and same_aspect(depth.shape, colour_shape)
            try:
                coincide = is_identity(self.tf.lookup(colour_frame, own_frame, stamp))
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
        infos = (self.recent[f"{role}_camera_info"].messages[-1] for role in ("depth", "color"))
        # Some recorders give all of a device's images one frame_id, which then says nothing.
        is_placed = own_frame and colour_frame and (own_frame != colour_frame or all(map(frame_of, infos)))
        if not same_view and not is_placed:
            raise BadInputError(
                f"Depth (focal length {own.camera.fx:.0f}) is not registered to colour ({colour.camera.fx:.0f}), and "
                f"their CameraInfos have no frame_id, so no TF can say where the two cameras are. {DEPTH_ALONE}"
            )
        pose = (
            np.linalg.inv(colour.frame_from_camera)
            @ self.tf.lookup(colour_frame, own_frame, stamp)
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
        topics = [self.topics[f"{role}_camera_info"] for role, has in (("depth", own), ("color", colour)) if not has]
        if not all(topics):  # as in loose files
            return "Registering it needs both cameras' calibrations and the transform between them, as a bag has."
        return f"Registering it needs a CameraInfo on {' and '.join(topics)}, and TF between the frames."
