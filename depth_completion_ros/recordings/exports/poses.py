"""Where each exported frame was taken, by the bag's TF."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.frame_names import names_world
from depth_completion_ros.geometry.transforms import HISTORY_NS, Link, TransformBuffer, frame_name
from depth_completion_ros.pipeline.messages.headers import Message, link_of, stamp_ns
from depth_completion_ros.recordings.bags.replay import Replay

# A frame is looked up once TF has run this far past it, because a localiser's transforms come late.
LOOK_AHEAD_NS = HISTORY_NS // 3

log = logging.getLogger(__name__)


@dataclass
class Shot:
    """One exported frame. `folder` is relative to the export, and `pose` is that of `frame_id` in the world."""

    folder: str
    name: str
    stamp: int
    frame_id: str
    camera: Camera | None = None
    has_color: bool = False
    pose: Array | None = None


class PoseFinder:
    """`world` is empty until it is known."""

    def __init__(self, world: str) -> None:
        self._tf, self.world, self._problem = TransformBuffer(), frame_name(world), ""

    def place(self, shots: Sequence[Shot], replay: Replay, own_links: Iterable[Link]) -> None:
        """Sets each pose that TF gives. It reads TF once more, so that no frame has to wait for its pose."""
        for message in replay.transforms("tf_static"):
            self._add(map(link_of, message.transforms), None)
        self._add(own_links, None)
        waiting = deque(sorted(shots, key=lambda shot: shot.stamp))
        for message in replay.transforms("tf"):
            if not waiting:
                break
            for stamped in message.transforms:
                while waiting and self._has_passed(waiting[0], stamped):
                    self._look_up(waiting.popleft())
                self._add([link_of(stamped)], stamp_ns(stamped))
        for shot in waiting:
            self._look_up(shot)
        missing = sum(shot.pose is None for shot in shots)
        if not self.world:
            log.info("No poses: nothing in TF places the sensor in a world.")
        elif missing:
            log.warning("%d of %d frames have no pose in '%s'. %s", missing, len(shots), self.world, self._problem)

    def _has_passed(self, shot: Shot, stamped: Message) -> bool:
        """Only a link above the shot's frame counts, since other publishers may be on another clock."""
        is_late = stamp_ns(stamped) > shot.stamp + LOOK_AHEAD_NS
        return is_late and frame_name(stamped.child_frame_id) in self._tf.ancestry(shot.frame_id)

    def _add(self, links: Iterable[Link], stamp: int | None) -> None:
        for link in links:
            with suppress(BadInputError):  # the replay has reported it
                self._tf.add(link, stamp)

    def _world_of(self, frame: str) -> str:
        """`map`, or else the root; but not a root that is only the robot, in which the sensor never seems to move."""
        chain = self._tf.ancestry(frame)
        root = next((name for name in chain if name.rpartition("/")[2] == "map"), chain[-1])
        return root if root != frame and (names_world(root) or self._tf.lookup_static(root, frame) is None) else ""

    def _look_up(self, shot: Shot) -> None:
        self._tf.settle()
        self.world = self.world or self._world_of(shot.frame_id)
        try:
            shot.pose = self._tf.lookup(self.world, shot.frame_id, shot.stamp) if self.world else None
        except NotReadyError as error:
            self._problem = str(error)


def tum_trajectory(shots: Iterable[Shot]) -> str:
    lines = ["# timestamp tx ty tz qx qy qz qw"]
    for shot in shots:
        if shot.pose is not None:
            placement = " ".join(f"{value:.9f}" for value in Link.from_pose("", "", shot.pose).placement)
            lines.append(f"{seconds_text(shot.stamp)} {placement}")
    return "\n".join(lines) + "\n"


def seconds_text(stamp: int) -> str:
    return f"{stamp // 10**9}.{stamp % 10**9:09}"
