"""A calibration's file as a flat list of named values, whichever way its tool spells and nests them."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.validation import read_yaml

# JSON is quick to parse, and a phone's holds the pose of every frame too.
LARGEST_CALIBRATION_BYTES, LARGEST_JSON_BYTES = 2**20, 2**25
MOST_ENTRIES = 20_000
OPENCV_DIALECT = re.compile(r"%YAML:|!!opencv")
JSON_COMMENTS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


class Entry(NamedTuple):
    """`path` is the names above the value and its own, as the file spells them."""

    path: tuple[str, ...]
    value: Any

    @property
    def label(self) -> str:
        return ".".join(self.path)


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that PowerShell redirects into."""
    with path.open("rb") as file:
        return path.read_text(json.detect_encoding(file.read(4)), "replace")


def words_by_line(text: str) -> dict[int, list[str]]:
    """By line number, without comments and punctuation. A comma between two digits may be a decimal one, and stays."""
    text = re.sub(r"""#.*|["']""", "", text)
    lines = (re.sub(r"[:=;()\[\]]|,(\s|$)", " ", line) for line in text.splitlines())
    split = (line.split() if len(line.split()) > 2 else line.replace(",", " ").split() for line in lines)
    return {number: words for number, words in enumerate(split, 1) if words}


def flat(value: Any) -> list[Any]:
    """Of a number, a list, a list of rows, or ROS's and OpenCV's `data`."""

    def items(value: Any) -> Iterator[Any]:
        if isinstance(value := value.get("data", []) if isinstance(value, dict) else value, list):
            yield from chain.from_iterable(map(items, value))
        else:
            yield value

    return list(islice(items(value), MOST_ENTRIES))


def matrix_of(values: Sequence[Any], shape: tuple[int, ...], what: str) -> Array:
    try:
        matrix = np.array(values, float).reshape(shape)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadInputError(
            f"{what} must be {np.prod(shape)} number{'s' * bool(np.prod(shape) > 1)} such as 7.2e+02, and is: "
            f"{' '.join(map(str, values))[:200]}"
        ) from error
    if not np.isfinite(matrix).all():
        raise BadInputError(f"{what} holds a value that is not finite. Correct it.")
    return matrix


def from_file_storage(node: Any) -> Any:
    """A node of OpenCV's as lists and dictionaries."""
    if node.isMap():
        return {key: from_file_storage(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [from_file_storage(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else None if node.isNone() else node.real()


def parse_tree(path: Path, text: str) -> Any:
    """JSON, XML or YAML, each also in OpenCV's dialect."""
    try:
        if OPENCV_DIALECT.search(text) or path.suffix.lower() == ".xml":
            storage = cv2.FileStorage(text.lstrip(), cv2.FILE_STORAGE_MEMORY)
            return from_file_storage(storage.root())
        return (
            read_yaml(path) if path.suffix.lower() in (".yaml", ".yml") else json.loads(JSON_COMMENTS.sub(r"\1", text))
        )
    except json.JSONDecodeError as error:
        raise BadInputError(f"It is not valid JSON at line {error.lineno}. Correct it, or save it again.") from error
    except (cv2.error, SystemError) as error:
        raise BadInputError("It is damaged, or not as OpenCV writes it. Save it again.") from error


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[Entry]:
    """A point in a name nests too, as in ORB-SLAM's `Camera1.fx`."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict) and not isinstance(value.get("data"), list):
        for name, inner in value.items():
            yield from leaves(inner, (*path, *str(name).split(".")))
    elif value is not None:
        yield Entry(path or ("camera_matrix",), value)


def read_entries(path: Path) -> list[Entry]:
    is_json = path.suffix.lower() in (".json", "")  # Record3D's is called `metadata`
    if path.stat().st_size > (LARGEST_JSON_BYTES if is_json else LARGEST_CALIBRATION_BYTES):
        raise BadInputError("It is too large for a calibration.")
    text = read_text(path)
    if path.suffix.lower() in (".yaml", ".yml", ".json", ".xml") or text.lstrip().startswith("{"):
        entries = list(islice(leaves(parse_tree(path, text)), MOST_ENTRIES + 1))
        if len(entries) > MOST_ENTRIES:
            raise BadInputError(f"It has over {MOST_ENTRIES:,} values. Give one camera's.")
        return entries
    return text_entries(text)


def text_entries(text: str) -> list[Entry]:
    """Lines of a name and its values. Numbers that have no name are a camera matrix."""
    lines: list[list[str]] = []
    for words in words_by_line(text).values():
        if words[0][0].isalpha():
            lines.append(words)
        elif lines:  # a matrix's next row
            lines[-1] += words
        else:
            lines.append(["camera_matrix", *words])
    ends = (next((at for at, word in enumerate(words) if not word[0].isalpha()), 1) for words in lines)
    return [
        Entry(tuple(" ".join(words[:end]).split(".")), words[end:])
        for words, end in zip(lines, ends, strict=True)
        if words[end:]
    ]
