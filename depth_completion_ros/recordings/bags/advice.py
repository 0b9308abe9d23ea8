"""What to do about the data in a bag that are not read."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import NONE
from depth_completion_ros.geometry.transforms import frame_name
from depth_completion_ros.pipeline.messages.headers import frame_of, link_of
from depth_completion_ros.recordings.bags.reading import Bag, bag_files
from depth_completion_ros.recordings.bags.tf_topics import tf_roles

REPUBLISH = "Play the bag through `ros2 run {0} republish`, and record its raw output."
# By the message's type: what it holds, and the remedy.
IMAGE_REMEDIES = {
    r".*/(FFMPEGPacket|CompressedVideo)|theora.*": "is video. " + REPUBLISH.format("image_transport"),
    r".*/RGBD(Images?)?": "bundles depth and colour. Record the camera's separate Image and CameraInfo topics.",
}
INPUT_REMEDIES = IMAGE_REMEDIES | {
    r"livox.*/CustomMsg": "has Livox's own points. Set the driver's xfer_format to 0 (PointCloud2).",
    r".*/(Velodyne|Pandar|Robosense|\w*lidar)Scan|(?!theora).*/(?!FFMPEG)(\w*Packet(s|Msg)?|UdpFrame)": (
        "holds raw packets. Replay them through the sensor's driver, and record the PointCloud2 that it decodes."
    ),
    r".*/CompressedPointCloud2": "is a compressed cloud. " + REPUBLISH.format("point_cloud_transport"),
    r".*/DisparityImage": "is disparity. Record the points of stereo_image_proc, or the driver's depth image.",
    r".*/(MultiEcho)?LaserScan": "is a 2D scan, which has no rings to fill between. Record a 3D LiDAR's cloud.",
}
POSE_TYPES = r"nav_msgs/msg/Odometry|geometry_msgs/msg/Pose(WithCovariance)?Stamped"
TF_MESSAGES_SEARCHED = 1000


def unread_topics(bag: Bag, remedies: dict[str, str]) -> list[str]:
    return [
        f"{name} ({topic.type}) is not read: it {remedy}"
        for name, topic in sorted(bag.topics.items())
        for types, remedy in remedies.items()
        if re.fullmatch(types, topic.type, re.IGNORECASE)
    ]


def frames_in_tf(bag: Bag) -> set[str]:
    frames: set[str] = set()
    for topic in tf_roles(bag):
        for record in islice(bag.records([topic]), TF_MESSAGES_SEARCHED):
            with suppress(BadInputError):
                frames.update(name for link in map(link_of, bag.decode(record).transforms) for name in link[:2])
    return frames


def poses_outside_tf(bag: Bag, fixed_frame: str) -> str:
    """Empty unless a topic holds poses, and TF lacks the frame that is named, or else all of theirs."""
    topics = [name for name, topic in sorted(bag.topics.items()) if re.fullmatch(POSE_TYPES, topic.type)]
    worlds = {topic: frame_of(message) for topic in topics if (message := bag.first(topic)) is not None}
    wanted: Iterable[str] = [frame_name(fixed_frame)] if fixed_frame else worlds.values()
    if fixed_frame == NONE or not worlds or frames_in_tf(bag).intersection(wanted):
        return ""
    return (
        f"The poses on {', '.join(worlds)} are not used, since motion is read only from TF. Have their node publish "
        "its transform too (often publish_tf), and record /tf."
    )


def missing_first_part(bag: Bag) -> str:
    """Latched topics are sent once, so only the first file of a split recording has them."""
    files = bag_files(bag.path)
    if files and re.search(r"_0*[1-9]\d{0,3}\.", files[0].name) and "tf_static" not in tf_roles(bag).values():
        return (
            f" {files[0].name} seems to be a later part of a split recording, and has no /tf_static. Give the folder "
            "of the whole recording with its first file, and choose a part with --start."
        )
    return ""
