"""A depth image, its colour and their calibrations, into a frame."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured, sample_of
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.limits import MAX_COLOUR_IMAGES
from depth_completion_ros.pipeline.assembler import FIRST_MESSAGES_S, SAME_EXPOSURE_NS, Assembler, Recent, Waiting
from depth_completion_ros.pipeline.frame import ImageFrame, output_frames
from depth_completion_ros.pipeline.health import Health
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
from depth_completion_ros.pipeline.registration import Registered, Registration
from depth_completion_ros.pipeline.units import UnitCheck, set_the_unit
from depth_completion_ros.settings import RgbdSettings

# A far clip fills this share of the image, and so many times as much as the depths just before it do.
FAR_CLIP_SHARE, FAR_CLIP_CROWDING, FAR_CLIP_SAMPLES = 0.02, 4, 2000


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
        self._registration = Registration(self.tf, topics)
        self.recent |= {f"{role}_camera_info": infos for role, infos in self._registration.infos.items()}
        self._units = UnitCheck("The float depth", set_the_unit("float_depth_unit_m"))
        self._first_s: float | None = None
        self._said_far_clip = False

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
        view = self._registration.apply(depth_m, frame_of(waiting.message), stamp, self.settings, notes)
        past = self._with_memory(waiting, view, stamp)
        return Publication(stamp, self.outputs_of([self._frame(view, rgb, past, stamp)]), tuple(notes))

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

    def _paired_colour(self, stamp: int, now_s: float, notes: list[str]) -> Array | None:
        message, topic = self._colours.nearest(stamp), self.topics["color"]
        offset_s = np.inf if message is None else (stamp_ns(message) - stamp) / 1e9
        paired = abs(offset_s) <= self.settings.sync_tolerance_s
        if message is not None and (paired or self._registration.colour_layout is None):
            try:
                rgb = decode_colour(message)
            except BadInputError as error:
                notes.append(f"Working from depth alone. {error}")
                return None
            self._registration.colour_layout = frame_of(message), rgb.shape[:2]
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
