"""What runs a network, and choosing it from the settings."""

import ctypes
import logging
import os
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Protocol

from depth_completion_ros.arrays import Array
from depth_completion_ros.catalogue import model_files
from depth_completion_ros.description import Architecture
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.inference.onnx_backend import OnnxBackend, has_provider
from depth_completion_ros.settings import CompletionSettings

INSTALL_TORCH = "pip install '.[torch]' in the clone"

log = logging.getLogger(__name__)


class Backend(Protocol):
    architecture: Architecture
    description: str

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Arrays by the names that the network's ONNX form gives them."""


def nvidia_gpu_count() -> int:
    """Asks the driver itself, because importing torch to ask takes seconds and hundreds of megabytes."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return count.value if driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 else 0


def require_torch(purpose: str) -> None:
    if find_spec("torch") is None or find_spec("safetensors") is None:
        raise BadInputError(f"{purpose} needs the torch extra: {INSTALL_TORCH}.")


def torch_has_cuda() -> bool:
    if find_spec("torch") is None or find_spec("safetensors") is None:
        return False
    import torch

    return torch.cuda.is_available()


def check_gpu(device: str) -> None:
    if int(device.partition(":")[2] or 0) >= (count := nvidia_gpu_count()):
        raise BadInputError(
            f"The device '{device}' needs an NVIDIA GPU, and the driver finds {count}. "
            "Check nvidia-smi, or set device to cpu."
        )


def thread_count(wanted: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return wanted or min(cores, 4)


def open_backend(settings: CompletionSettings) -> Backend:
    files, device, threads = model_files(settings.model), settings.device, thread_count(settings.threads)
    onnx = files.get(".onnx") if settings.engine != "torch" else None
    weights = files.get(".safetensors") if settings.engine != "onnxruntime" else None
    if not (onnx or weights):
        needed = ".safetensors" if settings.engine == "torch" else ".onnx file from `depth-completion export`"
        raise BadInputError(f"The engine {settings.engine} cannot run '{settings.model}': it needs a {needed}.")

    if device == "auto":
        device = "cpu"
        if nvidia_gpu_count():
            if (weights and torch_has_cuda()) or (onnx and has_provider("cuda")):
                device = "cuda"
            else:
                remedy = INSTALL_TORCH if weights else "install onnxruntime-gpu, or give the .safetensors file"
                log.warning("This machine has an NVIDIA GPU, but the CPU is used. To use the GPU: %s.", remedy)
    if device != "cpu":
        check_gpu(device)
    on_torch_gpu = device.startswith("cuda") and weights is not None and torch_has_cuda()
    if onnx and not on_torch_gpu and has_provider(device):
        return OnnxBackend(onnx, device, threads)
    if device == "tensorrt":
        raise BadInputError("The device 'tensorrt' needs a .onnx model and an onnxruntime-gpu built with TensorRT.")
    if weights is None or (device != "cpu" and not on_torch_gpu):
        raise BadInputError(
            f"Nothing installed runs '{settings.model}' on '{device}'. Install onnxruntime-gpu, or {INSTALL_TORCH}."
        )
    require_torch(f"The model '{settings.model}'")
    from depth_completion_ros.inference.torch_backend import TorchBackend

    return TorchBackend.from_file(weights, device, threads)
