"""Where training runs."""

import os

import torch

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.runtime.backend import check_gpu
from depth_completion_ros.settings import CompletionSettings, make_settings


def training_device(name: str) -> torch.device:
    """Under torchrun, each process takes the GPU of its local rank."""
    make_settings(CompletionSettings, {"device": name})
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        torch.set_flush_denormal(True)  # fading gradients would otherwise slow the CPU manyfold
        return torch.device("cpu")
    check_gpu(name)
    if name == "tensorrt" or not torch.cuda.is_available():
        raise BadInputError(
            f"Training on '{name}' is not possible here: it needs cpu, or cuda with a CUDA build of torch."
        )
    device = torch.device("cuda", int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0")))
    torch.cuda.set_device(device)
    torch.backends.cudnn.benchmark = True
    return device
