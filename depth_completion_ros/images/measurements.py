"""A user's image of measurements, checked."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import check_image_size

# Flat grey stands for no colour, in training too.
NO_COLOUR = 128
# In 255ths. A colour image with next to nothing brighter is noise, and counts as no colour.
DARKEST_COLOUR = 12
# Values outside this range are no measurement of any sensor, and would overflow the arithmetic.
PLAUSIBLE_M = (1e-6, 1e6)
MOST_UPSAMPLING = 8


class Measurements(NamedTuple):
    """`depth_m` is float32 with 0 for none, and `raw_m` is as it was given."""

    raw_m: Array
    depth_m: Array
    is_measured: Array
    rgb: Array | None
    larger_rgb: Array | None
    """The colour as it was given, if that is larger than the depth. `rgb` always has the depth's size."""

    @property
    def mask(self) -> Array:
        """As OpenCV takes it."""
        return self.is_measured.view(np.uint8)


def checked_image(depth_m: Any, rgb: Any) -> Measurements:
    depth_m = np.asarray(depth_m)
    if depth_m.ndim != 2 or depth_m.dtype.kind != "f":
        raise BadInputError(
            f"Depth must be float metres of shape [H, W], and is {depth_m.dtype} {list(depth_m.shape)}. "
            "For millimetres, pass depth.astype('float32') / 1000."
        )
    check_image_size(depth_m.shape[1], depth_m.shape[0], "The depth image")
    larger_rgb = None
    if rgb is not None:
        rgb = np.ascontiguousarray(checked_colour(np.asarray(rgb), depth_m.shape))
        if rgb.shape[:2] != depth_m.shape:
            larger_rgb, rgb = rgb, cv2.resize(rgb, depth_m.shape[::-1])
        if np.mean(rgb[::16, ::16] >= DARKEST_COLOUR) < 0.02:
            rgb = None
    with np.errstate(over="ignore"):
        raw_m = np.ascontiguousarray(depth_m, np.float32)
    is_measured = (raw_m > PLAUSIBLE_M[0]) & (raw_m < PLAUSIBLE_M[1])
    return Measurements(raw_m, cv2.copyTo(raw_m, is_measured.view(np.uint8)), is_measured, rgb, larger_rgb)


def checked_colour(rgb: Array, depth_shape: tuple[int, ...]) -> Array:
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
        raise BadInputError(
            f"Colour must be uint8 [H, W, 3], registered to the depth, and is {rgb.dtype} {list(rgb.shape)}."
        )
    check_image_size(rgb.shape[1], rgb.shape[0], "The colour image")
    check_upsampling(depth_shape, rgb.shape[:2])
    return rgb


def check_upsampling(depth_shape: tuple[int, ...], colour_shape: tuple[int, ...]) -> None:
    sizes = f"The colour is {colour_shape[1]}x{colour_shape[0]} and the depth {depth_shape[1]}x{depth_shape[0]}"
    down, across = (large / small for large, small in zip(colour_shape, depth_shape, strict=True))
    # The depth's sides are rounded to whole pixels.
    if abs(down / across - 1) > max(0.01, 1 / min(depth_shape)):
        raise BadInputError(
            f"{sizes}, another aspect, so they are not one view. Use colour that is registered to the depth."
        )
    if min(down, across) < 1:
        raise BadInputError(f"{sizes}. Enlarge the colour to the depth's size.")
    if min(down, across) > MOST_UPSAMPLING:
        raise BadInputError(f"{sizes}, and depth is enlarged {MOST_UPSAMPLING} times at most. Shrink the colour.")
