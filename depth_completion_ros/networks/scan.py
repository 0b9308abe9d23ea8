"""The scan network: a plane and an extent for each return, and any ray as a blend of six of them.

It works on a grid of about one cell a return, so its cost follows the returns and no camera's pixels.
Planes are linear in inverse range over the true angles, which makes them exact between uneven rings too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks.blocks import Offsets, Residual, channel_sum, conv, cues, shifted
from depth_completion_ros.networks.scan_rays import ScanPrediction, blend, gate

# (row, column) offsets. Rows count upwards.
BELOW, LEFT, RIGHT, ABOVE = range(4)
NEIGHBOURS: Offsets = ((-1, 0), (0, -1), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
CUE_COUNT, HEAD_WIDTH = 32, 32


class Neighbourhood(NamedTuple):
    """From each cell's return to its neighbours', as [B, 8, H, W]. `rise` is in heights of the cell's row."""

    across: Tensor
    up: Tensor
    rise: Tensor
    log_ratio: Tensor
    change: Tensor


def to_neighbours(plane: Tensor) -> Tensor:
    return torch.cat(shifted(plane, NEIGHBOURS, "replicate"), 1) - plane


def neighbourhood(log_range: Tensor, x: Tensor, y: Tensor, elevation: Tensor, row_height: Tensor) -> Neighbourhood:
    log_ratio = to_neighbours(log_range)
    change = (-log_ratio).clamp(max=1).exp() - 1  # of inverse range, as a share of the cell's own
    return Neighbourhood(to_neighbours(x), to_neighbours(y), to_neighbours(elevation) / row_height, log_ratio, change)


def with_diagonals(logits: Tensor) -> Tensor:
    """A diagonal neighbour counts as the two beside it do, which keeps the head to one block of 16 channels."""
    sides = logits.split(1, 1)
    return torch.cat([2 * logits, *(sides[up] + sides[across] for up in (BELOW, ABOVE) for across in (LEFT, RIGHT))], 1)


def fitted_slopes(near: Neighbourhood, logits: Tensor, ridge: Tensor, prior_slope: Tensor) -> tuple[Tensor, Tensor]:
    """Weighted least squares through the cell's own return, pulled towards the prior by `ridge`."""
    across, up, ratio = near.across, near.up, near.log_ratio
    weight = logits.clamp(-10, 4).exp() / ((1 + 100 * ratio * ratio) * (0.3 + across * across + up * up))
    by_x, by_y = weight * near.across, weight * near.rise
    xx, xy, yy, xc, yc = (
        channel_sum(a * b)
        for a, b in (
            (by_x, near.across),
            (by_x, near.rise),
            (by_y, near.rise),
            (by_x, near.change),
            (by_y, near.change),
        )
    )
    xx, yy, yc = xx + ridge, yy + ridge, yc + ridge * prior_slope
    determinant = (xx * yy - xy * xy).clamp(min=1e-8)
    return (yy * xc - xy * yc) / determinant, (xx * yc - xy * xc) / determinant


