"""Trials from a bag, one frame at a time."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from operator import attrgetter

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.evaluation.hiding import BORROWED_HOLES, hide_holes_of, hold_out, whole_frame
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.pipeline.frame import Frame, ImageFrame
from depth_completion_ros.pipeline.messages.headers import Message, stamp_ns
from depth_completion_ros.pipeline.messages.images import FLOAT_DEPTH, decode_depth, encoding_of
from depth_completion_ros.pipeline.units import UnitCheck
from depth_completion_ros.recordings.bags.discovery import frame_on
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.replay import Replay

TRUTH_TOLERANCE_NS = 20 * 10**6
# A frame in which the borrowed holes cover fewer measurements than this says nothing.
FEWEST_BORROWED_PIXELS = 1000


class DepthTrack:
    """A topic of depth images, read once from start to end in step with the frames."""

    def __init__(self, bag: Bag, topic: str, tolerance_ns: int) -> None:
        self.topic, self._tolerance_ns = topic, tolerance_ns
        self._messages = map(bag.decode, bag.records([topic]))
        self._current: Message | None = next(self._messages, None)
        self._next: Message | None = next(self._messages, None)

    def at(self, frame: Frame) -> Array | None:
        def offset(message: Message) -> int:
            return abs(stamp_ns(message) - frame.stamp)

        # Of equal stamps the first serves, unless the frames have moved on: a looped bag repeats them.
        while self._next is not None and offset(self._current) > 0 and offset(self._next) <= offset(self._current):
            self._current, self._next = self._next, next(self._messages, None)
        if self._current is None or offset(self._current) > self._tolerance_ns:
            return None
        depth = decode_depth(self._current)
        if depth.shape != frame.measured.shape:
            raise BadInputError(
                f"{self.topic} is {depth.shape[1]}x{depth.shape[0]}, and the output {frame.measured.shape[1]}x"
                f"{frame.measured.shape[0]}. Give the --camera-info that it was made for."
            )
        return zero_holes(depth)


def frame_name(frame: Frame) -> str:
    return f"{frame.stamp // 10**9}.{frame.stamp % 10**9 // 10**6:03}" + (f"_{frame.name}" if frame.name else "")


def held_out(frames: Iterator[Frame], holes: str | None, seed: int) -> Iterator[Trial]:
    for index, frame in enumerate(frames):
        yield hold_out(frame_name(frame), frame, holes, np.random.default_rng([seed, index]))


def against_truth(frames: Iterator[Frame], bag: Bag, truth_topic: str, recorded_topic: str | None) -> Iterator[Trial]:
    truths = DepthTrack(bag, truth_topic, TRUTH_TOLERANCE_NS)
    recordings = DepthTrack(bag, recorded_topic, 0) if recorded_topic else None
    for frame in frames:
        if (truth := truths.at(frame)) is None:
            continue
        recorded = recordings.at(frame) if recordings else None
        # Every method is scored on the same frames, so those that the node dropped are left out.
        if recordings and recorded is None:
            continue
        trial = whole_frame(frame_name(frame), f"the truth on {truth_topic}", frame)
        regions = {} if trial.cloud else {"N: holes": trial.measured == 0}
        yield replace(trial, truth=truth, recorded=recorded, regions=regions)


def with_borrowed_holes(replay: Replay, other: Replay, swap_colour: bool) -> Iterator[Trial]:
    """Real holes: those of the frame half a bag away, turned by 180 degrees. `other` replays the same bag."""
    lenders = islice(chain(other.frames(None), other.frames(None)), replay.length // 2, None)
    protocol = BORROWED_HOLES + ", with that frame's colour" * swap_colour
    for frame, lender in zip(replay.frames("Evaluating"), lenders, strict=False):
        assert isinstance(frame, ImageFrame) and isinstance(lender, ImageFrame)
        frame = frame.coarse or frame  # enlarged pixels are no truth
        size = frame.measured.shape[::-1]
        rgb = cv2.resize(lender.rgb, size) if swap_colour and lender.rgb is not None else frame.rgb
        trial = hide_holes_of(lender.measured, frame_name(frame), replace(frame, rgb=rgb), protocol)
        if np.count_nonzero(trial.truth) >= FEWEST_BORROWED_PIXELS:
            yield trial


def recorded_inputs(bag: Bag, node: str) -> Iterator[Frame]:
    """The inputs as a node published them, for a bag that lacks the sensor's own topics."""
    for record in bag.records([f"{node}/sparse/image"]):
        message = bag.decode(record)
        yield ImageFrame(stamp_ns(message), message.header.frame_id, None, decode_depth(message), ())


def refuse_float_millimetres(bag: Bag, truth: str) -> None:
    if (message := bag.first(truth)) is not None and encoding_of(message) in FLOAT_DEPTH:
        UnitCheck(f"--truth {truth}", "Record it in metres, or as 16UC1.").check_depth(decode_depth(message))


def camera_of_truth(bag: Bag, cameras: list[str], truth: str) -> str:
    """Of those that a node recorded, the one that looks from the truth's frame."""
    if len(cameras) == 1:
        return cameras[0]
    frames = {
        camera: frame_on(bag, topic)
        for camera in cameras
        for leaf in ("depth", "sparse")
        if (topic := f"{camera}/{leaf}/image") in bag.topics
    }
    fitting = [camera for camera, frame in frames.items() if frame == frame_on(bag, truth)]
    if not fitting:
        raise BadInputError(
            f"--truth {truth} is in the frame '{frame_on(bag, truth)}', and the recorded cameras are in "
            f"{', '.join(map(str, frames.values()))}. Record it in the frame of the one that it belongs to."
        )
    return fitting[0]


def cameras_beside(first: str, cameras: list[str]) -> list[str]:
    """Those of the same node. Another node may have another sensor."""
    node = first.rpartition("/")[0]
    if not node or first.endswith(("/siunet", "/den")):
        return [first]
    return [camera for camera in cameras if camera.rpartition("/")[0] == node]


def recorded_frames(bag: Bag, cameras: list[str]) -> Iterator[Frame]:
    def of(camera: str) -> Iterator[Frame]:
        name = camera.rpartition("/")[2] if len(cameras) > 1 else ""
        return (replace(frame, name=name) for frame in recorded_inputs(bag, camera))

    return heapq.merge(*map(of, cameras), key=attrgetter("stamp"))
