"""A plane for every cell, by least squares over the measured cells that it attends to."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks.blocks import LOG_DEPTH_OFFSET, conv, input_features, stage

KEY_WIDTH = 12
# In cells squared. It levels a plane that rests on too small a patch.
SLOPE_DAMPING = 0.02
# A plane is followed until it is this many times nearer or farther than its measurements.
MOST_CHANGE = 3.0


class Moments(NamedTuple):
    """Each cell's weighted sums of 1, x, y, z, xx, xy, yy, xz, yz and zz, where z is relative inverse depth."""

    sums: Tensor
    reference: Tensor


def places(image: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's column and row, from the image's middle."""
    ones = torch.ones_like(image)
    x, y = ones.cumsum(3), ones.cumsum(2)
    return x - (x[..., -1:] + 1) / 2, y - (y[..., -1:, :] + 1) / 2


def plane_moments(neg_log_depth: Tensor, weight: Tensor, cell_size: int) -> Moments:
    unit = (neg_log_depth * weight).sum((2, 3), keepdim=True) / (weight.sum((2, 3), keepdim=True) + 1e-12)
    x, y = (place / cell_size for place in places(weight))
    z = (neg_log_depth - unit).clamp(max=8).exp()
    first = torch.cat([x, y, z], 1) * weight
    terms = [weight, first, first[:, :2] * x, first[:, 1:2] * y, first * z]
    return Moments(F.avg_pool2d(torch.cat(terms, 1), cell_size), unit.clamp(1, 2 * LOG_DEPTH_OFFSET))


def fitted(sums: Tensor, at_x: Tensor, at_y: Tensor, followed: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
    """The plane's log z at these places, and measures of how far it can be trusted. Only a share of its slope is
    `followed`: an object has the depth of the floor at its foot, and not the floor's slope.
    """
    x, y, z, xx, xy, yy, xz, yz, zz = (sums[:, 1:] / (sums[:, :1] + 1e-12)).split(1, 1)
    z = z + 1e-6
    xx, xy, yy, xz, yz = (
        F.relu(xx - x * x) + SLOPE_DAMPING,
        xy - x * y,
        F.relu(yy - y * y) + SLOPE_DAMPING,
        xz - x * z,
        yz - y * z,
    )
    determinant = (xx * yy - xy * xy).clamp(min=SLOPE_DAMPING**2)
    across, along = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
    change = (1 + (across * (at_x - x) + along * (at_y - y)) / z).clamp(1 / MOST_CHANGE, MOST_CHANGE).log()
    misfit = (zz - across * xz - along * yz) / (z * z) - 1
    away = (at_x - x) ** 2 + (at_y - y) ** 2
    return z.log() + change * followed, torch.cat([misfit * 10, misfit * 300, change * 5, away * 0.05], 1)


class PlaneFit(nn.Module):
    def __init__(self, width: int, standing: bool) -> None:
        super().__init__()
        self.stage = stage(width, 1)
        # A query with its reach, and a key with its trust.
        self.head = conv(width, 2 * KEY_WIDTH + 2, 1)
        self.judge = conv(4, width, 1)
        self.slope_head = conv(width, 1, 1) if standing else None

    def forward(self, features: Tensor, moments: Moments) -> tuple[Tensor, Tensor]:
        """The features, which now know how well the planes fit, and the planes' negative log depth."""
        features = self.stage(F.relu(features))
        query, key, reach, trust = self.head(features).float().split([KEY_WIDTH, KEY_WIDTH, 1, 1], 1)
        followed = 1.0 if self.slope_head is None else (self.slope_head(features).float() * 3 + 3).sigmoid()
        with torch.autocast(features.device.type, enabled=False):
            x, y = places(reach)
            falloff = (reach - 1).sigmoid() ** 2 * 4 + 0.004
            trust = trust * 3 + 1e4 * ((moments.sums[:, :1] * 1e12).clamp(max=1) - 1)
            # The product holds -falloff * distance ** 2, but for a term that is the same for all keys.
            queries = torch.cat([query, 2 * falloff * x, 2 * falloff * y, -falloff, torch.ones_like(x)], 1)
            keys = torch.cat([key, x, y, x * x + y * y, trust], 1)
            attention = (queries.flatten(2).transpose(1, 2) @ keys.flatten(2)).softmax(-1)
            sums = (attention @ moments.sums.flatten(2).transpose(1, 2)).transpose(1, 2).reshape_as(moments.sums)
            log_z, fit = fitted(sums, x, y, followed)
        return features + self.judge(input_features(fit.detach())), log_z + moments.reference
