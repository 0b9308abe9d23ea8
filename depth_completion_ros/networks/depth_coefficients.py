"""DEN's general depth coefficients: a depth as three weights on spacing-increasing (SID) bins."""

import math

import torch
from torch import Tensor

from depth_completion_ros.bin_spacing import BinSpacing


def bins_last(values: Tensor) -> Tensor:
    """[B, H, W, C], as the convolutions hold it in memory. Work across bins is far slower in any other order."""
    return values.permute(0, 2, 3, 1)


class DepthBins(BinSpacing):
    def centre(self, index: Tensor) -> Tensor:
        return self.nearest_m * (index * math.log(self.ratio)).exp()

    def encode(self, depth: Tensor) -> Tensor:
        """[B, 1, H, W] metres to [B, count, H, W]: alpha, 0.5, beta round the nearest centre; 0 in holes."""
        inside = depth.clamp(*self.range_m)
        from_midpoints = (inside / self.nearest_m * 2 / (1 + self.ratio)).log() / math.log(self.ratio)
        peak = from_midpoints.ceil().clamp(1, self.count - 2)
        below, at, above = (self.centre(peak + step) for step in (-1, 0, 1))
        alpha = (inside - 0.5 * (at + above)) / (below - above)
        places = torch.cat([peak - 1, peak, peak + 1], 1).long()
        weights = torch.cat([alpha, torch.full_like(alpha, 0.5), 0.5 - alpha], 1) * (depth > 0)
        empty = bins_last(torch.zeros_like(depth)).expand(-1, -1, -1, self.count)
        return empty.scatter(-1, bins_last(places), bins_last(weights)).permute(0, 3, 1, 2)

    def decode(self, logits: Tensor) -> Tensor:
        """Only the peak and its two neighbours count, so that no pixel lands between two surfaces."""
        logits = bins_last(logits)
        bins = logits.argmax(-1, keepdim=True).clamp(1, self.count - 2) + torch.arange(-1, 2, device=logits.device)
        return (logits.gather(-1, bins).float().softmax(-1) * self.centre(bins.float())).sum(-1)[:, None]
