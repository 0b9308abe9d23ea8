"""The standard message types, without ROS. A bag's own definitions are never needed or parsed."""

from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from depth_completion_ros.pipeline.messages.encoding import TRANSFORMS, Encoder


@cache
def ros2_types() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


@cache
def ros1_types() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
    return store


def bag_encoder() -> Encoder:
    return Encoder(ros2_types().types.__getitem__, lambda values: values)
