"""Rays from the scan network's planes, and the gate on them. Both are in its graph, so a GPU runs them too."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

CANDIDATES, UNCERTAIN = 6, 2
# The share of the planes' disagreement that adds to a ray's expected error.
ERROR_OF_DISAGREEMENT = 0.75


class ScanPrediction(NamedTuple):
    """Each has the shape of the rays. `off_surface` is the closest plane's log range, less the blend's."""

    log_range: Tensor
    relative_error: Tensor
    off_surface: Tensor


def summed(terms: Tensor) -> Tensor:
    return terms.sum(1, keepdim=True)


def least_in_size(offsets: Tensor) -> Tensor:
    """With its sign. The inverse of the least is the highest or the lowest, which is quicker than a look-up."""
    inverse = offsets.reciprocal()
    above, below = inverse.amax(1, keepdim=True), -inverse.amin(1, keepdim=True)
    return (2 * (above > below).float() - 1) / torch.maximum(above, below)


def blend(surfaces: Tensor, rows: Tensor, cell: Tensor, x: Tensor, y: Tensor) -> ScanPrediction:
    """Every term is [S, 6 candidates, B * C]: ONNX Runtime sums quickly only over a middle axis."""
    batch, _, height, width = surfaces.shape
    # The cells whose planes are blended: three in the cell's own row, and three in the row above.
    order = torch.arange(CANDIDATES, device=cell.device)[:, None]
    step_up, step_across = order // 3, order % 3 - 1
    grid, row = torch.arange(batch, device=cell.device)[:, None], cell // width
    own = (cell + 2 * row + (grid * (height + 1) * (width + 2) + 1)).flatten()
    picked = (own + (step_up * (width + 2) + step_across)).flatten()

    def of_candidates(first: int, count: int) -> tuple[Tensor, ...]:
        """A few channels at a time, for less memory. With a border, so that no candidate needs a bounds check."""
        table = F.pad(surfaces[:, first : first + count], (1, 1, 0, 1), mode="replicate")
        chosen = table.permute(0, 2, 3, 1).reshape(-1, count).index_select(0, picked)
        planes: tuple[Tensor, ...] = chosen.T.reshape(count, CANDIDATES, -1).split(1)
        return planes

    log_range, offset_x, offset_y, elevation, slope_x, slope_y, bias, lean_x = of_candidates(0, 8)
    lean_y, reach_x, reach_y, error, error_up, error_away, crease = of_candidates(8, 7)
    row_elevation, gap_above = (rows[:, part].flatten().gather(0, (grid * height + row).flatten()) for part in (0, 2))

    x, y = x[:, None], y[:, None]
    dx, dy = (x - step_across) - offset_x, (y - step_up) - offset_y
    rise = (row_elevation + y * gap_above) - elevation
    candidates = log_range - (1 + slope_x * dx + slope_y * rise).clamp(0.3, 3).log()
    # Distances level off, so that a cell with only far returns round it still has weights that can be learned.
    distance = (dx * dx + 1e-6 + dy * dy).sqrt()
    fade = 1 + 0.25 * distance
    logits = bias + (lean_x * dx + reach_x * dx.abs() + lean_y * dy + reach_y * dy.abs()) / fade
    # Where two planes meet in a crease, the surface is the nearer of them or the farther, wherever they cross.
    behind = candidates - summed(candidates) / CANDIDATES
    weights = (logits + crease * behind / (behind.abs() + 0.03)).clamp(-30, 30).exp()
    total = summed(weights)
    blended = summed(weights * candidates) / total

    weights, total, offsets = weights.detach(), total.detach(), (candidates - blended).detach()
    disagreement, own_error = (
        summed(weights * term) / total
        for term in (offsets.abs(), error + (error_up * dy + error_away * distance) / fade)
    )
    relative_error = (own_error - 4).clamp(-8, 1).exp() + ERROR_OF_DISAGREEMENT * disagreement
    return ScanPrediction(*(part.flatten(1) for part in (blended, relative_error, least_in_size(offsets))))


def gate(prediction: ScanPrediction, y: Tensor, evidence: Tensor, limits: Tensor) -> tuple[Tensor, ...]:
    """The parts of `predictors.scan.Rays`. The thresholds are inputs, so that no exported model freezes them."""
    supported_from, supported_to, obstacle_m = evidence.split(1)
    surprise, limit, limit_on_obstacles, off_surface_limit = limits.split(1)
    range_m, uncertainty = prediction.log_range.exp(), prediction.relative_error * surprise
    between = prediction.off_surface.abs() > off_surface_limit
    certain = (uncertainty <= limit) | ((range_m < obstacle_m) & (uncertainty <= limit_on_obstacles))
    supported = (y >= supported_from) & (y <= supported_to)
    surface_m = (prediction.log_range + prediction.off_surface * between).exp()
    return range_m, surface_m, uncertainty, supported.float() * (UNCERTAIN + (certain & ~between).float())
