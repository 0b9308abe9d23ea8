"""librealsense's own recordings, which keep extrinsics and the depth's unit on topics of their own, and have no TF."""

import re
from collections.abc import Iterable

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.transforms import Link, poses
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.types import bag_encoder

STREAM = re.compile(r"(/device_\d+/sensor_\d+)/[^/]+(?=/)")


def extrinsics_topics(bag: Bag, topics: Iterable[str]) -> dict[str, str]:
    """For each topic of a stream, `STREAM/tf/N`: the stream's pose from the reference number N."""
    kept = [name for name, topic in bag.topics.items() if topic.type == "geometry_msgs/msg/Transform"]
    streams = {topic: match[0] for topic in topics if (match := STREAM.match(topic))}
    return {topic: name for topic, stream in streams.items() for name in kept if name.startswith(f"{stream}/tf/")}


def stream_frame(extrinsics_topic: str) -> str:
    _, device, _, stream, *_ = extrinsics_topic.lower().split("/")
    return f"{device}_{stream}_optical_frame"


def frame_ids(bag: Bag, topics: Iterable[str]) -> dict[str, str]:
    """The recorder gives all images one frame_id, and CameraInfos none."""
    return {topic: stream_frame(name) for topic, name in extrinsics_topics(bag, topics).items()}


def extrinsics(bag: Bag, topics: Iterable[str]) -> Message | None:
    """As a static TFMessage."""
    links = []
    for name in sorted(set(extrinsics_topics(bag, topics).values())):
        if (message := bag.first(name)) is not None:
            shift, turn = message.translation, message.rotation
            quaternion = [turn.x, turn.y, turn.z, turn.w]
            if not 0.9 < np.linalg.norm(quaternion) < 1.1:
                raise BadInputError(f"The extrinsics on {name} hold no rotation. Use --color none.")
            stream_from_reference = poses(np.array([[shift.x, shift.y, shift.z]]), Rotation.from_quat([quaternion]))[0]
            reference = f"{name.split('/')[1]}_reference_{name.rpartition('/')[2]}_optical_frame"
            links.append((0, Link.from_pose(reference, stream_frame(name), np.linalg.inv(stream_from_reference))))
    return bag_encoder().transforms(links) if links else None


def recorded_settings(bag: Bag, depth_topic: str) -> dict[str, float]:
    if stream := STREAM.match(depth_topic):
        for name in bag.topics:
            if re.fullmatch(f"{stream[1]}/option/Depth.Units/value", name) and (message := bag.first(name)):
                return {"depth_unit_m": round(message.data, 9)}
    return {}
