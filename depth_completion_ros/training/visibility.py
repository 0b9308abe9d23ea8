"""What a depth camera's image can tell of the truth."""

import torch
from torch import Tensor

# Truth at under this share of the nearest sound measurement is a thing that left only a hole.
OUT_OF_SIGHT = 0.5


def sound_and_inferable(measured: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The measurements that are right, and the pixels whose depth a network can be asked for."""
    sound = (measured - truth).abs() < 0.1 * truth
    return sound, truth > OUT_OF_SIGHT * torch.where(sound, truth, 1e6).amin((1, 2, 3), keepdim=True)
