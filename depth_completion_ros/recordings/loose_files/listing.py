"""Which files are a recording's frames, and what is said of one that cannot be read."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

from PIL import Image

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import in_natural_order
from depth_completion_ros.recordings.loose_files.clouds import CLOUD_SUFFIXES
from depth_completion_ros.recordings.loose_files.tables import LARGEST_BYTES

# These hold either depth or a colour image.
IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm")
FRAME_SUFFIXES = (*CLOUD_SUFFIXES, ".npy", *IMAGE_SUFFIXES)
COLOUR_SUFFIXES = (*IMAGE_SUFFIXES, ".jpg", ".jpeg", ".ppm", ".bmp")
# What readers raise at the point where a file stops making sense.
FILE_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    SyntaxError,
    EOFError,
    OverflowError,
    RecursionError,
    StopIteration,
    struct.error,
    zlib.error,
    BadZipFile,
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever is wrong with the file becomes one error that names it."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise BadInputError(f"It is over the limit of {LARGEST_BYTES >> 30} GB for a file. Crop or thin it.")
        yield
    except BadInputError as error:
        raise BadInputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    except PermissionError as error:
        raise BadInputError(f"{path} may not be read. Change its permissions.") from error
    except (*FILE_DAMAGE, OSError, Image.DecompressionBombError) as error:
        raise BadInputError(f"{path} is cut off, damaged or no {path.suffix} file. Save it again.") from error


def holds_depth(path: Path) -> bool | None:
    """Whether an image has 16 bits or more in one channel; None if it is damaged."""
    try:
        with reading(path), Image.open(path) as image:
            return str(image.mode).startswith(("I", "F"))
    except BadInputError:
        return None


def files_at(path: Path, suffixes: Sequence[str]) -> list[Path]:
    if not path.exists():
        raise BadInputError(f"{path} does not exist.")
    files = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    return in_natural_order(file for file in files if file.suffix.lower() in suffixes and file.is_file())


def frame_files(path: Path) -> list[Path]:
    """The clouds or depth images at `path`, of one kind. A damaged one counts, to be reported as its frame is read."""
    files = files_at(path, FRAME_SUFFIXES)
    files = [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES or holds_depth(file) is not False]
    if len(kinds := sorted({file.suffix.lower() for file in files})) > 1:
        raise BadInputError(f"{path} holds {' and '.join(kinds)} files. Give one file, or a folder of one kind.")
    return files


def colour_files(path: Path) -> list[Path]:
    files = files_at(path, COLOUR_SUFFIXES)
    if not (files := [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES or not holds_depth(file)]):
        raise BadInputError(f"--color {path} has no 8-bit colour image. Give {', '.join(COLOUR_SUFFIXES)} files.")
    return files
