"""Teaching a network the size of its own error."""

from torch import Tensor


def uncertainty_cost(miss: Tensor, log_relative_error: Tensor) -> Tensor:
    """Laplace's likelihood, as a cost."""
    log_error = log_relative_error.clamp(-8, 2)
    return miss.detach().abs().clamp(1e-3, 1) * (-log_error).exp() + log_error
