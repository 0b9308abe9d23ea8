"""Stamps, frames and transforms as they come in messages."""

from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.transforms import Link, frame_name

# An instance of rclpy's or of rosbags' class: they share field names, and no base class.
Message = Any


def stamp_ns(message: Message) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def frame_of(message: Message) -> str:
    return frame_name(message.header.frame_id)


def payload(message: Message) -> Array:
    """The `data` field as bytes, without a copy."""
    return np.frombuffer(message.data, np.uint8)


def link_of(stamped: Message) -> Link:
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    placement = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
    return Link(frame_of(stamped), frame_name(stamped.child_frame_id), tuple(map(float, placement)))
