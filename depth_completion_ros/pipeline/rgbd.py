"""A depth image, its colour and their calibrations, into a frame."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.limits import MAX_CAMERA_INFOS, MAX_COLOUR_IMAGES
from depth_completion_ros.geometry.camera import Camera, same_aspect
from depth_completion_ros.geometry.projection import register, resampled
from depth_completion_ros.geometry.transforms import is_identity
from depth_completion_ros.images.measurements import MOST_UPSAMPLING, check_upsampling
from depth_completion_ros.pipeline.assembler import FIRST_MESSAGES_S, SAME_EXPOSURE_NS, Assembler, Recent, Waiting
from depth_completion_ros.pipeline.cameras import LONGEST_BASELINE_M, CameraReader
from depth_completion_ros.pipeline.frame import Bundle, output_frames
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.image_frame import ImageFrame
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
from depth_completion_ros.pipeline.topics import names_rectified
from depth_completion_ros.pipeline.units import UnitCheck, sample_of, set_the_unit
from depth_completion_ros.settings import RgbdSettings

DEPTH_ALONE = "Use the driver's aligned depth, or work from depth alone (use_color false, or --color none)."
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
    return resampled(colour, shape)


def far_clip_m(depth_m: Array) -> float | None:
    """The greatest depth, if as many pixels have exactly that as when a simulator gives it for no hit."""
    some = sample_of(depth_m.ravel(), FAR_CLIP_SAMPLES)
    some = some[is_measured(some)]
    farthest_m = some.max(initial=0)
    at_clip, just_before = np.count_nonzero(some == farthest_m), np.count_nonzero(some > 0.95 * farthest_m)
    is_crowded = at_clip > FAR_CLIP_CROWDING * (just_before - at_clip)
    is_clip = is_crowded and FAR_CLIP_SHARE * FAR_CLIP_SAMPLES < at_clip < len(some)
    return float(farthest_m) if is_clip else None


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

    def build(self, waiting: Waiting, now_s: float, may_wait: bool) -> Bundle:
        message, stamp = waiting.message, stamp_ns(waiting.message)
        self._first_s = waiting.arrived_s if self._first_s is None else self._first_s
        if may_wait:
            self._await_side_inputs(stamp, now_s, starting=now_s - self._first_s < FIRST_MESSAGES_S)
        depth, notes, self._unusable = self.decoded(waiting), list[str](), {}
        rgb = self._colour(stamp, now_s, notes) if self.settings.use_color else None
        calibration = self._calibration("depth", stamp, depth.shape, frame_of(message))
        parent = (calibration and calibration.frame) or frame_of(message)
        shape = depth.shape
        if self._colour_layout:
            depth, calibration, parent, shape = self._registered(depth, calibration, parent, stamp)
        if rgb is not None and rgb.shape[:2] != shape:
            rgb = cv2.resize(rgb, shape[::-1], interpolation=cv2.INTER_AREA)
        if calibration is None and self._unusable:
            raise next(iter(self._unusable.values()))
        if calibration is None:
            notes.append(
                f"No calibration has come on {self.topics['depth_camera_info']}, so there is no cloud. "
                "Publish a CameraInfo there, or name its topic with depth_camera_info."
            )
        camera = resampled(calibration.camera, depth.shape) if calibration else None
        placing = Placing(parent, stamp, calibration.frame_from_camera if calibration else None)
        past = self.remember(waiting, depth, placing, (camera, parent, depth.shape))
        for role, recent in self.recent.items():
            recent.note_frame(stamp, self._tolerance_ns(role))
        frame_id, links = output_frames(
            self.node_name, parent, calibration.frame_from_camera if calibration else np.eye(4)
        )
        small_rgb = rgb if rgb is None or shape == depth.shape else cv2.resize(rgb, depth.shape[::-1])
        frame = ImageFrame(stamp, frame_id, camera, depth, links, small_rgb, past=past)
        if shape != depth.shape:
            frame = frame.at_size_of(shape, resampled(calibration.camera, shape) if calibration else None, rgb)
        return Bundle(stamp, (frame,), tuple(notes))

    def _await_side_inputs(self, stamp: int, now_s: float, starting: bool) -> None:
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

    def _colour(self, stamp: int, now_s: float, notes: list[str]) -> Array | None:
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

    def _registered(
        self, depth: Array, own: Calibration | None, own_frame: str, stamp: int
    ) -> tuple[Array, Calibration | None, str, tuple[int, ...]]:
        """The depth as the colour camera sees it, that view's calibration and frame, and the outputs' size."""
        assert self._colour_layout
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
            return depth, own or colour, own_frame, shape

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
            return depth, colour if enlarges else own, own_frame, shape
        registered = register(depth, own.camera, as_fine_as(own.camera, colour.camera), pose)
        apart_m = float(np.linalg.norm(pose[:3, 3]))
        if apart_m > LONGEST_BASELINE_M and np.mean(registered > 0) < 0.05 * np.mean(depth > 0):
            raise BadInputError(
                f"TF puts '{colour_frame}' {apart_m:.0f} m from '{own_frame}', where it sees little of the depth. "
                f"Is that transform in millimetres? {DEPTH_ALONE}"
            )
        return registered, colour, colour_frame, colour_shape

    def _what_registering_needs(self, own: Calibration | None, colour: Calibration | None) -> str:
        topics = [self.topics[f"{role}_camera_info"] for role, has in (("depth", own), ("color", colour)) if not has]
        if any(topic.startswith("--") for topic in topics):  # loose files have an option in place of topics
            return "Registering it needs both cameras' calibrations and the transform between them, as a bag has."
        return f"Registering it needs a CameraInfo on {' and '.join(topics)}, and TF between the frames."
