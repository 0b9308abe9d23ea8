"""DEN's general depth coefficients: a depth as three weights on spacing-increasing (SID) bins."""

import math

import torch
from torch import Tensor

from depth_completion_ros.networks.papers.bin_spacing import BinSpacing


def bins_last(values: Tensor) -> Tensor:
    """[B, H, W, C], as the convolutions hold it in memory. Work across bins is far slower in any other order."""
    return values.permute(0, 2, 3, 1)


class DepthBins(BinSpacing):
    def centre(self, index: Tensor) -> Tensor:
        return self.nearest_m * (index * math.log(self.ratio)).exp()

    def encode(self, depth: Tensor, shares: Tensor | float = 1.0) -> Tensor:
        """[B, N, H, W] metres to [B, count, H, W]: alpha, 0.5, beta round the nearest centre; 0 in holes.

        A pixel's N depths are mixed by their `shares`.
        """
        inside = depth.clamp(*self.range_m)
        from_midpoints = (inside / self.nearest_m * 2 / (1 + self.ratio)).log() / math.log(self.ratio)
        peak = from_midpoints.ceil().clamp(1, self.count - 2)
        below, at, above = (self.centre(peak + step) for step in (-1, 0, 1))
        alpha = (inside - 0.5 * (at + above)) / (below - above)
        places = torch.cat([peak - 1, peak, peak + 1], 1).long()
        shares = shares * (depth > 0).float()
        weights = torch.cat([alpha * shares, 0.5 * shares, (0.5 - alpha) * shares], 1)
        empty = bins_last(torch.zeros_like(depth[:, :1])).expand(-1, -1, -1, self.count)
        return empty.scatter_add(-1, bins_last(places), bins_last(weights)).permute(0, 3, 1, 2)

    def decode(self, logits: Tensor) -> Tensor:
        """Only the peak and its two neighbours count, so that no pixel lands between two surfaces."""
        logits = bins_last(logits)
        bins = logits.argmax(-1, keepdim=True).clamp(1, self.count - 2) + torch.arange(-1, 2, device=logits.device)
        return (logits.gather(-1, bins).float().softmax(-1) * self.centre(bins.float())).sum(-1)[:, None]

    def mean(self, logits: Tensor) -> Tensor:
        centres = self.centre(torch.arange(self.count, dtype=torch.float32, device=logits.device))
        return (bins_last(logits).float().softmax(-1) * centres).sum(-1)[:, None]
