"""Choosing what runs a network, from the settings and the machine."""

import ctypes
import logging
import os
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError, DepthCompletionError
from depth_completion_ros.base.threads import thread_count
from depth_completion_ros.runtime.catalogue import MODEL_SUFFIXES, model_files
from depth_completion_ros.runtime.onnx_backend import OnnxBackend, has_provider
from depth_completion_ros.runtime.predictor import Backend
from depth_completion_ros.runtime.probes import Probe, extreme_inputs, relative_difference
from depth_completion_ros.settings import ModelSettings

INSTALL_TORCH = "pip install '.[torch]' in the clone"
# Of a network's first output, on 99 % of a frame. Half-precision features stay within it.
GPU_TOLERANCE = 0.005
# In a smaller frame, the error of TF32's matrix products stays within that too.
CHECKED_SIZE = 8, 12

log = logging.getLogger(__name__)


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


def open_on(device: str, files: Mapping[str, Path], settings: ModelSettings, probe: Probe) -> Backend:
    onnx, weights, threads = files.get(".onnx"), files.get(".safetensors"), thread_count(settings.threads)
    if device != "cpu":
        check_gpu(device)
    on_torch_gpu = device.startswith("cuda") and weights is not None and torch_has_cuda()
    if onnx and not on_torch_gpu and has_provider(device):
        backend = OnnxBackend(onnx, device, threads)
        if device == "tensorrt":
            backend.build_engine(extreme_inputs(backend.architecture, probe))
        return backend
    if device == "tensorrt":
        raise BadInputError("The device 'tensorrt' needs a .onnx model and an onnxruntime-gpu built with TensorRT.")
    if weights is None or (device != "cpu" and not on_torch_gpu):
        raise BadInputError(
            f"Nothing installed runs '{settings.model}' on '{device}'. Install onnxruntime-gpu, or {INSTALL_TORCH}."
        )
    require_torch(f"The model '{settings.model}'")
    from depth_completion_ros.runtime.torch_backend import TorchBackend

    return TorchBackend.from_file(weights, device, threads)


def verified(open_gpu: Callable[[], Backend], on_cpu: Backend, probe: Probe) -> Backend:
    """The GPU's backend, once it has given the CPU's answer on built-in inputs."""
    try:
        on_gpu = open_gpu()
        inputs, name = probe(on_cpu.architecture, *CHECKED_SIZE), on_cpu.architecture.traits.output_names[0]
        expected, worst = on_cpu.run(inputs)[name], 0.0
        floor = 0.1 * float(abs(expected).mean()) + 1e-12  # features have no unit, and many are 0
        for _ in range(2):  # the second run is a replay of a CUDA graph
            worst = max(worst, relative_difference(on_gpu.run(inputs)[name], expected, 0.99, floor))
            on_gpu.prepare()
    except DepthCompletionError:
        raise
    except Exception as error:  # drivers and their libraries raise anything
        raise BadInputError(f"The GPU failed on a built-in frame ({error}). Check its driver.") from error
    if worst > GPU_TOLERANCE:
        raise BadInputError(
            f"On a built-in frame, {on_gpu.description} differs from the CPU by {100 * worst:.2g} %. Please report it."
        )
    return on_gpu


def open_backend(settings: ModelSettings, probe: Probe) -> Backend:
    """A device that was asked for by name fails aloud. `auto` says why it does without the GPU."""
    suffixes = {"auto": MODEL_SUFFIXES, "onnxruntime": (".onnx",), "torch": (".safetensors",)}[settings.engine]
    files = {suffix: path for suffix, path in model_files(settings.model).items() if suffix in suffixes}
    if not files:
        needed = ".safetensors" if settings.engine == "torch" else ".onnx file from `depth-completion export`"
        raise BadInputError(f"The engine {settings.engine} cannot run '{settings.model}': it needs a {needed}.")
    on_cpu = open_on("cpu", files, settings, probe)
    if settings.device == "cpu" or (
        settings.device == "auto" and not (on_cpu.architecture.traits.gains_from_gpu and nvidia_gpu_count())
    ):
        return on_cpu
    if settings.device != "auto":
        return verified(lambda: open_on(settings.device, files, settings, probe), on_cpu, probe)
    try:
        return verified(lambda: open_on("cuda", files, settings, probe), on_cpu, probe)
    except DepthCompletionError as error:
        log.warning("This machine has an NVIDIA GPU, but the CPU is used. %s", error)
        return on_cpu
