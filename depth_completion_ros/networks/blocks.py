"""The layers and image operations that several networks share."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LOG_DEPTH_OFFSET = 16.0
Offsets = tuple[tuple[int, int], ...]
CROSS: Offsets = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))


class Prediction(NamedTuple):
    """Log depth at full size; the rest at half size, and `coarse` at ever smaller ones."""

    log_depth: Tensor
    contour_logit: Tensor
    log_relative_error: Tensor
    coarse_log_depths: list[Tensor]

    def outputs(self) -> tuple[Tensor, Tensor, Tensor]:
        """Metres at full size; contour probability and expected relative error at half size."""
        return self.log_depth.exp(), self.contour_logit.sigmoid(), self.log_relative_error.clamp(max=2).exp()


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, dilation * ((size - 1) // 2), dilation)


def doubled(image: Tensor) -> Tensor:
    return F.interpolate(image, scale_factor=2.0, mode="nearest").to(image.dtype)


def box_mean(image: Tensor, size: int) -> Tensor:
    return F.avg_pool2d(image, size, 1, size // 2)


def shifted(image: Tensor, offsets: Offsets, border: str = "constant") -> list[Tensor]:
    """The image as seen from each (row, column) offset."""
    reach = max(abs(step) for offset in offsets for step in offset)
    padded = F.pad(image, (reach,) * 4, mode=border)
    return [
        padded[..., reach + row : row - reach or None, reach + column : column - reach or None]
        for row, column in offsets
    ]


def input_features(*planes: Tensor) -> Tensor:
    """Bound each plane, so that half precision holds it and no outlier swamps the rest."""
    return torch.cat(planes, 1).tanh().contiguous(memory_format=torch.channels_last)


def doubled_along_slopes(neg_log_depth: Tensor) -> Tensor:
    """Double the size along the gentler one-sided slope: exact on planes and sharp at edges."""
    up, down, left, right = shifted(neg_log_depth, CROSS[1:], "replicate")

    def gentler(before: Tensor, after: Tensor) -> Tensor:
        a, b = neg_log_depth - before, after - neg_log_depth
        return torch.maximum(torch.minimum(a, b), torch.maximum(a, b).clamp(max=0)) * 0.25

    across, along = gentler(left, right), gentler(up, down)
    top, bottom = neg_log_depth - along, neg_log_depth + along
    return F.pixel_shuffle(torch.cat([top - across, top + across, bottom - across, bottom + across], 1), 2)


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, dilation=dilation), conv(width, width)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        return F.relu(features + self.second(F.relu(self.first(features))))


def stage(width: int, convolutions: int, dilated: bool = False) -> nn.Sequential:
    """Residual pairs, after one plain convolution if the count is odd."""
    odd = [conv(width, width), nn.ReLU()] if convolutions % 2 else []
    pairs = [Residual(width, 2 ** (pair % 3) if dilated else 1) for pair in range(convolutions // 2)]
    return nn.Sequential(*odd, *pairs)