def scan_cues(cells: Tensor, rows: Tensor, near: Neighbourhood, floor_slope: Tensor) -> Tensor:
    range_m, offset_x, offset_y, elevation, last_echo_m = cells.split(1, 1)
    _, gap_below, gap_above, width = rows.split(1, 1)
    across, up, rise, log_ratio, change = (part.split(1, 1) for part in near)
    # What is left of the step to one row when the step to the other is carried on: 0 on a plane.
    bend = change[ABOVE] * rise[BELOW].abs().clamp(0.2, 2) + change[BELOW] * rise[ABOVE].abs().clamp(0.2, 2)
    one = torch.ones_like(range_m)
    return cues(
        near.log_ratio * 2,
        *(log_ratio[side] * gain for side, gain in ((ABOVE, 15), (BELOW, 15), (LEFT, 25), (RIGHT, 25), (ABOVE, 80))),
        bend * 40,
        bend * 6,
        (log_ratio[LEFT] + log_ratio[RIGHT]) * 60,
        offset_x,
        offset_y,
        (offset_x * offset_x + offset_y * offset_y) * 0.15,
        up[ABOVE] - 1,
        up[BELOW] + 1,
        across[RIGHT] - 1,
        across[LEFT] + 1,
        (1 - range_m / last_echo_m) * 3,
        (gap_above / gap_below).log() * one,
        elevation * 4,
        (gap_above.log() + 4.1) * 0.5 * one,
        (width.log() + 5.5) * 0.6 * one,
        (range_m.log() - 2.2) * 0.5,
        range_m * elevation * 0.4,
        change[ABOVE] / (floor_slope * rise[ABOVE].clamp(min=0.2) - 1e-3),
        change[BELOW] / (floor_slope * rise[BELOW].clamp(max=-0.2) + 1e-3),
    )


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
        self.sense, self.stem = conv(CUE_COUNT, fine, 1), nn.Conv2d(fine, fine, (1, 3), 1, (0, 1))
        self.to_middle = nn.Sequential(nn.Conv2d(fine, middle, 3, (1, 2), 1), nn.ReLU(), Residual(middle))
        self.to_coarse = nn.Sequential(conv(middle, coarse, 3, 2), nn.ReLU(), WideResidual(coarse))
        self.from_coarse, self.merge = conv(coarse, middle, 1), conv(middle, middle)
        self.from_middle, self.hidden = conv(middle, fine, 1), conv(fine, HEAD_WIDTH, 1)
        self.head = conv(HEAD_WIDTH, 16, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(
        self, cells: Tensor, rows: Tensor, cell: Tensor, x: Tensor, y: Tensor, evidence: Tensor, limits: Tensor
    ) -> tuple[Tensor, ...]:
        """One grid, without the batch's axis, to its gated rays."""
        return gate(self.predict(cells[None], rows[None], cell[None], x, y), y, evidence, limits)

    def predict(self, cells: Tensor, rows: Tensor, cell: Tensor, x: Tensor, y: Tensor) -> ScanPrediction:
        """`cells` is [B, 5, H, W] and `rows` [B, 4, H, 1], as `scans.cells` makes them.

        `cell` is [B, C] flat indices. `x` and `y` broadcast to [S, B * C]: S rays for each of those cells, in
        columns from its centre (-0.5 to 0.5) and in rows above it (0 to 1).
        """
        surfaces = self._surfaces(cells, rows)
        with torch.autocast(cells.device.type, enabled=False):
            return blend(surfaces, rows, cell, x, y)

    def _features(self, seen: Tensor) -> Tensor:
        fine = F.relu(self.sense(seen))
        fine = F.relu(fine + self.stem(fine))
        middle = self.to_middle(fine)
        coarse = self.from_coarse(self.to_coarse(middle))
        middle = F.relu(self.merge(middle + F.interpolate(coarse, scale_factor=2.0)))
        fine = F.relu(fine + F.interpolate(self.from_middle(middle), scale_factor=(1.0, 2.0)))
        features: Tensor = self.head(F.relu(self.hidden(fine)))
        return features.float().contiguous()

    def _surfaces(self, cells: Tensor, rows: Tensor) -> Tensor:
        range_m, offset_x, offset_y, elevation, _ = cells.split(1, 1)
        row_elevation, gap_below, gap_above, _ = rows.split(1, 1)
        row_height, log_range = (gap_below + gap_above) / 2, range_m.log()
        x = offset_x + torch.arange(cells.shape[3], device=cells.device)
        y = offset_y + torch.arange(cells.shape[2], device=cells.device)[:, None]
        near = neighbourhood(log_range, x, y, elevation, row_height)
        # The slopes that a level floor and an upright wall would have here.
        tangent = row_elevation.sin() / row_elevation.cos().clamp(min=0.1)
        floor = (row_height / tangent.clamp(max=-0.003)).clamp(min=-1.5) * (row_elevation < 0)
        wall = -tangent * row_height

        features = self._features(scan_cues(cells, rows, near, floor))
        logits, ridge, level, shift, extent, error, crease = features.split([4, 1, 1, 1, 5, 3, 1], 1)
        prior = torch.lerp(wall, floor, (2 * level - 1).sigmoid())
        slope_x, slope_y = fitted_slopes(near, with_diagonals(logits), (2 * ridge - 4).clamp(-9, 4).exp(), prior)
        plane = log_range + 0.01 * shift, offset_x, offset_y, elevation, slope_x, slope_y / row_height
        bias, lean_x, lean_y, reach_x, reach_y = (3 * extent).split(1, 1)
        reach = bias, lean_x, lean_y, reach_x - 2, reach_y - 3
        return torch.cat([*plane, *reach, error, 6 * crease], 1)
