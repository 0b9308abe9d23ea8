"""The demo's sensors as messages, on the topics that the launch files listen to by default."""

from collections.abc import Callable, Iterator, Sequence
from heapq import merge
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.messages.encoding import Encoder, to_millimetres
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.recordings.bags.writing import new_bag
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.scenes import HARD_ROOM, HARD_STREET, ROOM, STREET
from depth_completion_ros.simulation.demo.shapes import Shape
from depth_completion_ros.simulation.scan_patterns import even_rings

START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 10**8
STREET_CAMERA = Camera(1216, 352, 720.0, 720.0, 607.5, 140.0)
ROOM_CAMERA = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)
DEMO_CAMERA = Camera(424, 240, 305.0, 305.0, 211.5, 119.5)
# RViz blinks at each loop, so the loop is long.
DEMO_FRAMES, DEMO_RINGS = 60, 32

Recorded = tuple[str, int, Message]


def placed(x: float, y: float, z: float, pitch_deg: float = 0.0) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("y", pitch_deg, degrees=True).as_matrix(), (x, y, z)
    return pose


def in_street(index: int) -> Array:
    return placed(0.15 * index, 0, 0)


def in_room(index: int) -> Array:
    """The camera's optical frame, on a path that backs away from the table at a slant."""
    return np.asarray(placed(0.3 - 0.008 * index, 0.014 * index, 1.4, 15) @ BODY_FROM_OPTICAL)


def lidar_messages(
    encoder: Encoder,
    frames: int,
    beams: int,
    columns: int,
    camera: Camera = STREET_CAMERA,
    scene: Sequence[Shape] = STREET,
) -> Iterator[Recorded]:
    rng, rays = np.random.default_rng(0), even_rings(beams, columns)
    mounts = {"lidar": placed(0, 0, 1.75), "camera_optical": placed(0.2, 0, 1.65) @ BODY_FROM_OPTICAL}
    links = [(START_NS, Link.from_pose("base_link", *mount)) for mount in mounts.items()]
    yield "/tf_static", START_NS, encoder.transforms(links)
    for index in range(frames):
        stamp = START_NS + index * PERIOD_NS
        points = sensors.scan(scene, (in_street(index) @ mounts["lidar"])[:3, 3:], rays)
        points += rays * rng.normal(0, 0.02, rays.shape[1])
        fields = dict(zip("xyz", points.reshape(3, beams, -1), strict=True))
        yield "/camera_info", stamp, encoder.camera_info(encoder.header(stamp, "camera_optical"), camera)
        yield "/points", stamp, encoder.cloud(encoder.header(stamp, "lidar"), fields)


def rgbd_messages(
    encoder: Encoder,
    frames: int,
    camera: Camera = ROOM_CAMERA,
    scene: Sequence[Shape] = ROOM,
    sensor: Callable[..., tuple[Array, Array]] = sensors.photograph,
) -> Iterator[Recorded]:
    rng = np.random.default_rng(0)
    for index in range(frames):
        stamp = START_NS + index * PERIOD_NS
        depth, rgb = sensor(scene, camera, in_room(index), rng)
        header = encoder.header(stamp, "camera_optical")
        yield "/camera_info", stamp, encoder.camera_info(header, camera)
        yield "/color", stamp, encoder.image(header, rgb)
        yield "/depth", stamp, encoder.image(header, to_millimetres(depth))


def odometry(encoder: Encoder, frame: str, path: Callable[[int], Array]) -> Iterator[Recorded]:
    for index in range(DEMO_FRAMES):
        stamp = START_NS + index * PERIOD_NS
        yield "/tf", stamp, encoder.transforms([(stamp, Link.from_pose("odom", frame, path(index)))])


def record_bags(folder: Path) -> dict[str, Path]:
    """SQLite, which every ROS 2 release plays without a plugin."""
    encoder = bag_encoder()
    drives = {
        "lidar": (
            odometry(encoder, "base_link", in_street),
            lidar_messages(encoder, DEMO_FRAMES, DEMO_RINGS, 1024, scene=HARD_STREET),
        ),
        "rgbd": (
            odometry(encoder, "camera_optical", in_room),
            rgbd_messages(encoder, DEMO_FRAMES, DEMO_CAMERA, HARD_ROOM, sensors.stereo_frame),
        ),
    }
    bags = {name: folder / f"{name}_bag" for name in drives}
    for name, streams in drives.items():
        with new_bag(bags[name], "sqlite3") as writer:
            for recorded in merge(*streams, key=lambda recorded: recorded[1]):
                writer.write(*recorded)
    return bags
