"""Image and CompressedImage to metres and to RGB."""

import cv2
import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.limits import check_image_size
from depth_completion_ros.messages.compressed import compressed_encoding, decompress_colour, decompress_depth
from depth_completion_ros.messages.headers import Message, payload

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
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
SATURATED = 65535


def is_compressed(message: Message) -> bool:
    return hasattr(message, "format")


def encoding_of(message: Message) -> str:
    """Of the image, or of what it was before it was compressed."""
    if not is_compressed(message):
        return str(message.encoding)
    return compressed_encoding(message.format, payload(message))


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


def decode_depth(message: Message, unit_m: float = 0.001) -> Array:
    """Float32 metres with 0 in holes. REP 117's -Inf and +Inf stay."""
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
    return metres


def decode_colour(message: Message) -> Array:
    """uint8 [H, W, 3], RGB."""
    if is_compressed(message):
        return decompress_colour(message.format, payload(message))
    if message.encoding not in COLOUR_LAYOUTS:
        raise BadInputError(
            f"Colour has the encoding '{message.encoding}', not one of {', '.join(COLOUR_LAYOUTS)}. "
            "Set the driver to one of these."
        )
    channels, conversion = COLOUR_LAYOUTS[message.encoding]
    image = np.ascontiguousarray(pixels(message, "u1", channels))
    if channels == 2 and image.shape[1] % 2:
        raise BadInputError(
            f"A {message.encoding} image needs an even width, and has {image.shape[1]}. Fix its publisher."
        )
    return image if conversion is None else cv2.cvtColor(image, conversion)
