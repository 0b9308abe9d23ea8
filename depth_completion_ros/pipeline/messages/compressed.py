"""The payloads of image_transport's `compressed`, `compressedDepth` and `zstd`."""

import io
import struct
import warnings
import zlib
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import zstandard
from PIL import Image

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import MAX_PIXELS, check_image_size
from depth_completion_ros.pipeline.messages.headers import Message

# compressedDepth's header: a format number, and the two parameters of its inverse-depth quantisation.
DEPTH_HEADER = struct.Struct("<iff")
RVL_HEADER = struct.Struct("<II")
# Height, width, is_bigendian, step and the length of the encoding's name, which follows.
ZSTD_HEADER = struct.Struct("<IIBII")
# Four float64 channels, which leaves any image room for its padding.
MOST_BYTES_A_PIXEL = 32
PNG_START = b"\x89PNG"


def file_header(data: Array, what: str = "The compressed image") -> Image.Image:
    """Its size and mode. OpenCV allocates whatever a file claims, so Pillow reads the header first."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = Image.open(io.BytesIO(data.tobytes()), formats=["PNG", "JPEG", "TIFF", "PPM", "BMP"])
    except Image.DecompressionBombError as error:
        raise BadInputError(
            f"{what} claims more than the limit of {MAX_PIXELS:,} pixels. Lower the resolution."
        ) from error
    except (OSError, ValueError) as error:
        raise BadInputError(f"{what} is cut off, or no readable PNG, JPEG or TIFF. Check its source.") from error
    check_image_size(*header.size, what)
    return header


def compressed_encoding(format_name: str, data: Array) -> str:
    """image_transport's formats start with the encoding. cv_bridge's name only the kind of file."""
    encoding, has_encoding, _ = format_name.partition(";")
    if not has_encoding:
        with suppress(BadInputError):
            return {"I": "16UC1", "F": "32FC1"}.get(file_header(data).mode[0], encoding)
    return encoding


def decode_file(data: Array, flags: int, what: str = "The compressed image") -> Array:
    file_header(data, what)
    image = cv2.imdecode(data, flags)
    if image is None:
        raise BadInputError(f"{what} is damaged: its {len(data)} bytes do not decode. Check its source.")
    return image


def decompress_zstd(data: Array) -> Message:
    """The raw image. Despite its name, zstd_image_transport has so far packed it with zlib."""
    try:
        height, width, is_bigendian, step, length = ZSTD_HEADER.unpack_from(data.data)
        check_image_size(width, height, "The zstd image")
        encoding, packed = np.split(data[ZSTD_HEADER.size :], [length])
        most_bytes = width * height * MOST_BYTES_A_PIXEL + 4096
        if packed[:4].tobytes() == zstandard.FRAME_HEADER:
            raw = zstandard.ZstdDecompressor().stream_reader(packed.tobytes()).read(most_bytes)
        else:
            raw = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(packed.data, most_bytes)
    except (struct.error, zlib.error, zstandard.ZstdError) as error:
        raise BadInputError("The zstd image is damaged. Check its publisher, or use the raw one.") from error
    name = encoding.tobytes().decode(errors="replace")
    return SimpleNamespace(height=height, width=width, is_bigendian=is_bigendian, step=step, encoding=name, data=raw)


def decompress_colour(format_name: str, data: Array) -> Array:
    image = decode_file(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    # The format's last word names the order in which the channels went to OpenCV's encoder.
    return image if "compressed rgb" in format_name else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def decompress_depth(format_name: str, data: Array) -> Array:
    """uint16 units or float32 metres, as in the image before it was compressed."""
    has_header = "compressedDepth" in format_name and data[:4].tobytes() != PNG_START
    body = data[DEPTH_HEADER.size :] if has_header else data
    values = decode_rvl(body) if "rvl" in format_name else decode_file(body, cv2.IMREAD_UNCHANGED)
    if values.ndim != 2 or values.dtype not in (np.uint16, np.float32):
        raise BadInputError(
            f"Depth in the format '{format_name}' holds {values.dtype} images, not 16-bit depth. "
            "Use the raw or the compressedDepth topic."
        )
    if not format_name.startswith("32F") or values.dtype == np.float32:
        return values
    if not has_header:
        raise BadInputError(f"Depth in the format '{format_name}' has lost its scale. Use the compressedDepth topic.")
    _, scale, offset = DEPTH_HEADER.unpack(data[: DEPTH_HEADER.size].tobytes())
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), 0).astype(np.float32)


def decode_rvl(data: Array) -> Array:
    """Wilson's run-length, variable-length code: counts of holes and of values, then the values' differences."""
    damaged = BadInputError("The RVL depth image is damaged. Check its publisher, or set its format to png.")
    if len(data) < RVL_HEADER.size + 4:
        raise damaged
    width, height = RVL_HEADER.unpack(data[: RVL_HEADER.size].tobytes())
    check_image_size(width, height, "The RVL depth image")
    # No pixel takes more than four bytes, so the rest cannot belong to this image.
    words = data[RVL_HEADER.size : len(data) // 4 * 4][: 4 * width * height + 8].view("<u4")
    octets = words.astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], 1).ravel()
    # Each number is three bits a nibble, lowest first; the fourth bit says that more follow.
    ends = np.flatnonzero(nibbles < 8)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or lengths.max() > 9:
        raise damaged
    numbers = np.zeros(len(ends), np.int32)
    for place in range(lengths.max()):
        numbers = np.where(lengths > place, numbers << 3 | nibbles[np.maximum(ends - place, 0)] & 7, numbers)

    filled, is_difference = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
    pixel = read = 0
    while pixel < len(filled):
        if read + 2 > len(numbers):
            raise damaged
        pixel, count, read = pixel + int(numbers[read]), int(numbers[read + 1]), read + 2
        if pixel + count > len(filled) or read + count > len(numbers):
            raise damaged
        filled[pixel : pixel + count] = is_difference[read : read + count] = True
        pixel, read = pixel + count, read + count
    zigzag = numbers[is_difference]
    image = np.zeros(width * height, np.uint16)
    image[filled] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return image.reshape(height, width)
