"""A sensor's last measurements, as far as keeping them is the same for a LiDAR and a depth camera."""

import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError

MOST_FRAMES, MOST_BYTES = 64, 24 * 2**20
LONGEST_GAP_S = 1.0
# A frame that is as old as the memory is long stays, whatever its stamp's jitter.
JITTER_S = 0.02
IN_USE = "in use"


class Earlier(NamedTuple):
    """`measured` is a depth image or a sweep's points. Without poses, `now_from_then` is None."""

    measured: Array
    now_from_then: Array | None
    age_s: float


class Kept(NamedTuple):
    measured: Array
    pose: Array | None
    time_s: float

    def seen_from(self, now_from_world: Array | None, now_s: float) -> Earlier:
        now_from_then = None if now_from_world is None or self.pose is None else now_from_world @ self.pose
        return Earlier(self.measured, now_from_then, now_s - self.time_s)


@dataclass(frozen=True)
class Past:
    """The frames before one frame, newest first. Making it costs nothing: the work is done when that is completed."""

    frames: tuple[Earlier, ...] = ()
    time_s: float = 0.0
    history: "History | None" = None

    def changed(self, change: Callable[[Array], Array]) -> "Past":
        """With other measurements, as when a part of each frame is hidden. It reports to no history."""
        frames = tuple(frame._replace(measured=change(frame.measured)) for frame in self.frames)
        return replace(self, frames=frames, history=None)

    def report(self, agreeing: int) -> None:
        """So many of the newest frames agree with the present one. This is for the status, and changes no result."""
        if self.history is None or not self.frames:
            return
        if agreeing:
            self.history.status = IN_USE
        elif self.frames[0].now_from_then is None:
            self.history.status = "there are no poses: set fixed_frame"
        else:
            self.history.status = "the data contradict the poses"


class History:
    """One for each stream. `status` is `IN_USE`, or why it is not."""

    def __init__(self) -> None:
        self._kept: deque[Kept] = deque(maxlen=MOST_FRAMES)
        self._calibration: Hashable = None
        self.status = "no earlier frame yet"

    def step(
        self, measured: Array, time_s: float, pose: Array | None, memory_s: float, calibration: Hashable = None
    ) -> Past:
        """Keeps `measured`, which must not change afterwards. `pose` is the world's from the sensor."""
        if not math.isfinite(time_s):
            raise BadInputError(f"time_s must be a number of seconds, and is {time_s}.")
        if reason := self._reason_to_empty(time_s, memory_s, calibration):
            self._kept.clear()
            self.status = reason
        while self._kept and self._kept[0].time_s < time_s - memory_s - JITTER_S:
            self._kept.popleft()
        while sum(kept.measured.nbytes for kept in self._kept) > MOST_BYTES:
            self._kept.popleft()
        now_from_world = None if pose is None else np.linalg.inv(pose)
        frames = tuple(kept.seen_from(now_from_world, time_s) for kept in reversed(self._kept))
        self._calibration = calibration
        if memory_s:
            self._kept.append(Kept(measured, pose, time_s))
        return Past(frames, time_s, self)

    def correct_pose(self, time_s: float, pose: Array | None) -> None:
        for index in range(len(self._kept)):
            if self._kept[index].time_s == time_s:
                self._kept[index] = self._kept[index]._replace(pose=pose)

    def _reason_to_empty(self, time_s: float, memory_s: float, calibration: Hashable) -> str:
        if not memory_s:
            return "memory_s is 0"
        if not self._kept:
            return "no earlier frame yet"
        if (gap_s := time_s - self._kept[-1].time_s) <= 0:
            return "the clock jumped back or stands still"
        if gap_s > min(LONGEST_GAP_S, memory_s) + JITTER_S:
            return f"the last frame is {gap_s:.1f} s old"
        return "the calibration changed" if calibration != self._calibration else ""
