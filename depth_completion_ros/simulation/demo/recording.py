"""The demo's sensors as messages, on the topics that the launch files listen to by default."""

from collections.abc import Iterator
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
from depth_completion_ros.simulation.demo.scenes import ROOM, STREET

START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 10**8
STREET_CAMERA = Camera(1216, 352, 720.0, 720.0, 607.5, 140.0)
ROOM_CAMERA = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)

Recorded = tuple[str, int, Message]


def placed(x: float, y: float, z: float, pitch_deg: float = 0.0) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("y", pitch_deg, degrees=True).as_matrix(), (x, y, z)
    return pose


def lidar_messages(
    encoder: Encoder, frames: int, beams: int = 64, columns: int = 1024, camera: Camera = STREET_CAMERA
) -> Iterator[Recorded]:
    rng, rays = np.random.default_rng(0), sensors.lidar_rays(beams, columns)
    mounts = {"lidar": placed(0, 0, 1.75), "camera_optical": placed(0.2, 0, 1.65) @ BODY_FROM_OPTICAL}
    yield (
        "/tf_static",
        START_NS,
        encoder.transforms((START_NS, Link.from_pose("base_link", *mount)) for mount in mounts.items()),
    )
    for index in range(frames):
        stamp = START_NS + index * PERIOD_NS
        points = sensors.scan(STREET, np.array([[0.25 * index], [0], [1.75]]), rays)
        points += rays * rng.normal(0, 0.01, rays.shape[1])
        yield "/camera_info", stamp, encoder.camera_info(encoder.header(stamp, "camera_optical"), camera)
        yield (
            "/points",
            stamp,
            encoder.cloud(encoder.header(stamp, "lidar"), dict(zip("xyz", points.reshape(3, beams, -1), strict=True))),
        )


def rgbd_messages(encoder: Encoder, frames: int, camera: Camera = ROOM_CAMERA) -> Iterator[Recorded]:
    rng = np.random.default_rng(0)
    for index in range(frames):
        stamp = START_NS + index * PERIOD_NS
        depth, rgb = sensors.photograph(ROOM, camera, placed(0.3, 0.03 * index, 1.4, 15) @ BODY_FROM_OPTICAL, rng)
        header = encoder.header(stamp, "camera_optical")
        yield "/camera_info", stamp, encoder.camera_info(header, camera)
        yield "/color", stamp, encoder.image(header, rgb)
        yield "/depth", stamp, encoder.image(header, to_millimetres(depth))


def record_bags(folder: Path) -> dict[str, Path]:
    """SQLite, which every ROS 2 release plays without a plugin."""
    bags = {"lidar": folder / "lidar_bag", "rgbd": folder / "rgbd_bag"}
    for path, messages in zip(
        bags.values(), (lidar_messages(bag_encoder(), 8), rgbd_messages(bag_encoder(), 4)), strict=True
    ):
        with new_bag(path, "sqlite3") as writer:
            for recorded in messages:
                writer.write(*recorded)
    return bags
