"""One MCAP, SQLite or ROS 1 file as topics and raw records.

A file that a power loss cut off has no index, so it is read from its start for as far as that goes.
"""

import io
import sqlite3
import struct
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader, SeekingReader
from rosbags.rosbag1 import reader as ros1

# What the three libraries raise at the point where a file stops making sense.
BAG_DAMAGE = (
    McapError,
    ros1.ReaderError,
    sqlite3.DatabaseError,
    zstandard.ZstdError,
    struct.error,
    EOFError,
    KeyError,
    MemoryError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)
ZSTD_START = b"\x28\xb5\x2f\xfd"
LARGEST_MESSAGE_BYTES = 2**30


@dataclass
class Topic:
    type: str
    from_ros1: bool
    count: int = 0


class Record(NamedTuple):
    topic: str
    time_ns: int
    data: bytes


def full_type(name: str) -> str:
    """ROS 1's `pkg/Name` as `pkg/msg/Name`."""
    package, _, rest = name.partition("/")
    full = name if "/" in rest else f"{package}/msg/{rest}"
    return "tf2_msgs/msg/TFMessage" if full == "tf/msg/tfMessage" else full


class Storage:
    def __init__(self, path: Path) -> None:
        self.path, self.cut_off = path, False
        self.topics: dict[str, Topic] = {}
        path.open("rb").close()  # a file that may not be read is not a damaged one
        try:
            self._indexed = self._read_index()
        except BAG_DAMAGE:
            self._indexed, self.cut_off = False, True
        if not self._indexed:
            self.topics = {}
            for record in self.records(None):
                self.topics[record.topic].count += 1

    def records(self, wanted: Collection[str] | None) -> Iterator[Record]:
        """In order of time. None wants every topic."""
        try:
            if self._indexed and wanted is not None:
                yield from self._by_index(names) if (names := [name for name in wanted if name in self.topics]) else ()
            else:
                yield from (record for record in self._from_start() if wanted is None or record.topic in wanted)
        except BAG_DAMAGE:
            self.cut_off = True

    def _read_index(self) -> bool:
        """Fill `topics`, and say whether there was an index to fill it from."""
        raise NotImplementedError

    def _by_index(self, wanted: list[str]) -> Iterator[Record]:
        raise NotImplementedError

    def _from_start(self) -> Iterator[Record]:
        """Also adds each topic that it meets to `topics`."""
        raise NotImplementedError


