"""Adam, or Muon for the hidden layers with Adam for the rest."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from depth_completion_ros.training.config import Recipe

HEAD_NAMES = ("head", "last", "discriminator")


def orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value of [N, rows, columns] near 1."""
    if matrices.shape[1] > matrices.shape[2]:  # the same result, from the smaller Gram matrix
        return orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum. torch's own takes no convolution kernels."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                by_shape[weight.shape].append((weight, weight.grad.lerp(momentum, 0.95).flatten(1)))
            for members in by_shape.values():
                updates = orthogonalised(torch.stack([ahead for _, ahead in members]))
                # Scaled to the size of Adam's steps, so that one rate serves both.
                size = 0.2 * max(updates.shape[1:]) ** 0.5
                for (weight, _), update in zip(members, updates, strict=True):
                    weight.mul_(1 - group["lr"] * 0.05).sub_(update.reshape(weight.shape), alpha=group["lr"] * size)


def make_optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    hidden: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            by_muon = recipe.optimiser == "muon" and weight.ndim > 1 and not any(head in name for head in HEAD_NAMES)
            (hidden if by_muon else others).append(weight)
    adam = torch.optim.Adam(others, recipe.learning_rate, betas=(0.9, 0.99 if hidden else 0.999), foreach=True)
    return [adam, Muon(hidden, recipe.learning_rate)] if hidden else [adam]


def learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    rising = (step + 1) / (recipe.warm_up_steps + 1)
    falling = (1 - step / steps) / recipe.decay_share if recipe.decay_share else 1.0
    return recipe.learning_rate * min(1.0, rising, falling)
