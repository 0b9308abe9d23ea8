"""Which files are a recording's frames, when each was taken, and which picture goes with it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import in_natural_order
from depth_completion_ros.recordings.loose_files.clouds import CLOUD_SUFFIXES, DAMAGE

FRAME_SUFFIXES, PICTURE_SUFFIXES = (*CLOUD_SUFFIXES, ".npy", ".png"), (".png", ".jpg", ".jpeg")
# Seconds since 1970 and their fraction, with or without the point: that covers milli-, micro- and nanoseconds.
STAMP_IN_NAME = re.compile(r"(1\d{9})[._]?(\d{0,9})")
FIRST_STAMP_NS, PERIOD_NS = 10**9, 10**8


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever is wrong with the file becomes one error that names it."""
    try:
        yield
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from error
    except (*DAMAGE, OSError, Image.DecompressionBombError) as error:
        reason = " ".join(str(error).split())[:200]
        raise BadInputError(f"{path} is cut off, damaged or no {path.suffix} file ({reason}).") from error


def frame_name(path: Path) -> str:
    return path.stem.removesuffix(".pcd")


def is_depth_png(path: Path) -> bool:
    """A damaged one counts, so that it is reported as its frame is read."""
    try:
        with reading(path), Image.open(path) as image:
            return str(image.mode).startswith("I")
    except BadInputError:
        return True


def files_at(path: Path, suffixes: Sequence[str]) -> list[Path]:
    if not path.exists():
        raise BadInputError(f"{path} does not exist.")
    files = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    return in_natural_order(file for file in files if file.suffix.lower() in suffixes and file.is_file())


def frame_files(path: Path) -> list[Path]:
    """The clouds or depth images at `path`, of one kind. There may be none."""
    files = [file for file in files_at(path, FRAME_SUFFIXES) if file.suffix.lower() != ".png" or is_depth_png(file)]
    if len(kinds := sorted({file.suffix.lower() for file in files})) > 1:
        raise BadInputError(f"{path} holds {' and '.join(kinds)} files. Give one file, or a folder of one kind.")
    return files


def stamps_in_names(files: Sequence[Path]) -> list[int] | None:
    found = [match for file in files if (match := STAMP_IN_NAME.fullmatch(frame_name(file)))]
    stamps = [int(match[1] + match[2].ljust(9, "0")) for match in found]
    return stamps if len(set(stamps)) == len(files) else None


def frames_by_stamp(files: Sequence[Path]) -> dict[int, Path]:
    stamps = stamps_in_names(files) or [FIRST_STAMP_NS + index * PERIOD_NS for index in range(len(files))]
    return dict(sorted(zip(stamps, files, strict=True)))


def pictures_by_stamp(path: Path, frames: dict[int, Path]) -> dict[int, Path]:
    """Paired by name, else by the times in their names, else by their order."""
    files = [
        file for file in files_at(path, PICTURE_SUFFIXES) if file.suffix.lower() != ".png" or not is_depth_png(file)
    ]
    by_name = {file.stem: file for file in files}
    if named := {stamp: by_name[frame_name(file)] for stamp, file in frames.items() if frame_name(file) in by_name}:
        return named
    if files and stamps_in_names(list(frames.values())) and stamps_in_names(files):
        return frames_by_stamp(files)
    if len(files) != len(frames):
        raise BadInputError(
            f"--color {path} has {len(files)} 8-bit PNG or JPEG pictures for {len(frames)} frames, and no name in "
            "common. Give each frame a picture of its own name."
        )
    return dict(zip(frames, files, strict=True))
