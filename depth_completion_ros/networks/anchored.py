"""The default network: a U-Net whose decoder blends measured depths instead of regressing them.

It works on negative log depth, `LOG_DEPTH_OFFSET - log(depth)`, with 0 where there is none. Max pooling then keeps the
nearest surface, and a weighted sum skips gaps by itself. The learned layers see only differences of it, so scaling the
input scales the output.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks.blocks import (
    CROSS,
    LOG_DEPTH_OFFSET,
    Offsets,
    Prediction,
    box_mean,
    conv,
    doubled,
    doubled_along_slopes,
    input_features,
    shifted,
    stage,
)

# ONNX Runtime's fast convolutions work on blocks of eight channels.
ANCHORED_INPUTS = 8

SQUARE: Offsets = tuple((row, column) for row in (-1, 0, 1) for column in (-1, 0, 1))
WIDE_SQUARE: Offsets = tuple((2 * row, 2 * column) for row, column in SQUARE)
DIAGONALS: Offsets = ((0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
# Scan lines lie farther apart than the returns along them.
TALL: Offsets = (*SQUARE, (-2, 0), (2, 0))


class PyramidLevel(NamedTuple):
    """The measurements of one pyramid level, as negative log depth."""

    nearest: Tensor
    farthest: Tensor
    mean: Tensor
    occupied: Tensor
    local_mean: Tensor


def slopes(neg_log_depth: Tensor) -> tuple[Tensor, Tensor]:
    up, down, left, right = shifted(neg_log_depth, CROSS[1:], "replicate")
    return right - left, down - up


def at_three_gains(difference: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sensitive to another object, to a slope and to range noise."""
    return difference * 1.5, difference * 10, difference * 60


def blend(estimate: Tensor, candidates: Tensor, logits: Tensor) -> Tensor:
    """The weighted mean of the candidates that exist.

    Sigmoids stand in for a softmax, which ONNX Runtime runs slowly across channels. The estimate
    keeps a tiny weight, so that the sum of weights is never zero.
    """
    weights = logits.float().sigmoid().contiguous()
    total = (weights * candidates).sum(1, keepdim=True)
    weight = (weights * candidates.detach().clamp(max=1)).sum(1, keepdim=True)
    return (total + 1e-3 * estimate) / (weight + 1e-3)


