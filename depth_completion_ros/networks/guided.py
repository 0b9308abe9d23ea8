"""The depth camera's network. It fills a hole from its boundary, and tells from shape and colour why it is there.

A hole first gets a plane, fitted to the measurements that the network takes for the same surface. Each finer level
then blends that estimate with the measurements round it. As in `anchored`, it works on negative log depth, and the
learned layers see only its differences, so scaling the input scales the output.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks.blocks import (
    LOG_DEPTH_OFFSET,
    Offsets,
    Prediction,
    conv,
    doubled,
    doubled_along_slopes,
    input_features,
    shifted,
    stage,
)
from depth_completion_ros.networks.boundaries import REACH, Level, levels_of
from depth_completion_ros.networks.planes import PlaneFit, plane_moments

GUIDED_INPUTS = 16
WIDE_CROSS: Offsets = ((0, -2), (0, 2), (-2, 0), (2, 0))
# The estimate's own four neighbours, and a level's eight candidates.
BLENDED_DEPTHS = 12
# In cells: from the top of a post to the floor that it stands on.
TO_THE_FOOT = 64
# Input features are half saturated at this difference of log depth.
TYPICAL_DIFFERENCE = 0.04


def channels_last(planes: Tensor) -> Tensor:
    return planes.contiguous(memory_format=torch.channels_last)


def colour_inputs(rgb: Tensor) -> Tensor:
    """At half size, and relative to the image's mean, so that a dim room looks like a bright one."""
    small = F.avg_pool2d(rgb, 2)
    return ((small + 0.01) / (small.mean((2, 3), keepdim=True) + 0.01) + 0.15).log() * 2


def depth_inputs(level: Level) -> Tensor:
    left, right, up, down, across, along, nearest, farthest = level.candidates
    has_across, has_along, occupied = level.exists[4:7]
    middle = (nearest + farthest) / 2
    differences = torch.cat(
        [
            (right - left) * has_across,
            (down - up) * has_along,
            (middle - across) * has_across * occupied,
            (middle - along) * has_along * occupied,
            nearest - farthest,
        ],
        1,
    )
    return input_features(differences * 2, differences * 25, *level.closeness, level.share, occupied)


class Blender(nn.Module):
    """One decoder level: compare the estimate with the candidates, then blend and correct it."""

    def __init__(self, index: int, width: int, convolutions: int) -> None:
        super().__init__()
        self.correction = 0.005 * 2**index
        self.compare = conv(GUIDED_INPUTS, width, 1)
        self.stage = stage(width, convolutions) if index else nn.Sequential(conv(width, width, 1), nn.ReLU())
        # The candidates' weights and the estimate's own, a correction, the contour's logit and the expected error.
        self.head = conv(width, BLENDED_DEPTHS + 4, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        with torch.no_grad():
            self.head.get_parameter("bias").zero_()[:BLENDED_DEPTHS] = -2

    def forward(self, features: Tensor, estimate: Tensor, level: Level) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
        """The features, the new estimate, and the contour's logit with the log of the expected error."""
        offsets = [neighbour - estimate for neighbour in shifted(estimate, WIDE_CROSS, "replicate")]
        offsets += [(value - estimate) * exists for value, exists in zip(level.candidates, level.exists, strict=True)]
        seen = [offset / (offset.abs() + TYPICAL_DIFFERENCE) for offset in map(Tensor.detach, offsets)]
        features = self.stage(F.relu(self.compare(channels_last(torch.cat(seen + level.closeness, 1))) + features))
        *logits, correction, contour, error = (2 * self.head(features)).float().contiguous().split(1, 1)
        *weights, total = (logit.sigmoid() for logit in logits)
        total = reduce(torch.add, [*weights[:4], *map(torch.mul, weights[4:], level.exists)], total + 1e-4)
        blended = estimate + reduce(torch.add, map(torch.mul, weights, offsets)) / total
        return features, blended + correction * (self.correction / 2), (contour - 3, error - 3)


class GuidedNet(nn.Module):
    """Level 0 is at half size and each further level halves it. The last gives only context."""

    def __init__(self, widths: Sequence[int] = (16, 16, 32, 64, 80), standing: bool = False) -> None:
        super().__init__()
        self.reach = TO_THE_FOOT if standing else REACH
        self.see = conv(4, widths[0])
        self.reduce = nn.ModuleList(conv(a, b, 3, 2) for a, b in pairwise(widths))
        self.sense = nn.ModuleList(conv(GUIDED_INPUTS, width, 1) for width in widths[1:-1])
        self.encode = nn.ModuleList([stage(widths[1], 1), *(stage(width, 2) for width in widths[2:-1])])
        self.context = stage(widths[-1], 4, dilated=True)
        self.expand = nn.ModuleList(conv(b, a, 1) for a, b in pairwise(widths))
        self.fit = PlaneFit(widths[-2], standing)
        self.blend = nn.ModuleList(Blender(index, width, 2) for index, width in enumerate(widths[:-1]))

    def forward(self, depth: Tensor, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.predict(depth, rgb).outputs()

    def predict(self, depth: Tensor, rgb: Tensor) -> Prediction:
        """`depth` is [B, 1, H, W] in metres, 0 where there is none; `rgb` is [B, 3, H, W] in 0..1."""
        with torch.autocast(depth.device.type, enabled=False):
            levels = levels_of(depth, len(self.blend), self.reach)
            moments = plane_moments(levels[1].mean, levels[1].share, 2 ** (len(levels) - 2))
        skips = [F.relu(self.see(channels_last(torch.cat([colour_inputs(rgb), levels[0].share * 2 - 1], 1))))]
        for halve, sense, encode, level in zip(self.reduce, self.sense, self.encode, levels[1:], strict=False):
            skips.append(encode(F.relu(halve(skips[-1]) + sense(depth_inputs(level)))))
        features = doubled(self.expand[-1](self.context(F.relu(self.reduce[-1](skips[-1]))))) + skips.pop()

        features, estimate = self.fit(features, moments)
        coarse = [LOG_DEPTH_OFFSET - estimate]
        for index in range(len(levels) - 1, 0, -1):
            features, estimate, _ = self.blend[index](features, estimate, levels[index])
            coarse.insert(0, LOG_DEPTH_OFFSET - estimate)
            features = doubled(self.expand[index - 1](features)) + skips.pop()
            estimate = doubled_along_slopes(estimate)
        _, estimate, (contour_logit, log_error) = self.blend[0](features, estimate, levels[0])
        log_depth = doubled_along_slopes(LOG_DEPTH_OFFSET - estimate)
        return Prediction(log_depth, contour_logit, log_error, coarse)
