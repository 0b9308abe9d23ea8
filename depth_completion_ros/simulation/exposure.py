"""One frame of a depth camera, as the faults in `camera_faults` and `unseen` change it."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.recordings.datasets.holes import smooth_noise


@cache
def normal_numbers(count: int) -> Array:
    return np.random.default_rng(0).standard_normal(count, np.float32)


@dataclass
class Exposure:
    """float32 images, which are changed in place. Depths are metres with 0 for none; `rgb` is in 0..255."""

    measured: Array
    truth: Array
    contour: Array
    rgb: Array
    rng: np.random.Generator

    @property
    def shape(self) -> tuple[int, ...]:
        return self.truth.shape

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def noise(self, cell_px: float) -> Array:
        return smooth_noise(self.shape, cell_px, self.rng)

    def grain(self, channels: int) -> Array:
        """Unit noise for each pixel. It is cut from a stock, because drawing it takes longer than all the rest."""
        count = self.truth.size * channels
        return normal_numbers(4 * count)[self.rng.integers(3 * count) :][:count].reshape(*self.shape, channels)

    def place(self) -> tuple[int, int]:
        """A column and a row."""
        return int(self.rng.integers(self.shape[1])), int(self.rng.integers(self.shape[0]))

    def frayed(self, mask: Array, reach_px: float) -> Array:
        """A uint8 mask as bool, with its boundary moved in and out by about so much."""
        if reach_px < 1:
            return mask > 0
        soft = cv2.blur(mask.astype(np.float32), (2 * round(reach_px) + 1,) * 2)
        return np.asarray(soft > (0.5 + 0.25 * self.noise(self.log_uniform(3, 12))).clip(0.02, 0.98))

    def softened(self, mask: Array) -> Array:
        """A mask as an opacity, whose edge may be blurred."""
        return cv2.blur(mask.astype(np.float32), (int(self.rng.choice([1, 3])),) * 2)

    def paint(self, colour: Array, opacity: Array) -> None:
        """`colour` is one for all, or an image."""
        left, top, width, height = cv2.boundingRect((opacity > 0).view(np.uint8))
        if width:
            part = np.s_[top : top + height, left : left + width]
            colour = np.broadcast_to(colour.astype(np.float32, copy=False), self.rgb.shape)
            self.rgb[part] += (colour[part] - self.rgb[part]) * cv2.merge([opacity[part]] * 3)


def moved(image: Array, right_px: float, down_px: float) -> Array:
    shift = np.array([[1, 0, round(right_px)], [0, 1, round(down_px)]], np.float32)
    return cv2.warpAffine(image, shift, image.shape[1::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