class Refiner(nn.Module):
    """One decoder level: compare the estimate with the measurements, then blend and correct it."""

    def __init__(self, level: int, width: int, convolutions: int) -> None:
        super().__init__()
        self.level = level
        self.estimate_offsets = DIAGONALS if level == 0 else WIDE_SQUARE
        self.cell_offsets: dict[str, Offsets] = (
            {"nearest": TALL}
            if level == 0
            else {"mean": TALL, "nearest": CROSS[:1], "farthest": CROSS[:1]}
            if level == 1
            else {"mean": SQUARE, "nearest": SQUARE, "farthest": CROSS}
        )
        count = len(self.estimate_offsets) + sum(map(len, self.cell_offsets.values()))
        self.compare = conv(ANCHORED_INPUTS, width)
        self.stage = stage(width, convolutions)
        self.weight_head = conv(width, count, 1)
        # The finest level also gives the contour logit and the expected error.
        self.value_head = conv(width, 3 if level == 0 else 1, 1)
        for head, bias in ((self.weight_head, -2.0), (self.value_head, 0.0)):
            nn.init.normal_(head.weight, std=0.01)
            nn.init.constant_(head.get_parameter("bias"), bias)

    def forward(
        self, features: Tensor, estimate: Tensor, cells: PyramidLevel, extra_inputs: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        misfit = (cells.mean - estimate) * cells.occupied
        across, along = slopes(estimate)
        gain = 12 / 1.6**self.level
        extra_inputs = extra_inputs or (across * 1.5, along * 1.5)
        seen = input_features(cells.occupied, *at_three_gains(misfit), across * gain, along * gain, *extra_inputs)
        features = self.stage(F.relu(self.compare(seen) + features))
        candidates = shifted(estimate, self.estimate_offsets, "replicate")
        for name, offsets in self.cell_offsets.items():
            plane = getattr(cells, name)
            candidates += shifted(plane, offsets) if len(offsets) > 1 else [plane]
        values = self.value_head(features).float()
        blended = blend(estimate, torch.cat(candidates, 1), self.weight_head(features))
        return features, blended + values[:, :1] * (0.02 * 1.6**self.level), values


class AnchoredNet(nn.Module):
    """Level 0 is at half size and each further level halves it; level 0 has no encoder stage.

    `encoder` and `decoder` count the 3x3 convolutions of each level.
    """

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 48, 64, 64),
        encoder: Sequence[int] = (0, 1, 2, 2, 4),
        decoder: Sequence[int] = (1, 2, 2, 2, 0),
        colour: bool = False,
    ) -> None:
        super().__init__()
        self.uses_colour = colour
        deeper = range(1, len(widths))
        self.reduce = nn.ModuleList(
            conv(ANCHORED_INPUTS, widths[1], 4, 2) if i == 1 else conv(widths[i - 1], widths[i], 3, 2) for i in deeper
        )
        self.sense = nn.ModuleList(conv(ANCHORED_INPUTS, widths[i]) for i in deeper)
        self.encode = nn.ModuleList(stage(widths[i], encoder[i], i == deeper[-1]) for i in deeper)
        self.expand = nn.ModuleList(conv(widths[i], widths[i - 1], 1) for i in deeper)
        self.refine = nn.ModuleList(Refiner(i, widths[i], decoder[i]) for i in range(len(widths)))
        if colour:
            self.see = conv(3, widths[0], 4, 2)
            self.see_more = nn.Sequential(conv(widths[0], widths[1], 3, 2), nn.ReLU(), conv(widths[1], widths[1]))

    def forward(self, depth: Tensor, rgb: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        return self.predict(depth, rgb).outputs()

    def predict(self, depth: Tensor, rgb: Tensor | None = None) -> Prediction:
        """`depth` is [B, 1, H, W] in metres, 0 where there is none; `rgb` is [B, 3, H, W] in 0..1."""
        with torch.autocast(depth.device.type, enabled=False):
            pyramid, places = measurement_pyramid(depth, len(self.refine))
        colour = F.relu(self.see(rgb * 4 - 2)) if self.uses_colour and rgb is not None else None
        skips = self._encode(pyramid, places, colour)

        features, estimate = skips.pop(), first_estimate(pyramid[-1])
        coarse: list[Tensor] = []
        for level in range(len(self.refine) - 1, 0, -1):
            features, estimate, _ = self.refine[level](features, estimate, pyramid[level], ())
            coarse.insert(0, LOG_DEPTH_OFFSET - estimate)
            features, estimate = doubled(self.expand[level - 1](features)), doubled(estimate)
            skip = skips.pop() if skips else colour
            if skip is not None:
                features = features + skip
        _, estimate, values = self.refine[0](features, estimate, pyramid[0], places)
        log_depth = doubled_along_slopes(LOG_DEPTH_OFFSET - estimate)
        return Prediction(log_depth, values[:, 1:2] - 2, values[:, 2:3] - 3, coarse)

    def _encode(self, pyramid: list[PyramidLevel], places: list[Tensor], colour: Tensor | None) -> list[Tensor]:
        finest = pyramid[0]
        offset = (finest.nearest - finest.local_mean) * finest.occupied
        behind = (F.max_pool2d(finest.nearest, 5, 1, 2) - finest.nearest) * finest.occupied
        features = input_features(finest.occupied, *places, *at_three_gains(offset), behind * 1.5, behind * 10)
        skips = []
        for index, cells in enumerate(pyramid[1:]):
            gain = 10 / 1.6**index
            offset = (cells.mean - cells.local_mean) * cells.occupied
            behind = (F.max_pool2d(cells.nearest, 5, 1, 2) - cells.nearest) * cells.occupied
            spread = cells.nearest - cells.farthest
            # A slope counts only between two cells that both have measurements near them.
            known = cells.local_mean.clamp(max=1)
            across, along = (
                slope * (1 - edge.abs()) * gain
                for slope, edge in zip(slopes(cells.local_mean), slopes(known), strict=True)
            )
            seen = input_features(cells.occupied, *at_three_gains(offset), behind * 2, spread * 4, across, along)
            features = self.reduce[index](features) + self.sense[index](seen)
            if index == 0 and colour is not None:
                features = features + self.see_more(colour)
            features = self.encode[index](F.relu(features))
            skips.append(features)
        return skips


def measurement_pyramid(depth: Tensor, levels: int) -> tuple[list[PyramidLevel], list[Tensor]]:
    """Each level's cells, and where in its 2x2 cell the finest level's measurements lie."""
    measured = (depth * 1e12).clamp(0, 1)
    corners = F.pixel_unshuffle(measured, 2).split(1, 1)
    rising, falling = corners[3] - corners[0], corners[1] - corners[2]
    places = [rising + falling, rising - falling]
    neg_log_depth = (LOG_DEPTH_OFFSET - depth.clamp(1e-6, 1e6).log()) * measured
    nearest = mean = F.max_pool2d(neg_log_depth, 2)
    occupied = nearest.clamp(max=1)
    # Mirrored, so that max pooling finds the farthest and 0 still means none.
    mirror = 4 * LOG_DEPTH_OFFSET
    remoteness, sums = (mirror - nearest) * occupied, torch.cat([mean, occupied], 1)
    pyramid = [PyramidLevel(nearest, nearest, mean, occupied, mean)]
    for _ in range(1, levels):
        nearest, remoteness = F.max_pool2d(nearest, 2), F.max_pool2d(remoteness, 2)
        sums, occupied = F.avg_pool2d(sums, 2), nearest.clamp(max=1)
        farthest = (mirror - remoteness) * occupied
        pyramid.append(PyramidLevel(nearest, farthest, ratio(sums), occupied, ratio(box_mean(sums, 3))))
    pyramid[0] = pyramid[0]._replace(local_mean=doubled(pyramid[1].local_mean))
    return pyramid, places


def ratio(sums: Tensor) -> Tensor:
    return sums[:, :1] / sums[:, 1:].clamp(min=1e-12)


def first_estimate(cells: PyramidLevel) -> Tensor:
    """A smooth fill of the coarsest level, in which nearer cells count for far more."""
    sums = torch.cat([cells.mean, cells.occupied], 1)
    total = sums + 1e-6 * sums.mean((2, 3), keepdim=True)
    for weight in (1e-1, 1e-2, 1e-3, 1e-4):
        sums = box_mean(sums, 3)
        total = total + weight * sums
    return ratio(total).clamp(min=1)
