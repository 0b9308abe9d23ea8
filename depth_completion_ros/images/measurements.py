"""A user's image of measurements, checked."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import check_image_size

# Flat grey stands for no colour, in training too.
NO_COLOUR = 128
# In 255ths. A picture with next to nothing brighter is noise, and counts as no colour.
DARKEST_PICTURE = 12
# Values outside this range are no measurement of any sensor, and would overflow the arithmetic.
PLAUSIBLE_M = (1e-6, 1e6)


class Measurements(NamedTuple):
    """`depth_m` is float32 with 0 for none, and `raw_m` is as it was given."""

    raw_m: Array
    depth_m: Array
    is_measured: Array
    rgb: Array | None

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
    if rgb is not None:
        rgb = np.asarray(rgb)
        if rgb.shape != (*depth_m.shape, 3) or rgb.dtype != np.uint8:
            raise BadInputError(
                f"Colour must be uint8 {[*depth_m.shape, 3]}, registered to the depth, "
                f"and is {rgb.dtype} {list(rgb.shape)}."
            )
        if np.mean(rgb[::16, ::16] >= DARKEST_PICTURE) < 0.02:
            rgb = None
    with np.errstate(over="ignore"):
        raw_m = np.ascontiguousarray(depth_m, np.float32)
    is_measured = (raw_m > PLAUSIBLE_M[0]) & (raw_m < PLAUSIBLE_M[1])
    return Measurements(raw_m, cv2.copyTo(raw_m, is_measured.view(np.uint8)), is_measured, rgb)
