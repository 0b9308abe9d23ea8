"""Weighted means that stay finite where nothing counts."""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def mean_per_sample(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + 10)
