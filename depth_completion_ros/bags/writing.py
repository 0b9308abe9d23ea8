"""Writing a rosbag2 folder that appears only once it is whole."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from depth_completion_ros.bags.types import ros2_types
from depth_completion_ros.files import atomic_output
from depth_completion_ros.messages.headers import Message

# Version 9 changed how QoS is written, and Humble cannot read that.
METADATA_VERSION: Final = 8
UNSET = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    UNSET,
    UNSET,
    QosLiveliness.AUTOMATIC,
    UNSET,
    False,
)


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, time_ns: int, message: Message) -> None:
        types, kind = ros2_types(), message.__msgtype__
        if topic not in self._connections:
            profiles = [LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=types, offered_qos_profiles=profiles
            )
        self._writer.write(self._connections[topic], time_ns, types.serialize_cdr(message, kind))


@contextmanager
def new_bag(path: Path, storage: str = "mcap") -> Iterator[BagWriter]:
    with atomic_output(path) as draft:
        writer = Writer(draft, version=METADATA_VERSION, storage_plugin=StoragePlugin[storage.upper()])
        if storage == "mcap":
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        try:
            with writer:
                yield BagWriter(writer)
        except sqlite3.Error as error:
            raise OSError(f"Cannot write {path}: {error}") from error
