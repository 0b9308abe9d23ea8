"""What the scan network is trained to minimise. Planes and rays follow the formulas that inference compiles."""

import torch
import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.networks.scan import ScanNetwork
from depth_completion_ros.scans import blend, planes
from depth_completion_ros.training.config import Loss
from depth_completion_ros.training.loss_terms import uncertainty_cost
from depth_completion_ros.training.scan_samples import ScanSample


def fitted_planes(batch: ScanSample, features: Tensor) -> Tensor:
    """[B, 15, H, W]."""
    feature = features.contiguous().unbind(1)
    logits = torch.stack([feature[one] + feature[other] for one, other in planes.NEIGHBOUR_FEATURES], 1)
    sums = [term.sum(1) for term in planes.neighbour_terms(logits, *batch.near.unbind(1))]
    slopes = planes.fitted_slopes(sums, feature[planes.RIDGE], feature[planes.LEVEL], *batch.priors.unbind(1))
    extent = zip(feature[planes.EXTENT :], planes.EXTENT_GAINS, planes.EXTENT_STARTS, strict=True)
    log_range = planes.shifted_log_range(batch.cells[:, 0], feature[planes.SHIFT])
    places = batch.cells[:, 1:4].unbind(1)
    return torch.stack([log_range, *places, *slopes, *(gain * part + start for part, gain, start in extent)], 1)


def blended_rays(batch: ScanSample, table: Tensor) -> tuple[Tensor, Tensor]:
    """Log range and expected error, [B, rays] each. Between, the candidates lie along the second axis."""
    width, row = table.shape[3], batch.cell // table.shape[3]
    up, across = torch.tensor(blend.CANDIDATES, device=table.device).T[..., None]
    picked = ((batch.cell + 2 * row + 1)[:, None] + up * (width + 2) + across).flatten(1)
    table = F.pad(table, (1, 1, 0, 1), mode="replicate").flatten(2)
    plane = table.gather(2, picked[:, None].expand(-1, table.shape[1], -1)).unflatten(2, (len(up), -1)).unbind(1)
    elevation = batch.rows[:, 0, :, 0].gather(1, row) + batch.y * batch.rows[:, 2, :, 0].gather(1, row)
    log_ranges, claims, errors = blend.candidate(
        plane, batch.x[:, None] - across, batch.y[:, None] - up, elevation[:, None]
    )
    weights = blend.weight_of(claims, plane[blend.CREASE], log_ranges - log_ranges.mean(1, keepdim=True))
    weights = weights / weights.sum(1, keepdim=True)
    log_range = (weights * log_ranges).sum(1)
    disagreement = (weights * (log_ranges - log_range[:, None]).abs()).sum(1).detach()
    return log_range, blend.expected_error((weights.detach() * errors).sum(1), disagreement)


def scan_loss(network: ScanNetwork, batch: ScanSample, settings: Loss) -> tuple[Tensor, Tensor]:
    """Log-range error, and the likelihood of its size as it will be published. Also returns the ranges."""
    (features,), known = network(batch.inputs), (batch.truth_m > 0).float()
    with torch.autocast(features.device.type, enabled=False):
        log_range, error = blended_rays(batch, fitted_planes(batch, features))

    def mean(values: Tensor) -> Tensor:
        return (values * known).sum(1) / (known.sum(1) + 30)

    miss = log_range - batch.truth_m.clamp(min=0.05).log()
    typical = mean(miss.abs() + settings.too_far_weight * F.relu(miss))
    # Edges and foliage make most of the error. These two keep plain scenes and plain surfaces from being drowned.
    scene = 0.35 * typical / (typical.detach() + 0.005) ** 0.8
    surfaces = 0.03 * mean((miss.abs() + 0.003).log())
    likelihood = mean(uncertainty_cost(miss, (error * batch.surprise).log()))
    return (scene + surfaces + 0.006 * likelihood).mean(), log_range.exp()
