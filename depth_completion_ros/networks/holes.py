"""The hole network. It tells from a hole's shape, its boundary and the colour whether an object may be hidden in it.

A second output tells false matches from the true dots of a dark surface.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks.blocks import CROSS, LOG_DEPTH_OFFSET, conv, doubled, input_features, shifted, stage
from depth_completion_ros.networks.boundaries import boundaries


def slopes(image: Tensor) -> tuple[Tensor, Tensor]:
    """Across and down, over two pixels."""
    up, down, left, right = shifted(image, CROSS[1:], "replicate")
    return right - left, down - up


def step_inputs(rgb: Tensor, mean: Tensor, is_measured: Tensor) -> Tensor:
    """The brightness's steps are amplified, because a pale object's outline is faint."""
    brightness = (rgb[:, :1] + rgb[:, 1:2] + rgb[:, 2:] + 0.45 * mean).log()
    across, down = ((neighbour - brightness) * 20 for neighbour in shifted(brightness, ((0, 1), (1, 0)), "replicate"))
    return input_features(across, down, (across.abs() + down.abs()) * 0.2 - 0.3, is_measured * 3 - 1.5)


def outline_inputs(colour: Tensor, share: Tensor) -> list[Tensor]:
    """An object's outline runs along its hole's boundary, or a little aside, and a surface's pattern crosses it."""
    red, green, blue = colour.split(1, 1)
    (across, down), tint = slopes(red + green + blue), torch.add(*(slope.abs() for slope in slopes(red - blue)))
    wide = F.interpolate(F.avg_pool2d(share, 4), scale_factor=4.0, mode="bilinear")
    planes = [green, (red - green) * 3, (blue - green) * 3, tint * 10, (across.abs() + down.abs()) * 4]
    planes += [share * 2 - 1, wide * 2 - 1]
    for (x, y), gain in ((slopes(share), 8), (slopes(wide), 30)):
        along = (across * x + down * y) * gain
        planes += [along, (across * y - down * x).abs() * gain]
    return [*planes, along.abs() * 0.2]


def boundary_inputs(depth: Tensor, is_measured: Tensor) -> list[Tensor]:
    """At half size: the jumps in depth across and down each hole, and how close its boundary is on each side."""
    inverse = F.max_pool2d(is_measured / depth.clamp(1e-6, 1e6), 2)
    neg_log_depth = (LOG_DEPTH_OFFSET + inverse.clamp(min=1e-6).log()) * (inverse * 1e12).clamp(max=1)
    values, distances = zip(*boundaries(neg_log_depth), strict=True)
    found = [value.clamp(max=1) for value in values]
    jumps = torch.cat([(values[b] - values[a]) * found[a] * found[b] for a, b in ((0, 1), (2, 3))], 1)
    closeness = (is_found / distance.sqrt() for is_found, distance in zip(found, distances, strict=True))
    return [jumps * 1.5, jumps * 12, *closeness]


class HoleNet(nn.Module):
    """A U-Net whose first level is at half size. It sees only ratios, of depths and of colours."""

    def __init__(self, widths: Sequence[int] = (16, 24, 40, 64), false_matches: bool = False) -> None:
        super().__init__()
        self.see, self.sense = nn.Conv2d(4, widths[0], 4, 2, 1), conv(20, widths[0], 1)
        self.reduce = nn.ModuleList(conv(a, b, 3, 2) for a, b in pairwise(widths))
        finest = (stage(width, min(level + 1, 2)) for level, width in enumerate(widths[:-1]))
        self.encode = nn.ModuleList([*finest, stage(widths[-1], 6, dilated=True)])
        self.expand = nn.ModuleList(conv(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(stage(width, min(level, 1)) for level, width in enumerate(widths[:-1]))
        self.head = conv(widths[0], 1, 1)
        self.match_head = conv(widths[0], 1, 1) if false_matches else None

    def forward(self, depth: Tensor, rgb: Tensor) -> tuple[Tensor]:
        return (self.logit(depth, rgb).sigmoid(),)

    def logit(self, depth: Tensor, rgb: Tensor) -> Tensor:
        """At half size. `depth` is [B, 1, H, W] in metres, 0 where there is none; `rgb` is [B, 3, H, W] in 0..1."""
        with torch.autocast(depth.device.type, enabled=False):
            is_measured, small = (depth * 1e12).clamp(0, 1), F.avg_pool2d(rgb, 2)
            mean = small.mean((1, 2, 3), keepdim=True) + 0.01
            outlines = outline_inputs((small / mean + 0.15).log(), F.avg_pool2d(is_measured, 2))
            fine, coarse = (
                step_inputs(rgb, mean, is_measured),
                input_features(*outlines, *boundary_inputs(depth, is_measured)),
            )
        skips = [self.encode[0](F.relu(self.see(fine) + self.sense(coarse)))]
        for level, halve in enumerate(self.reduce, 1):
            skips.append(self.encode[level](F.relu(halve(skips[-1]))))
        features = skips.pop()
        for level in reversed(range(len(skips))):
            features = self.decode[level](F.relu(doubled(self.expand[level](features)) + skips[level]))
        logits = [head(features).float() for head in (self.head, self.match_head) if head is not None]
        return torch.cat(logits, 1) * 4 - 2
