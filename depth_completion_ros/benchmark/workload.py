"""The messages that a benchmark feeds in."""

from dataclasses import dataclass

from depth_completion_ros.bags.replay import Replay
from depth_completion_ros.bags.types import bag_encoder
from depth_completion_ros.demo.recording import ROOM_CAMERA, STREET_CAMERA, lidar_messages, rgbd_messages
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.messages.headers import Message
from depth_completion_ros.names import camera_of_role
from depth_completion_ros.settings import LidarSettings, RgbdSettings

MOST_FRAMES = 10


@dataclass(frozen=True)
class Workload:
    """Each burst is the (role, message) pairs of one frame, with the main input last."""

    settings: LidarSettings | RgbdSettings
    bursts: list[list[tuple[str, Message]]]

    @property
    def is_lidar(self) -> bool:
        return isinstance(self.settings, LidarSettings)


def in_bursts(messages: list[tuple[str, Message]]) -> list[list[tuple[str, Message]]]:
    """Side inputs that follow the first frame are brought forward, so that it has all that it needs."""
    first_of_role = dict(reversed([pair for pair in messages if pair[0] not in ("points", "depth")]))
    bursts: list[list[tuple[str, Message]]] = [list(first_of_role.items())]
    for role, message in messages:
        bursts[-1].append((role, message))
        if role in ("points", "depth"):
            bursts.append([])
    return bursts[:-1]


def from_demo(
    settings: LidarSettings | RgbdSettings, points: float = 1, pixels: float = 1, scanner: tuple[int, int] = (64, 1875)
) -> Workload:
    """A scanner's rings and columns into 1216x352, or 640x480 of RGB-D; times these factors."""
    is_lidar = isinstance(settings, LidarSettings)
    camera = STREET_CAMERA if is_lidar else ROOM_CAMERA
    camera = camera.resized(round(camera.width * pixels**0.5), round(camera.height * pixels**0.5))
    if is_lidar:
        rings, columns = (round(count * points**0.5) for count in scanner)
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
        if sum(role in ("points", "depth") for role, _ in messages) == MOST_FRAMES:
            break
    if not (bursts := in_bursts(messages)):
        raise BadInputError(f"No message of {replay.main_topic} could be read.")
    return Workload(replay.settings, bursts)
