"""What the scan network is trained to minimise."""

import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.networks.scan import ScanNetwork
from depth_completion_ros.training.config import Loss
from depth_completion_ros.training.scan_samples import ScanSample
from depth_completion_ros.training.uncertainty import uncertainty_cost


def scan_loss(network: ScanNetwork, batch: ScanSample, settings: Loss) -> tuple[Tensor, Tensor]:
    """Log-range error, and the likelihood of its size. Also returns the ranges."""
    prediction = network.predict(batch.cells, batch.rows, batch.cell, batch.x.view(1, -1), batch.y.view(1, -1))
    known = (batch.truth_m > 0).float()
    log_range, error = (part.view_as(known) for part in (prediction.log_range, prediction.relative_error))

    def mean(values: Tensor) -> Tensor:
        return (values * known).sum(1) / (known.sum(1) + 30)

    miss = log_range - batch.truth_m.clamp(min=0.05).log()
    typical = mean(miss.abs() + settings.too_far_weight * F.relu(miss))
    # Edges and foliage make most of the error. These two keep plain scenes and plain surfaces from being drowned.
    scene = 0.35 * typical / (typical.detach() + 0.005) ** 0.8
    surfaces = 0.03 * mean((miss.abs() + 0.003).log())
    return (scene + surfaces + 0.006 * mean(uncertainty_cost(miss, error.log()))).mean(), log_range.exp()
