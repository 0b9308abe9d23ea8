"""Writing a rosbag2 folder that appears only once it is whole."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.recordings.bags.types import ros2_types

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
# This many messages may wait to be compressed.
MOST_PENDING = 16


class BagWriter:
    """`background` compresses and writes while the next frame is completed."""

    def __init__(self, writer: Writer, background: Executor | None) -> None:
        self._writer, self._background = writer, background
        self._connections: dict[str, Connection] = {}
        self._pending: deque[Future[None]] = deque()

    def write(self, topic: str, time_ns: int, message: Message) -> None:
        record = topic, message.__msgtype__, time_ns, ros2_types().serialize_cdr(message, message.__msgtype__)
        if self._background is None:
            self._store(*record)
        else:
            self._pending.append(self._background.submit(self._store, *record))
            self.wait(MOST_PENDING)

    def wait(self, most_pending: int = 0) -> None:
        """Raises what a write has raised."""
        while len(self._pending) > most_pending:
            self._pending.popleft().result()

    def _store(self, topic: str, kind: str, time_ns: int, data: memoryview) -> None:
        if topic not in self._connections:
            profiles = [LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=ros2_types(), offered_qos_profiles=profiles
            )
        self._writer.write(self._connections[topic], time_ns, data)


@contextmanager
def new_bag(path: Path, storage: str = "mcap") -> Iterator[BagWriter]:
    with atomic_output(path) as draft:
        writer = Writer(draft, version=METADATA_VERSION, storage_plugin=StoragePlugin[storage.upper()])
        if storage == "mcap":
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        try:
            with writer, ThreadPoolExecutor(1) as background:
                # SQLite compresses nothing, and keeps to the thread that opened it.
                bag = BagWriter(writer, background if storage == "mcap" else None)
                yield bag
                bag.wait()
        except sqlite3.Error as error:
            raise OSError(f"Cannot write {path}: {error}") from error
