"""Sparsity-invariant layers. Each takes and returns features with a 0/1 float mask."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class SparseLayer(nn.Module):
    """Uhrig et al. 2017: filter the valid pixels, divide by their count, and grow the mask.

    The count is taken as a share of the window, so that a full mask gives an ordinary convolution
    and Kaiming initialisation holds.
    """

    def __init__(self, convolution: nn.Conv2d | nn.ConvTranspose2d) -> None:
        super().__init__()
        self.convolution = convolution
        self.bias = nn.Parameter(torch.zeros(convolution.out_channels, 1, 1))

    def valid_share(self, mask: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        share = self.valid_share(mask)
        total = self.convolution(features * mask.to(features.dtype))
        # A clamp, because an added 1e-8 is zero in half precision.
        mean = total * (1 / share.clamp(min=1e-3)).to(total.dtype)
        return F.relu(mean + self.bias.to(total.dtype)), (share > 0).float()


class SparseConv(SparseLayer):
    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False))
        self.size, self.stride = size, stride

    def valid_share(self, mask: Tensor) -> Tensor:
        return F.avg_pool2d(mask, self.size, self.stride, self.size // 2)


class SparseTransposedConv(SparseLayer):
    """Doubles the size. Each output pixel draws on 2x2 inputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False))

    def valid_share(self, mask: Tensor) -> Tensor:
        between = F.avg_pool2d(F.pad(mask, (1, 1, 1, 1)), 2, 1)
        return F.interpolate(between, scale_factor=2.0, mode="nearest")[..., 1:-1, 1:-1]


class SparseConcatenation(nn.Module):
    """Huang et al. 2019: concatenate and mix, with a 1x1 kernel for each way the masks can overlap."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.both = nn.Conv2d(2 * width, width, 1)
        self.first_only = nn.Conv2d(width, width, 1)
        self.second_only = nn.Conv2d(width, width, 1)

    def forward(self, first: Tensor, first_mask: Tensor, second: Tensor, second_mask: Tensor) -> tuple[Tensor, Tensor]:
        both = self.both(torch.cat([first, second], 1))
        a, b = first_mask.to(both.dtype), second_mask.to(both.dtype)
        mixed = a * b * both + a * (1 - b) * self.first_only(first) + (1 - a) * b * self.second_only(second)
        return mixed, torch.maximum(first_mask, second_mask)
