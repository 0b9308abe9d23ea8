"""Image and CompressedImage to metres and to RGB."""

import re
from contextlib import suppress

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import check_image_size
from depth_completion_ros.pipeline.messages.compressed import (
    compressed_encoding,
    decompress_colour,
    decompress_depth,
    decompress_zstd,
    file_header,
)
from depth_completion_ros.pipeline.messages.headers import Message, payload

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
FLOAT_DEPTH = ("32FC1", "64FC1")
# Channels, and the conversion to RGB. OpenCV names a Bayer pattern by its second row.
COLOUR_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "8UC4": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "8UC1": (1, cv2.COLOR_GRAY2RGB),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}
COLOUR_16_BIT = {
    **{name[:-1] + "16": name for name in COLOUR_LAYOUTS if name.endswith("8")},
    **{name.replace("8", "16"): name for name in COLOUR_LAYOUTS if name.startswith("8")},
}
# A plane of luma, then one of interleaved chroma: the pixels to each of its pairs, along either axis.
SEMI_PLANAR = {"nv12": 2, "nv21": 2, "nv24": 1}
SATURATED = 65535


def is_compressed(message: Message) -> bool:
    return hasattr(message, "format")


def without_zstd(message: Message) -> Message:
    return decompress_zstd(payload(message)) if is_compressed(message) and message.format == "zstd" else message


def encoding_of(message: Message) -> str:
    """Of the image, or of what it was before it was compressed."""
    with suppress(BadInputError):
        message = without_zstd(message)
    return compressed_encoding(message.format, payload(message)) if is_compressed(message) else str(message.encoding)


def pixels(message: Message, kind: str, channels: int) -> Array:
    """[H, W, channels], read past any row padding."""
    height, width, data = int(message.height), int(message.width), payload(message)
    check_image_size(width, height, "The image")
    size = int(kind[1])
    row_bytes = width * channels * size
    step = int(message.step) or row_bytes
    if step < row_bytes or len(data) < (height - 1) * step + row_bytes:
        raise BadInputError(
            f"The image's header says {width}x{height} {message.encoding} in rows of {step} bytes, which needs "
            f"{height * max(step, row_bytes)} bytes, but it holds {len(data)}. Fix its publisher."
        )
    order = ">" if message.is_bigendian else "<"
    return np.ndarray((height, width, channels), order + kind, data, 0, (step, channels * size, size))


def decode_depth(message: Message, unit_m: float = 0.001, float_unit_m: float = 1.0) -> Array:
    """Float32 metres with 0 in holes. REP 117's -Inf and +Inf stay."""
    message = without_zstd(message)
    if is_compressed(message):
        values = decompress_depth(message.format, payload(message))
    elif message.encoding in DEPTH_TYPES:
        values = pixels(message, DEPTH_TYPES[message.encoding], 1)[..., 0]
    else:
        raise BadInputError(
            f"Depth has the encoding '{message.encoding}', not one of {', '.join(DEPTH_TYPES)}. "
            "Name the driver's depth topic, not a colourised one."
        )
    with np.errstate(all="ignore"):
        metres = values.astype(np.float32)
        if values.dtype.kind == "u":
            metres[values == SATURATED] = 0
            metres /= np.float32(1 / unit_m)
        else:
            metres[~(metres > 0) & (metres != -np.inf)] = 0
            if float_unit_m != 1:
                metres /= np.float32(1 / float_unit_m)
    return metres


def decode_colour(message: Message) -> Array:
    """uint8 [H, W, 3], RGB."""
    message = without_zstd(message)
    if is_compressed(message):
        return compressed_colour(message.format, payload(message))
    if (encoding := message.encoding).lower() in SEMI_PLANAR:
        return semi_planar_colour(message)
    if encoding in COLOUR_16_BIT:
        channels, conversion = COLOUR_LAYOUTS[COLOUR_16_BIT[encoding]]
        image = cv2.convertScaleAbs(pixels(message, "u2", channels).astype(np.uint16), alpha=255 / 65535)
    elif encoding in COLOUR_LAYOUTS:
        channels, conversion = COLOUR_LAYOUTS[encoding]
        image = np.ascontiguousarray(pixels(message, "u1", channels))
    else:
        raise BadInputError(
            f"Colour has the encoding '{encoding}', not one of {', '.join([*COLOUR_LAYOUTS, *SEMI_PLANAR])}, or their "
            "16-bit forms. Set the driver to one of these."
        )
    if channels == 2 and image.shape[1] % 2:
        raise BadInputError(f"A {encoding} image needs an even width, and has {image.shape[1]}. Fix its publisher.")
    return np.asarray(image if conversion is None else cv2.cvtColor(image, conversion))


def compressed_colour(format_name: str, data: Array) -> Array:
    if re.search(r"h\.?26[45]|hevc|av1|vp[89]", format_name.lower()):
        raise BadInputError(f"The colour is {format_name} video, which is not read. Decode it to an Image topic first.")
    image, encoding = decompress_colour(format_name, data), format_name.partition(";")[0]
    mosaic = COLOUR_16_BIT.get(encoding, encoding)
    # A Bayer image in a grey file is still its mosaic. One that was turned grey first stays grey.
    if mosaic.startswith("bayer") and mosaic in COLOUR_LAYOUTS and len(file_header(data).getbands()) == 1:
        return np.asarray(cv2.cvtColor(np.ascontiguousarray(image[..., 0]), COLOUR_LAYOUTS[mosaic][1]))
    return image


def semi_planar_colour(message: Message) -> Array:
    height, width, data, encoding = int(message.height), int(message.width), payload(message), message.encoding.lower()
    check_image_size(width, height, "The image")
    block = SEMI_PLANAR[encoding]
    bytes_a_column = height + 2 * height // block**2
    # Drivers give as step either a row of luma, or the whole size over the height.
    step = int(message.step) if width <= message.step <= len(data) / bytes_a_column else width
    if height % block or width % block or len(data) < step * bytes_a_column:
        raise BadInputError(
            f"A {width}x{height} {encoding} image needs {width * bytes_a_column} bytes"
            f"{' and even sides' * (block == 2)}, and holds {len(data)}. Fix its publisher."
        )
    planes = data[: step * bytes_a_column].reshape(-1, step)
    if block == 2:
        conversion = cv2.COLOR_YUV2RGB_NV12 if encoding == "nv12" else cv2.COLOR_YUV2RGB_NV21
        return np.asarray(cv2.cvtColor(np.ascontiguousarray(planes[:, :width]), conversion))
    # OpenCV has no NV24, so each pixel becomes a YUYV pair.
    luma, chroma = planes[:height, :width], planes[height:].reshape(height, step, 2)[:, :width]
    pairs = cv2.merge([luma, chroma[..., 0], luma, chroma[..., 1]]).reshape(height, 2 * width, 2)
    return np.ascontiguousarray(cv2.cvtColor(pairs, cv2.COLOR_YUV2RGB_YUY2)[:, ::2])
