"""DEN (Wu et al., ICPR 2020), built after its slides, which give no layer widths.

Colour and depth are each encoded into shared content and specific features. A discriminator
aligns the two contents, and the colour's content with the depth's specifics gives the result.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks.papers.depth_coefficients import DepthBins
from depth_completion_ros.networks.papers.interpolation import GUESS_INPUTS, GUESSES, Guesses, interpolate
from depth_completion_ros.networks.papers.siunet import mean_depth

# The level at whose size the discriminator sees the contents.
DISCRIMINATOR_LEVEL = 2


class Code(NamedTuple):
    """One tensor for each level of the encoder."""

    content: list[Tensor]
    specific: list[Tensor]


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, dilation * (size // 2), dilation)
    nn.init.kaiming_normal_(convolution.weight, a=0.2)
    return nn.Sequential(convolution, nn.LeakyReLU(0.2))


class FeaturePyramid(nn.Module):
    def __init__(self, first: nn.Module, widths: Sequence[int], shared: Sequence[int]) -> None:
        super().__init__()
        self.shared = shared
        deeper = (nn.Sequential(layer(a, b, stride=2), layer(b, b)) for a, b in pairwise(widths))
        self.stages = nn.ModuleList([first, *deeper])

    def forward(self, image: Tensor) -> Code:
        code, features = Code([], []), image.contiguous(memory_format=torch.channels_last)
        for stage, shared in zip(self.stages, self.shared, strict=True):
            features = stage(features)
            code.content.append(features[:, :shared])
            code.specific.append(features[:, shared:])
        return code


class Decoder(nn.Module):
    def __init__(self, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))[::-1]
        self.context = nn.ModuleList(layer(widths[-1], widths[-1], dilation=d) for d in (1, 2, 4, 1))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in steps)
        self.stages = nn.ModuleList(layer(2 * a, a) for a, _ in steps)
        self.last = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, content: list[Tensor], specific: list[Tensor]) -> Tensor:
        *skips, features = (torch.cat(pair, 1) for pair in zip(content, specific, strict=True))
        for widen in self.context:
            features = features + 0.5 * widen(features)
        for narrow, stage in zip(self.narrow, self.stages, strict=True):
            skip = skips.pop()
            coarse = F.interpolate(narrow(features), scale_factor=2.0).to(skip.dtype)
            features = stage(torch.cat([coarse, skip], 1))
        decoded: Tensor = self.last(features)
        return decoded


class DEN(nn.Module):
    """The colour decoder and the discriminator serve only in training.

    Three options are not in the paper. With `relative`, the bins count in units of the input's mean. With
    `interpolating`, the depth decoder mixes the coefficients of two classical fills and of the hole's four sides.
    `regression` is what the paper argues against: the depth is the mean over all bins, trained by its error alone.
    """

    def __init__(
        self,
        widths: Sequence[int] = (16, 24, 40, 64, 96),
        shared: Sequence[int] = (4, 8, 16, 24, 32),
        bins: int = 48,
        nearest_m: float = 0.2,
        farthest_m: float = 16.0,
        discriminated: Sequence[int] = (DISCRIMINATOR_LEVEL,),
        relative: bool = False,
        interpolating: bool = False,
        regression: bool = False,
    ) -> None:
        super().__init__()
        self.bins = DepthBins(bins, nearest_m, farthest_m)
        self.discriminated, self.relative, self.interpolating = discriminated, relative, interpolating
        self.regression = regression
        read_bins = layer(bins + GUESS_INPUTS * interpolating, widths[0], size=1)
        self.depth_encoder = FeaturePyramid(read_bins, widths, shared)
        self.colour_encoder = FeaturePyramid(layer(3, widths[0]), widths, shared)
        self.depth_decoder = Decoder(GUESSES if interpolating else bins, widths)
        self.colour_decoder = Decoder(3, widths)
        contents = sum(shared[level] for level in discriminated)
        self.discriminator = nn.Sequential(layer(contents, 48, stride=2), layer(48, 64, stride=2), nn.Conv2d(64, 1, 1))
        # Neighbouring bins start with like weights: the network need not learn their order.
        phase = torch.linspace(0, 1, bins) * torch.linspace(0.5, 4, widths[0])[:, None]
        waves = (2 * torch.pi * (phase + torch.rand(widths[0], 1))).cos()[..., None, None]
        reading, last = read_bins.get_parameter("0.weight"), self.depth_decoder.last
        with torch.no_grad():
            if interpolating:
                reading[:, :bins] = waves * 0.2
                nn.init.normal_(reading[:, bins:], std=0.5)
                last.weight.mul_(0.1)
                last.get_parameter("bias").zero_()[:2] = 2
            else:
                reading.copy_(waves)
                last.weight.copy_(waves.transpose(0, 1) * 0.5)

    def unit(self, depth: Tensor) -> Tensor | float:
        """The metres in one unit of the bins."""
        return mean_depth(depth) if self.relative else 1.0

    def read(self, depth: Tensor) -> tuple[Tensor, Guesses | None]:
        """The coefficients of a depth in the bins' unit, and what to start from in its holes."""
        with torch.autocast(depth.device.type, enabled=False):
            return self.bins.encode(depth), interpolate(depth) if self.interpolating else None

    def encode(self, coefficients: Tensor, guesses: Guesses | None, rgb: Tensor) -> tuple[Code, Code]:
        seen = torch.cat([coefficients, guesses.inputs], 1) if guesses else coefficients
        return self.depth_encoder(seen), self.colour_encoder(rgb * 4 - 2)

    def depth_logits(self, content: list[Tensor], specific: list[Tensor], guesses: Guesses | None) -> Tensor:
        decoded: Tensor = self.depth_decoder(content, specific)
        if guesses is None:
            return decoded
        return (self.bins.encode(guesses.depths, decoded.float().contiguous().softmax(1)).clamp(min=0) + 1e-4).log()

    def depth_of(self, logits: Tensor) -> Tensor:
        return self.bins.mean(logits) if self.regression else self.bins.decode(logits)

    def discriminated_content(self, code: Code) -> Tensor:
        """The contents of the `discriminated` levels, sampled to one size. Unbounded, they and its answers run away."""
        levels = (F.interpolate(code.content[at], None, 2.0 ** (at - DISCRIMINATOR_LEVEL)) for at in self.discriminated)
        return torch.cat(list(levels), 1).tanh()

    def forward(self, depth: Tensor, rgb: Tensor) -> tuple[Tensor]:
        unit = self.unit(depth)
        given, guesses = self.read(depth / unit)
        of_depth, of_colour = self.encode(given, guesses, rgb)
        return (self.depth_of(self.depth_logits(of_colour.content, of_depth.specific, guesses)) * unit,)
