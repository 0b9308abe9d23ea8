"""Terms that several losses share. The means stay finite where nothing counts."""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def mean_per_sample(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + 10)


def uncertainty_cost(miss: Tensor, log_relative_error: Tensor) -> Tensor:
    """Laplace's likelihood, which teaches a network the size of its own error."""
    log_error = log_relative_error.clamp(-8, 2)
    return miss.detach().abs().clamp(1e-3, 1) * (-log_error).exp() + log_error
