"""A bag of any format, as one stream of messages."""

import logging
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

import zstandard
from rosbags.serde import SerdeError

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import in_natural_order
from depth_completion_ros.pipeline.messages.encoding import IMAGE
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.recordings.bags.storage import BAG_DAMAGE, STORAGES, Record, Storage, Topic, uncompressed
from depth_completion_ros.recordings.bags.types import ros1_types, ros2_types

log = logging.getLogger(__name__)


def bag_files(path: Path) -> list[Path]:
    """In the order of their numbers. metadata.yaml is not needed: a power loss leaves none."""
    files = list(path.iterdir()) if path.is_dir() else [path] if path.exists() else []
    # A power loss during compression can leave both forms of a part.
    parts = [
        file
        for file in files
        if Path(file.name.removesuffix(".zstd")).suffix in STORAGES
        and not file.name.startswith(".")
        and not (file.suffix == ".zstd" and file.with_suffix("") in files)
    ]
    return in_natural_order(parts)


def is_bag(path: Path) -> bool:
    return bool(bag_files(path)) or path.name == "metadata.yaml"


def decode_ros1(data: bytes, kind: str) -> Message:
    try:
        return ros1_types().deserialize_ros1(data, kind)
    except SerdeError:
        if kind != IMAGE:
            raise
        # librealsense's recorder appends a float32, the depth's unit, that its definition of Image does not list.
        return ros1_types().deserialize_ros1(data[:-4], kind)


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.topics: dict[str, Topic] = {}
        self.not_inputs: set[str] = set()
        """Topics that discovery must pass over, such as the ground truth."""
        self.frame_names: dict[int, str] = {}
        """By stamp, for frames that came as files."""
        self._storages: list[Storage] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> "Bag":
        if not (files := bag_files(self.path)):
            found = "is no bag" if self.path.exists() else "does not exist"
            raise BadInputError(f"{self.path} {found}. Give a rosbag2 folder, or a .mcap, .db3 or .bag file.")
        with ExitStack() as cleanup:
            for file in files:
                if file.suffix == ".zstd":
                    file = self._unpack(file, Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
                self._storages.append(STORAGES[file.suffix](file))
                for name, topic in self._storages[-1].topics.items():
                    if topic.count:
                        self.topics.setdefault(name, Topic(topic.type, topic.from_ros1)).count += topic.count
            if not self.topics:
                raise BadInputError(f"{self.path} holds no readable message: it is empty, damaged or no bag.")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        for storage in self._storages:
            if storage.cut_off:
                log.warning("%s is cut off or damaged. Only what comes before that point was read.", storage.path.name)

    @staticmethod
    def _unpack(file: Path, folder: Path) -> Path:
        with file.open("rb") as packed, (folder / file.stem).open("wb") as plain:
            try:
                zstandard.ZstdDecompressor().copy_stream(packed, plain)
            except zstandard.ZstdError:
                log.warning("%s is damaged; reading its first part.", file.name)
        return folder / file.stem

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        for storage in self._storages:
            yield from storage.records(topics)

    def decode(self, record: Record) -> Message:
        topic = self.topics[record.topic]
        try:
            if topic.from_ros1:
                return decode_ros1(record.data, topic.type)
            return ros2_types().deserialize_cdr(uncompressed(record.data), topic.type)
        except (SerdeError, AssertionError, IndexError, *BAG_DAMAGE) as error:
            raise BadInputError(f"A message on {record.topic} is damaged and is left out.") from error

    def first(self, topic: str) -> Message | None:
        """The first message that decodes."""
        for record in self.records([topic]):
            try:
                return self.decode(record)
            except BadInputError:
                continue
        return None
