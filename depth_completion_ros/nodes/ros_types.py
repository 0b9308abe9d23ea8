"""rclpy's message classes, for the encoder."""

import array
from functools import cache
from importlib import import_module
from typing import Any

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.pipeline.messages.encoding import Encoder


@cache
def message_class(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def as_sequence(values: Array) -> "array.array[Any]":
    """rclpy takes an array.array as it is, and checks anything else element by element."""
    sequence = array.array(values.dtype.char)
    sequence.frombytes(values.data.cast("B"))
    return sequence


ENCODER = Encoder(message_class, as_sequence, lambda value: bytes([value]))
