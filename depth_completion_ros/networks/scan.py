"""The scan network: a small U-Net from each cell's input features to those that `scans.planes` fits its plane by.

It works on a grid of about one cell a return, so its cost follows the returns and no camera's pixels.
"""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks import blocks
from depth_completion_ros.networks.blocks import Residual, conv

SCAN_INPUTS, HEAD_WIDTH, FEATURE_COUNT = 32, 32, 16


class WideResidual(Residual):
    """Rings lie many columns apart, so a slanted edge meets the next one far to the side."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.first.dilation = self.first.padding = (1, 3)


class ScanNetwork(nn.Module):
    """`widths` are those of the full grid, of half its columns, and of a quarter of them and half its rows."""

    def __init__(self, widths: Sequence[int] = (16, 16, 32)) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.sense, self.stem = conv(SCAN_INPUTS, fine, 1), nn.Conv2d(fine, fine, (1, 3), 1, (0, 1))
        self.to_middle = nn.Sequential(nn.Conv2d(fine, middle, 3, (1, 2), 1), nn.ReLU(), Residual(middle))
        self.to_coarse = nn.Sequential(conv(middle, coarse, 3, 2), nn.ReLU(), WideResidual(coarse))
        self.from_coarse, self.merge = conv(coarse, middle, 1), conv(middle, middle)
        self.from_middle, self.hidden = conv(middle, fine, 1), conv(fine, HEAD_WIDTH, 1)
        self.head = conv(HEAD_WIDTH, FEATURE_COUNT, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, cues: Tensor) -> tuple[Tensor]:
        """The argument has the name of the input in stored ONNX files."""
        fine = F.relu(self.sense(blocks.input_features(cues)))
        fine = F.relu(fine + self.stem(fine))
        middle = self.to_middle(fine)
        coarse = self.from_coarse(self.to_coarse(middle))
        middle = F.relu(self.merge(middle + F.interpolate(coarse, scale_factor=2.0)))
        fine = F.relu(fine + F.interpolate(self.from_middle(middle), scale_factor=(1.0, 2.0)))
        return (self.head(F.relu(self.hidden(fine))).float(),)
