"""What the depth camera's network minimises."""

import torch
import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.networks.blocks import box_mean
from depth_completion_ros.networks.guided import GuidedNet
from depth_completion_ros.training.augmentation import Sample
from depth_completion_ros.training.config import Loss
from depth_completion_ros.training.loss_terms import mean_per_sample

# Larger errors count as this one, as do those on the sky.
WORST_ERROR = 1.0
# Beyond this error the cost levels off, so that what cannot be known does not drown what can.
GROSS = 0.4
# A pixel that is on the wrong surface costs a robot more than its error says.
WRONG, WRONG_EXTRA = 0.1, 0.15


def expected_error_cost(error: Tensor, log_expected: Tensor) -> Tensor:
    """Least where the mean error is expected. Unlike Laplace's likelihood, a rare gross error does not swamp it."""
    root = (log_expected.clamp(-9, 3) / 2).exp()
    return root + error / root


def guided_loss(network: GuidedNet, batch: Sample, settings: Loss) -> tuple[Tensor, Tensor]:
    """Log-depth error at every level, chiefly in holes, and the costs of the contour and the uncertainty."""
    measured, truth = batch.measured, batch.truth
    prediction = network.predict(measured, batch.rgb)
    inliers, known = (measured - truth).abs() < WRONG * truth, truth > 0
    # Deep in a large hole less can be known, and its many pixels would drown the rest.
    near_data = box_mean(F.avg_pool2d(inliers.float(), 8), 5).clamp(max=0.5) + 0.5
    in_hole = F.interpolate(near_data, scale_factor=8.0)
    weight, target = torch.where(inliers, 0.02, torch.where(measured > 0, 0.3, in_hole)), truth.clamp(min=1e-3).log()

    miss = prediction.log_depth - target
    cost = GROSS * (miss.abs() / GROSS).log1p() + settings.too_far_weight * F.relu(miss)
    # The root asks for the last millimetres on plain surfaces, which edges would drown.
    cost = cost + 0.1 * ((miss.abs() + 1e-3).sqrt() - 1e-3**0.5)
    depth = mean_per_sample(cost, weight * known)
    for level in prediction.coarse_log_depths:
        step = truth.shape[-1] // level.shape[-1]
        share = F.avg_pool2d(weight * known, step)
        level_miss = level - F.avg_pool2d(target, step)
        whole = F.avg_pool2d(known.float(), step) > 0.999
        depth = depth + 0.05 * mean_per_sample(level_miss.abs(), share * whole)
    depth = depth / (depth.detach() + 0.003) ** 0.7  # so that foliage does not drown a table top

    # A real frame has no contour labels, and its truth says nothing where it has none.
    rendered = batch.contour.amax((1, 2, 3), keepdim=True) > 0
    contour = F.binary_cross_entropy_with_logits(
        prediction.contour_logit, F.avg_pool2d(batch.contour, 2), reduction="none"
    )
    contour = mean_per_sample(contour, (known & rendered)[..., ::2, ::2].float())
    error = miss.detach().abs()
    error = torch.where(known, (error + WRONG_EXTRA * (error > WRONG)).clamp(max=WORST_ERROR), WORST_ERROR)
    counted = torch.where(inliers, 0.04, weight) * (known | rendered)
    log_expected = F.interpolate(prediction.log_relative_error, scale_factor=2.0)
    uncertainty = (expected_error_cost(error, log_expected) * counted).mean((1, 2, 3))
    usable = inliers.sum((1, 2, 3)) > 10
    return ((depth + 0.6 * contour + 2 * uncertainty) * usable).mean(), prediction.log_depth.exp()
