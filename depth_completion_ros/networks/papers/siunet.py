"""SIUNet (Ramesh et al., WACV 2023). The paper gives no layer widths; these are ours."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from depth_completion_ros.networks.papers.sparse_layers import SparseConcatenation, SparseConv, SparseTransposedConv

# Depth enters and leaves in units of this, to keep activations near 1.
DEPTH_UNIT_M = 20.0


def mean_depth(depth: Tensor) -> Tensor:
    """Of each image's measurements."""
    count = (depth > 0).float().sum((2, 3), keepdim=True).clamp(min=1)
    return (depth.sum((2, 3), keepdim=True) / count).clamp(min=1e-6)


class DecoderStage(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.up = SparseTransposedConv(inputs, width)
        self.join = SparseConcatenation(width)
        self.first, self.second = SparseConv(width, width), SparseConv(width, width)

    def forward(self, features: Tensor, mask: Tensor, skip: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        features, mask = self.second(*self.first(*self.join(*self.up(features, mask), *skip)))
        return features, mask


class SIUNet(nn.Module):
    """Sparse layers throughout, a 1/16 bottleneck, and depth and contour depth from one last layer.

    `sparse=False` treats every pixel as valid, which is the paper's plain U-Net. `relative` takes
    depth in units of the input's mean, so that one set of weights serves streets and rooms.
    """

    def __init__(
        self, widths: Sequence[int] = (16, 32, 48, 64, 96), sparse: bool = True, relative: bool = False
    ) -> None:
        super().__init__()
        self.sparse, self.relative = sparse, relative
        steps = list(pairwise(widths))
        self.first = SparseConv(1, widths[0], 5)
        self.encoder = nn.ModuleList(
            nn.ModuleList([SparseConv(a, b, stride=2), SparseConv(b, b), SparseConv(b, b)]) for a, b in steps
        )
        self.decoder = nn.ModuleList(DecoderStage(b, a) for a, b in reversed(steps))
        self.last = nn.Conv2d(widths[0], 2, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, depth: Tensor) -> tuple[Tensor]:
        return (self.predict(depth)[:, :1],)

    def predict(self, depth: Tensor) -> Tensor:
        """[B, 2, H, W] metres: dense depth, and the auxiliary contour depth."""
        measured = (depth > 0).float()
        unit = mean_depth(depth) if self.relative else DEPTH_UNIT_M
        features, mask = self.first(depth / unit, measured if self.sparse else torch.ones_like(depth))
        skips = []
        for layers in self.encoder:
            skips.append((features, mask))
            for layer in layers.children():
                features, mask = layer(features, mask)
        for decode in self.decoder:
            features, mask = decode(features, mask, skips.pop())
        with torch.autocast(depth.device.type, enabled=False):
            metres: Tensor = self.last(features.float()) * unit
        return metres

    def last_three_layers(self) -> list[nn.Module]:
        """Those that the paper's transfer learning frees."""
        return [*list(self.decoder[-1].children())[-2:], self.last]

    @torch.no_grad()
    def start_as_interpolator(self) -> None:
        """Make channel 0 carry local means of depth from end to end, and the output read only that.

        From Kaiming's start alone, a short run is spent on learning to copy depth at all.
        """
        for name, layer in self.named_modules():
            if isinstance(layer, SparseTransposedConv):
                taps = torch.tensor([0.25, 0.75, 0.75, 0.25])
                layer.convolution.weight[:, 0] = 0
                layer.convolution.weight[0, 0] = taps[:, None] * taps
            elif isinstance(layer, SparseConv):
                layer.convolution.weight[0] = 0
                if name.startswith("decoder"):
                    layer.convolution.weight[0, 0, 1, 1] = 1
                else:
                    layer.convolution.weight[0, 0] = 1 / layer.size**2
            elif isinstance(layer, SparseConcatenation):
                for mix in (layer.both, layer.first_only, layer.second_only):
                    mix.weight[0] = 0
                    mix.get_parameter("bias")[0] = 0
                layer.first_only.weight[0, 0] = layer.second_only.weight[0, 0] = 1
                layer.both.weight[0, layer.both.out_channels] = 1
        self.last.weight.zero_()[:, 0] = 1
        self.last.get_parameter("bias").zero_()
