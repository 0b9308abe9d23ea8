"""What each network is trained to minimise. Each returns the loss and the depth that it predicted."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.networks.anchored import AnchoredNet
from depth_completion_ros.networks.blocks import box_mean
from depth_completion_ros.networks.guided import GuidedNet
from depth_completion_ros.networks.holes import HoleNet
from depth_completion_ros.networks.papers.den import DEN
from depth_completion_ros.networks.papers.siunet import SIUNet
from depth_completion_ros.networks.points import PointNetwork
from depth_completion_ros.networks.scan import ScanNetwork
from depth_completion_ros.recordings.datasets.example import LIDAR_REACH_M
from depth_completion_ros.runtime.weights import Network
from depth_completion_ros.training.augmentation import Sample
from depth_completion_ros.training.config import Loss
from depth_completion_ros.training.den_loss import den_loss
from depth_completion_ros.training.guided_loss import guided_loss
from depth_completion_ros.training.hole_samples import hole_loss
from depth_completion_ros.training.loss_terms import masked_mean, mean_per_sample, uncertainty_cost
from depth_completion_ros.training.point_samples import PointSample
from depth_completion_ros.training.scan_loss import scan_loss

# A scene with no point beyond this is a room.
ROOM_M = 16.0


def siunet_loss(network: SIUNet, batch: Sample, settings: Loss) -> tuple[Tensor, Tensor]:
    """Equations 2 to 6 of the paper."""
    predicted = network.predict(batch.measured)
    valid = ((batch.truth > 0) & (batch.truth < LIDAR_REACH_M)).float()
    error = predicted - batch.truth
    if network.relative:  # or streets would drown rooms
        error = error / (mean_per_sample(batch.truth, valid)[:, None, None, None] + 0.1)
    depth, contour = (
        masked_mean(part.abs(), mask) if settings.norm == "l1" else (masked_mean(part**2, mask) + 1e-12).sqrt()
        for part, mask in ((error[:, :1], valid), (error[:, 1:], valid * batch.contour))
    )
    return settings.depth_weight * depth + settings.contour_weight * contour, predicted[:, :1]


def anchored_loss(network: AnchoredNet, batch: Sample, settings: Loss) -> tuple[Tensor, Tensor]:
    """Log-depth error at every level, plus the contour's and the uncertainty's likelihoods."""
    measured, truth = batch.measured, batch.truth
    prediction = network.predict(measured, batch.rgb)
    valid, target = (truth > 0).float(), truth.clamp(min=0.05).log()
    has_data = (measured > 0).float()
    near_data = (box_mean(F.max_pool2d(has_data, 8), 5) * 8).clamp(max=1) + 0.05
    near_data = F.interpolate(near_data, scale_factor=8.0)
    # Between relative and metric error: far pixels count for more, but do not take over.
    reach = truth.clamp(max=LIDAR_REACH_M)
    farness = reach / (mean_per_sample(reach, valid)[:, None, None, None] + 1e-3)
    weight = valid * torch.where(truth > LIDAR_REACH_M, 0.1, 1.0)
    if network.uses_colour:
        weight = weight * torch.where(measured > 0, 0.15, near_data + 0.25)
    else:
        weight = weight * farness**0.7 * near_data

    miss = prediction.log_depth - target
    cost = miss.abs() * (1 + settings.squared_weight * miss.abs().clamp(max=1))
    # An obstacle placed too far away is the worse mistake, and the more so the farther.
    cost = cost + settings.too_far_weight * F.relu(miss) * (1 + 2 * miss.clamp(0, 1))
    depth = mean_per_sample(cost, weight)
    for level in prediction.coarse_log_depths:
        step = truth.shape[-1] // level.shape[-1]
        centres = (..., slice(step // 2, None, step), slice(step // 2, None, step))
        depth = depth + 0.03 * mean_per_sample((level - target[centres]).abs(), weight[centres])
    depth = depth / (depth.detach() + 0.005).sqrt()  # so that the sparsest samples do not drown the rest

    contour = F.binary_cross_entropy_with_logits(
        prediction.contour_logit, F.avg_pool2d(batch.contour, 2), reduction="none"
    )
    # A real frame has no contour labels, and sparse truth says nothing about its gaps.
    rendered = (batch.contour.amax((1, 2, 3), keepdim=True) > 0).float()
    contour = mean_per_sample(contour, near_data[..., ::2, ::2] * rendered)
    has_label = torch.maximum(valid, rendered)
    wrong = torch.where(truth > 0, miss, 1.0)  # the sky counts as wholly wrong
    uncertainty = mean_per_sample(
        uncertainty_cost(wrong, F.interpolate(prediction.log_relative_error, scale_factor=2.0)), has_label
    )
    usable = (has_data.sum((1, 2, 3)) > 10).float()
    return ((depth + 0.06 * contour + 0.005 * uncertainty) * usable).mean(), prediction.log_depth.exp()


def point_loss(network: PointNetwork, batch: PointSample, settings: Loss) -> tuple[Tensor, Tensor]:
    """Depth error, and the likelihoods of the mixture of surfaces, the contour and the uncertainty."""
    size, count = batch.points.shape[:2]
    firsts = count * torch.arange(size, device=batch.points.device)[:, None, None]
    graph = batch.points, batch.neighbours + firsts[..., None], batch.queries, batch.candidates + firsts
    prediction = network.predict(*(part.flatten(0, 1) for part in graph))
    truth = batch.log_truth.flatten()

    def mean(values: Tensor, among: Tensor | float = batch.in_reach) -> Tensor:
        return (values.view(size, -1) * batch.weight * among).sum(1)

    miss = prediction.log_depth - truth
    error = (prediction.log_depth.exp() - truth.exp()).view(size, -1) / (mean(truth.exp())[:, None] + 1e-3)
    absolute, too_far, squared = mean(error.abs()), mean(F.relu(error)), (mean(error**2) + 1e-6).sqrt()
    # Rooms are scored by RMSE and streets by MAE, and no one answer is best for both.
    in_a_room = 0.15 * absolute + 0.75 * squared
    in_a_street = absolute + settings.too_far_weight * too_far + 0.05 * squared
    depth = torch.where(batch.farthest_m < ROOM_M, in_a_room, in_a_street)
    depth = depth + mean(0.25 * miss.abs() + 0.1 * (prediction.first_log_depth - truth).abs())
    depth = depth / (depth.detach() + 0.02).sqrt()

    # Student's t. Which surface a pixel lies on is a far steadier lesson than the error of their blend.
    spreads_off = (prediction.log_candidates - truth) * (-prediction.log_spreads).exp()
    mixture = -(prediction.log_chances - prediction.log_spreads - 2 * (spreads_off**2 / 3).log1p()).logsumexp(0)
    contour = (
        F.binary_cross_entropy_with_logits(prediction.contour_logit, batch.contour.flatten(), reduction="none")
        * (batch.contour.amax(1, keepdim=True) > 0).expand_as(batch.contour).flatten()
    )  # real frames have no labels
    uncertainty = uncertainty_cost(miss, prediction.log_relative_error)
    return (
        depth + mean(0.06 * mixture) + mean(0.03 * contour + 0.005 * uncertainty, 1.0)
    ).mean(), prediction.log_depth.exp()


LOSSES: dict[type, Callable[..., tuple[Tensor, Tensor]]] = {
    AnchoredNet: anchored_loss,
    GuidedNet: guided_loss,
    HoleNet: hole_loss,
    PointNetwork: point_loss,
    ScanNetwork: scan_loss,
    SIUNet: siunet_loss,
    DEN: den_loss,
}


class Objective(torch.nn.Module):
    """A network with its loss: the unit that is compiled and that DistributedDataParallel wraps."""

    def __init__(self, network: Network, settings: Loss, mixed_precision: bool) -> None:
        super().__init__()
        self.network, self.settings, self.mixed_precision = network, settings, mixed_precision
        self._loss = LOSSES[type(network)]

    def forward(self, batch: Any) -> tuple[Tensor, Tensor]:
        with torch.autocast(batch[0].device.type, torch.bfloat16, enabled=self.mixed_precision):
            loss, depth = self._loss(self.network, batch, self.settings)
        return loss, depth.detach()
