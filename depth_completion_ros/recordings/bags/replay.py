"""A bag through the assembler that the nodes use, on the bag's own clock."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from tqdm import tqdm

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import Sensor
from depth_completion_ros.completer import Completer
from depth_completion_ros.pipeline.assembler import Assembler
from depth_completion_ros.pipeline.frame import Frame
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.pipeline.rgbd import RgbdAssembler
from depth_completion_ros.pipeline.scans.assembler import LidarAssembler
from depth_completion_ros.recordings.bags import realsense
from depth_completion_ros.recordings.bags.advice import missing_first_part
from depth_completion_ros.recordings.bags.discovery import frames_from_images
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.tf_topics import TfTopics
from depth_completion_ros.settings import LidarSettings, RgbdSettings

OnTransforms = Callable[[str, int, Message], None]

log = logging.getLogger(__name__)


def assembler_for(
    settings: LidarSettings | RgbdSettings, node_name: str, topics: dict[str, str], health: Health
) -> Assembler[Any]:
    if isinstance(settings, LidarSettings):
        return LidarAssembler(settings, node_name, topics, health)
    return RgbdAssembler(settings, node_name, topics, health)


class Replay:
    """`topics` are by role. `start_s` and `duration_s` count from the first message of the main input."""

    def __init__(
        self,
        bag: Bag,
        topics: dict[str, str],
        settings: LidarSettings | RgbdSettings,
        start_s: float = 0.0,
        duration_s: float = float("inf"),
        tf_namespace: str | None = None,
        sensor: Sensor | None = None,
    ) -> None:
        self.sensor = sensor or settings.sensor
        """A LiDAR's returns may come as images, which are assembled as a depth camera's are."""
        self.bag, self.topics, self.settings, self.health = bag, topics, settings, Health()
        self._start_s, self._end_s = start_s, start_s + duration_s
        self.is_lidar = isinstance(settings, LidarSettings)
        self.node_name = "/siunet" if self.sensor == "LiDAR" else "/den"
        self.main_topic = topics["points" if self.is_lidar else "depth"]
        self.time_ns = 0
        """The bag's time at the last frame."""
        self._roles: dict[str, list[str]] = defaultdict(list)
        for role, topic in topics.items():
            if topic in bag.topics:
                self._roles[topic].append(role)
        self._tf = TfTopics(bag, self.main_topic, topics.values(), tf_namespace)
        for name, role in self._tf.roles.items():
            self._roles[name].append(role)
        # A depth camera's assembler is given the images, and so finds their frames itself.
        self._frame_ids = (frames_from_images if self.is_lidar else realsense.frame_ids)(bag, topics.values())

    @property
    def length(self) -> int:
        return self.bag.topics[self.main_topic].count

    def messages(self, topics: list[str] | None = None) -> Iterator[tuple[str, int, Message]]:
        """The role, the bag's time and the message, of these topics or of all inputs."""
        if extrinsics := realsense.extrinsics(self.bag, self.topics.values()):
            yield "tf_static", 0, extrinsics
        for record in self.bag.records(self._roles if topics is None else topics):
            try:
                message = self._mended(record.topic, self.bag.decode(record))
            except BadInputError as error:
                (self.health.refuse if record.topic == self.main_topic else self.health.note)(str(error))
                continue
            for role in self._roles[record.topic]:
                yield role, record.time_ns, message

    def transforms(self, role: str) -> Iterator[Message]:
        """The messages of tf or of tf_static."""
        topics = [topic for topic, its_role in self._tf.roles.items() if its_role == role]
        return (message for its_role, _, message in self.messages(topics) if its_role == role)

    def _mended(self, topic: str, message: Message) -> Message:
        if topic in self._tf.roles:
            message.transforms = self._tf.own(topic, message.transforms)
        elif topic in self._frame_ids:
            message.header.frame_id = self._frame_ids[topic]
        return message

    def _prime(self, assembler: Assembler[Any], on_transforms: OnTransforms | None) -> None:
        """A live node finds static TF and calibration waiting for it, wherever the recorder put them."""
        seen: set[str] = set()
        for role, time_ns, message in self.messages(
            [topic for topic, roles in self._roles.items() if "tf_static" in roles]
        ):
            message.transforms = [stamped for stamped in message.transforms if stamped.child_frame_id not in seen]
            seen.update(stamped.child_frame_id for stamped in message.transforms)
            assembler.receive(role, message, -float("inf"))
            if on_transforms:
                on_transforms(role, time_ns, message)
        for role, topic in self.topics.items():
            if role.endswith("camera_info") and topic in self.bag.topics and (info := self.bag.first(topic)):
                assembler.receive(role, self._mended(topic, info), -float("inf"))

    def frames(self, activity: str | None) -> Iterator[Frame]:
        """Those of all cameras."""
        return (frame for publication in self.publications(activity) for frame in publication.frames)

    def publications(
        self,
        activity: str | None,
        completer: Completer | None = None,
        with_scans: bool = False,
        on_transforms: OnTransforms | None = None,
    ) -> Iterator[Publication]:
        """Raises if none has anything to give. `activity` labels the progress bar; None shows none."""
        assembler = assembler_for(self.settings, self.node_name, self.topics, self.health)
        assembler.completer, assembler.offered = completer, {role for roles in self._roles.values() for role in roles}
        used, has_returns, notes = 0, False, ""
        for publication in self._assembled(assembler, activity, on_transforms):
            scan = publication.scan if with_scans else None
            used, notes = used + bool(publication.frames or scan), " ".join(publication.notes)
            has_returns = has_returns or bool(scan and scan.frame.cloud.points.size)
            has_returns = has_returns or any(frame.measured.any() for frame in publication.frames)
            for note in publication.notes:
                self.health.note(note)
            yield publication._replace(scan=scan)
        if not used:
            reason = self.health.last_error or "None lies between --start and the end of --duration."
            raise BadInputError(f"No frame of {self.main_topic} could be used. {reason}{missing_first_part(self.bag)}")
        if not has_returns:
            reason = self.health.last_error or notes or "Check the sensor and its driver."
            raise BadInputError(f"Every frame of {self.main_topic} is empty. {reason}")
        if self.health.refused:
            log.warning(
                "%d frames of %s were refused. The last reason: %s%s",
                self.health.refused,
                self.main_topic,
                self.health.last_error,
                missing_first_part(self.bag),
            )

    def _assembled(
        self, assembler: Assembler[Any], activity: str | None, on_transforms: OnTransforms | None
    ) -> Iterator[Publication]:
        first_ns = None
        self._prime(assembler, on_transforms)
        with tqdm(total=self.length, desc=activity, unit="frame", disable=None if activity else True) as progress:
            for role, time_ns, message in self.messages():
                self.time_ns = time_ns
                if role == assembler.main_role:
                    progress.update()
                    first_ns = self.time_ns if first_ns is None else first_ns
                elapsed_s = 0 if first_ns is None else (self.time_ns - first_ns) / 1e9
                is_wanted = self._start_s <= elapsed_s < self._end_s
                if role == assembler.main_role and not is_wanted:
                    if elapsed_s > self._end_s and not assembler.is_waiting:
                        break
                    continue
                if on_transforms and role.startswith("tf"):
                    on_transforms(role, self.time_ns, message)
                assembler.gives_frames = is_wanted
                assembler.receive(role, message, self.time_ns / 1e9)
                yield from assembler.in_order(self.time_ns / 1e9)
            yield from assembler.in_order(self.time_ns / 1e9 + self.settings.max_wait_s + 1e-3)
