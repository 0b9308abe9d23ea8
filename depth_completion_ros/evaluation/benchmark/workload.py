"""The messages that a benchmark feeds in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import MAX_POINTS, check_image_size
from depth_completion_ros.base.names import camera_of_role
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.settings import LidarSettings, RgbdSettings
from depth_completion_ros.simulation.demo.recording import (
    ROOM_CAMERA,
    START_NS,
    STREET_CAMERA,
    lidar_messages,
    rgbd_messages,
)

MOST_TIMED_FRAMES, SCANNER = 10, (64, 1875)


@dataclass(frozen=True)
class Workload:
    """Each burst is the (role, message) pairs of one frame, with the main input last."""

    settings: LidarSettings | RgbdSettings
    bursts: list[list[tuple[str, Message]]]

    @property
    def is_lidar(self) -> bool:
        return isinstance(self.settings, LidarSettings)

    @property
    def layers(self) -> tuple[str, ...]:
        """The images that a robot would listen to."""
        return ("depth", "contour") if self.is_lidar else ("depth", "likely", "contour")

    @property
    def rate_hz(self) -> int:
        return 10 if self.is_lidar else 30

    def played(self) -> Iterator[list[tuple[str, Message]]]:
        """A recording loops. A single frame gets ever new stamps, or it would never meet the memory."""
        if len(self.bursts) > 1:
            yield from cycle(self.bursts)
        for stamp in count(START_NS, 10**9 // self.rate_hz):
            yield [(role, restamped(message, stamp)) for role, message in self.bursts[0]]


def restamped(message: Message, stamp: int) -> Message:
    if not hasattr(message, "header"):
        return message
    return replace(message, header=bag_encoder().header(stamp, message.header.frame_id))


def in_bursts(messages: list[tuple[str, Message]]) -> list[list[tuple[str, Message]]]:
    """Side inputs that follow the first frame are brought forward, so that it has all that it needs."""
    bursts: list[list[tuple[str, Message]]] = [[]]
    for role, message in messages:
        bursts[-1].append((role, message))
        if role in ("points", "depth"):
            bursts.append([])
    first_of_role = dict(reversed(messages))
    bursts[0][:0] = [pair for pair in first_of_role.items() if pair[0] not in dict(bursts[0])]
    return bursts[:-1]


def from_demo(
    settings: LidarSettings | RgbdSettings, size: Sequence[int] | None = None, points: float = 1, pixels: float = 1
) -> Workload:
    """A scanner's rings and columns into 1216x352, or RGB-D of a width and height; times these factors."""
    is_lidar = isinstance(settings, LidarSettings)
    camera = STREET_CAMERA if is_lidar else ROOM_CAMERA
    if size and not is_lidar:
        check_image_size(size[0], size[1], "--size")
        focal = camera.fx * size[0] / camera.width
        camera = Camera(size[0], size[1], focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)
    camera = camera.resized(round(camera.width * pixels**0.5), round(camera.height * pixels**0.5))
    if is_lidar:
        rings, columns = (round(side * points**0.5) for side in size or SCANNER)
        if rings * columns > MAX_POINTS:
            raise BadInputError(f"--size gives {rings * columns:,} points, over the limit of {MAX_POINTS:,}.")
        recorded = lidar_messages(bag_encoder(), 1, rings, columns, camera)
        info_role = "camera_info"
    else:
        recorded, info_role = rgbd_messages(bag_encoder(), 1, camera), "color_camera_info"
    roles = [(info_role if topic == "/camera_info" else topic[1:], message) for topic, _, message in recorded]
    return Workload(settings, in_bursts(roles))


def from_bag(replay: Replay) -> Workload:
    if any(map(camera_of_role, replay.topics)):
        raise BadInputError("bench times one camera, and a further one by itself. Give one --camera-info.")
    messages: list[tuple[str, Message]] = []
    for role, _, message in replay.messages():
        messages.append((role, message))
        if sum(role in ("points", "depth") for role, _ in messages) == MOST_TIMED_FRAMES:
            break
    if not (bursts := in_bursts(messages)):
        raise BadInputError(f"No message of {replay.main_topic} could be read.")
    return Workload(replay.settings, bursts)