class McapStorage(Storage):
    def _read_index(self) -> bool:
        with self.path.open("rb") as file:
            summary = SeekingReader(file).get_summary()
        if not (summary and summary.statistics and summary.statistics.channel_message_counts and summary.chunk_indexes):
            return False
        for channel in summary.channels.values():
            if schema := summary.schemas.get(channel.schema_id):
                topic = self.topics.setdefault(
                    channel.topic, Topic(full_type(schema.name), channel.message_encoding == "ros1")
                )
                topic.count += summary.statistics.channel_message_counts.get(channel.id, 0)
        return True

    def _by_index(self, wanted: list[str]) -> Iterator[Record]:
        with self.path.open("rb") as file:
            for _, channel, message in SeekingReader(file).iter_messages(wanted):
                yield Record(channel.topic, message.log_time, message.data)

    def _from_start(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            for schema, channel, message in NonSeekingReader(file).iter_messages(log_time_order=False):
                if schema:
                    self.topics.setdefault(
                        channel.topic, Topic(full_type(schema.name), channel.message_encoding == "ros1")
                    )
                    yield Record(channel.topic, message.log_time, message.data)


class SqliteStorage(Storage):
    """Through sqlite3 itself, because rosbags ignores the write-ahead log and refuses a short file."""

    def _connect(self) -> "closing[sqlite3.Connection]":
        has_log = Path(f"{self.path}-wal").exists()
        database = sqlite3.connect(
            f"{self.path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", uri=True
        )
        # Despite its name, this only lets a read-only connection open a file shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        return closing(database)

    def _read_index(self) -> bool:
        with self._connect() as database:
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
            for number, name, kind in database.execute("SELECT id, name, type FROM topics"):
                self.topics.setdefault(name, Topic(kind, False)).count += counts.get(number, 0)
            # The header counts the pages, and the last of them may be missing while the index is whole.
            with self.path.open("rb") as file:
                page_bytes, pages = struct.unpack(">16xH10xI", file.read(32))
            if self.path.stat().st_size < page_bytes * pages:
                raise EOFError
        return True

    def _select(self, condition: str, values: list[str]) -> Iterator[Record]:
        with self._connect() as database:
            names = {}
            for number, name, kind in database.execute("SELECT id, name, type FROM topics").fetchall():
                names[number] = name
                self.topics.setdefault(name, Topic(kind, False))
            for (row,) in database.execute(f"SELECT id FROM messages {condition}", values):
                query = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?"
                number, time_ns, data = database.execute(query, (row,)).fetchone()
                yield Record(names[number], time_ns, data)

    def _by_index(self, wanted: list[str]) -> Iterator[Record]:
        marks = ", ".join("?" * len(wanted))
        return self._select(
            f"WHERE topic_id IN (SELECT id FROM topics WHERE name IN ({marks})) ORDER BY timestamp", wanted
        )

    def _from_start(self) -> Iterator[Record]:
        return self._select("ORDER BY id", [])


class Ros1Storage(Storage):
    def _read_index(self) -> bool:
        with ros1.Reader(self.path) as reader:
            for connection in reader.connections:
                self.topics.setdefault(
                    connection.topic, Topic(full_type(connection.msgtype), True)
                ).count += connection.msgcount
        return True

    def _by_index(self, wanted: list[str]) -> Iterator[Record]:
        with ros1.Reader(self.path) as reader:
            for connection, time_ns, data in reader.messages(
                [one for one in reader.connections if one.topic in wanted]
            ):
                yield Record(connection.topic, time_ns, data)

    def _from_start(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            if file.readline(20).startswith(b"#ROSBAG V2"):
                yield from self._walk(file, self.path.stat().st_size, {})

    def _walk(self, stream: BinaryIO, size: int, names: dict[int, str]) -> Iterator[Record]:
        while stream.tell() < size:
            header = ros1.Header.read(stream)
            kind = header.get_uint8("op")
            if kind == ros1.RecordType.CONNECTION:
                name = names[header.get_uint32("conn")] = ros1.normalize(header.get_string("topic"))
                self.topics.setdefault(name, Topic(full_type(ros1.Header.read(stream).get_string("type")), True))
                continue
            length = ros1.read_uint32(stream)
            if kind == ros1.RecordType.CHUNK and header.get_string("compression") == "none":
                continue  # its records follow, even if its length was never filled in
            data = ros1.read_bytes(stream, min(length, size))
            if kind == ros1.RecordType.CHUNK:
                chunk = ros1.decompressors[header.get_string("compression")](data)
                yield from self._walk(io.BytesIO(chunk), len(chunk), names)
            elif kind == ros1.RecordType.MSGDATA:
                yield Record(names[header.get_uint32("conn")], header.get_time("time"), data)


STORAGES: dict[str, type[Storage]] = {
    ".mcap": McapStorage,
    ".db3": SqliteStorage,
    ".bag": Ros1Storage,
    ".active": Ros1Storage,
}


def uncompressed(data: bytes) -> bytes:
    """A ROS 2 message as it was before rosbag2's per-message compression. CDR never starts as zstd does."""
    if data[:4] != ZSTD_START:
        return data
    if zstandard.frame_content_size(data) > LARGEST_MESSAGE_BYTES:
        raise ValueError(f"it claims more than {LARGEST_MESSAGE_BYTES:,} bytes")
    return zstandard.ZstdDecompressor().decompress(data, max_output_size=LARGEST_MESSAGE_BYTES)
