"""The part, size and orientation of an image that the network is run on."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import square
from depth_completion_ros.images.spacing import lines_run_down, typical_gap_px
from depth_completion_ros.runtime.description import Architecture

# Wider gaps between scan lines than this are rare in training, so such an image is shrunk.
WIDEST_GAP_PX = 40
# Large images are shrunk as well, for speed, while their measurements stay this far apart.
NARROWEST_GAP_PX = 3
MOST_PIXELS = 2_400_000
MARGIN_PX = 4
# The guided network fills holes as well at this size as at a larger one.
GUIDED_PIXELS = 110_000


def mirrored_to(image: Array, shape: tuple[int, int]) -> Array:
    """Because an empty strip would look like a dark object. A mirror bends planes, though."""
    return cv2.copyMakeBorder(image, 0, shape[0] - image.shape[0], 0, shape[1] - image.shape[1], cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class WorkingView:
    """`rows` and `columns` of the image, shrunk by `factor`, then turned by `quarter_turns`."""

    rows: slice
    columns: slice
    factor: float
    quarter_turns: int
    multiple: int
    gap_px: float
    knows_camera_faults: bool = False

    @property
    def window(self) -> tuple[slice, slice]:
        return self.rows, self.columns

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def _shrunk_shape(self) -> tuple[int, int]:
        height, width = (math.ceil(side / self.factor / self.multiple - 1e-6) * self.multiple for side in self.shape)
        return height, width

    @property
    def _padded_shape(self) -> tuple[int, int]:
        height, width = (round(side * self.factor) for side in self._shrunk_shape)
        return height, width

    def shrink_depth(self, depth_m: Array) -> Array:
        """The nearest measurement in each block stands for it."""
        image, step = mirrored_to(depth_m[self.window], self._padded_shape), int(self.factor)
        if self.knows_camera_faults:  # it knows empty margins
            image[self.shape[0] :] = image[:, self.shape[1] :] = 0
        if step > 1:
            image[image == 0] = np.inf
            image = cv2.erode(image, square(step))
        if step == self.factor:
            image = image[step // 2 :: step, step // 2 :: step]
        else:
            image = cv2.resize(image, self._shrunk_shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return np.ascontiguousarray(np.rot90(np.where(image < 1e30, image, np.float32(0)), self.quarter_turns))

    def shrink(self, image: Array) -> Array:
        """By averaging."""
        how = cv2.INTER_LINEAR if self.factor % 1 else cv2.INTER_AREA  # which is quick for whole factors alone
        small = cv2.resize(image[self.window], None, fx=1 / self.factor, fy=1 / self.factor, interpolation=how)
        return np.ascontiguousarray(np.rot90(mirrored_to(small, self._shrunk_shape), self.quarter_turns))

    def resample(self, cells: Array, cell_px: int, shape: tuple[int, ...]) -> Array:
        """An image of cells over an upright window, as one of the working view at this resolution."""
        rows, columns = (
            ((np.arange(count) + 0.5) * (side / count / cell_px)).astype(np.intp)
            for count, side in zip(shape, self._padded_shape, strict=True)
        )
        return cells.take(rows, 0, mode="clip").take(columns, 1, mode="clip")

    def enlarge(self, output: Array, smooth: bool) -> Array:
        """An image of the working view, at any resolution, as one of the window."""
        (height, width), padded = self.shape, self._padded_shape[::-1]
        image = np.ascontiguousarray(np.rot90(output, -self.quarter_turns))
        if image.shape[::-1] != padded:
            image = cv2.resize(image, padded, interpolation=cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST_EXACT)
        return image[:height, :width]

    def enlarge_mask(self, mask: Array) -> Array:
        return np.ascontiguousarray(self.enlarge(mask.view(np.uint8), smooth=False)).view(bool)

    def enlarge_depth(self, depth_m: Array) -> Array:
        """Smooth on surfaces, and never between two."""
        blocky = self.enlarge(depth_m, smooth=False)
        if self.factor == 1:
            return blocky
        smooth = self.enlarge(depth_m, smooth=True)
        return cv2.copyTo(smooth, (cv2.absdiff(smooth, blocky) < 0.03 * blocky).view(np.uint8), blocky)


def span(start: int, length: int, limit: int, factor: int, multiple: int) -> slice:
    """The data's extent with a margin, grown to what the network would be padded to anyway."""
    wanted = length + 2 * MARGIN_PX * factor
    wanted = min(wanted + -wanted % (factor * multiple), limit)
    first = min(max(start - (wanted - length) // 2, 0), limit - wanted)
    return slice(first, first + wanted)


def upright_turns(depth_m: Array, mask: Array) -> int:
    """Of a scan on its side: the quarter turns that bring the nearer side, taken for the ground, down."""
    rows, columns = np.nonzero(mask)
    nearer_on_the_left = np.mean((columns - columns.mean()) * np.log(depth_m[rows, columns])) > 0
    return 1 if nearer_on_the_left else 3


def snug_factor(shape: tuple[int, ...], multiple: int) -> float:
    """It shrinks the image to about `GUIDED_PIXELS`, with no padding along its longer side."""
    wanted = max(shape) / math.sqrt(shape[0] * shape[1] / GUIDED_PIXELS)
    return max(max(shape) / (max(round(wanted / multiple), 1) * multiple), 1)


def choose_view(depth_m: Array, mask: Array, network: Architecture) -> WorkingView:
    """`mask` is uint8, and marks at least one measurement."""
    gap_px, multiple, from_lidar = typical_gap_px(mask), network.size_multiple, network.sensor == "LiDAR"
    if from_lidar:
        left, top, width, height = cv2.boundingRect(mask)
    else:  # colour says something of the whole image
        left, top, (height, width) = 0, 0, mask.shape
    for_speed = math.ceil(math.sqrt(width * height / network.traits.comfortable_pixels))
    if from_lidar:
        for_speed = min(for_speed, int(gap_px / NARROWEST_GAP_PX))
    for_reach = min(math.ceil(gap_px / WIDEST_GAP_PX), max(width, height) // 128)
    if network.traits.takes == "points":  # its time and its reach do not depend on the image's size
        for_speed = for_reach = 1
    factor = max(1, for_speed, for_reach, math.ceil(math.sqrt(width * height / MOST_PIXELS)))
    turns = upright_turns(depth_m, mask) if from_lidar and lines_run_down(mask, gap_px) else 0
    rows = span(top, height, mask.shape[0], factor, multiple)
    columns = span(left, width, mask.shape[1], factor, multiple)
    if network.traits.knows_camera_faults and for_reach <= 1:
        return WorkingView(rows, columns, snug_factor(mask.shape, multiple), turns, multiple, gap_px, True)
    return WorkingView(rows, columns, factor, turns, multiple, gap_px, network.traits.knows_camera_faults)
