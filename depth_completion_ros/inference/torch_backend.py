"""torch: eager on the CPU, and replayed as a graph on CUDA."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from depth_completion_ros.arrays import Array
from depth_completion_ros.inference.point_images import complete_points
from depth_completion_ros.networks.anchored import AnchoredNet
from depth_completion_ros.networks.points import PointNet
from depth_completion_ros.networks.weights import load_network

Forward = Callable[[list[Tensor]], list[Tensor]]


@torch.no_grad()
def run_points(network: PointNet, depth_m: Array, device: torch.device) -> list[Array]:
    """Never as a CUDA graph, because the number of points changes with each frame."""

    def run_graph(inputs: dict[str, Array]) -> list[Array]:
        outputs = network(**{name: torch.tensor(array, device=device) for name, array in inputs.items()})
        return [output.cpu().numpy() for output in outputs]

    return complete_points(depth_m, run_graph)


class Replay:
    """One CUDA graph for one input size, with the copies to and from pinned memory inside it."""

    def __init__(self, forward: Forward, shapes: tuple[tuple[int, ...], ...], device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._inputs = [
            torch.zeros(shape, dtype=kind, pin_memory=True)
            for shape, kind in zip(shapes, (torch.float32, torch.uint8), strict=False)
        ]

        def on_device() -> list[Tensor]:
            return forward([host.to(device, non_blocking=True) for host in self._inputs])

        with torch.cuda.stream(self._stream):
            for _ in range(3):  # lets cuDNN choose its kernels before the capture
                examples = on_device()
        self._stream.synchronize()
        self._outputs = [torch.empty(example.shape, pin_memory=True) for example in examples]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            for host, output in zip(self._outputs, on_device(), strict=True):
                host.copy_(output, non_blocking=True)

    def __call__(self, images: list[Array]) -> list[Array]:
        for host, image in zip(self._inputs, images, strict=True):
            host.numpy()[:] = image
        with torch.cuda.stream(self._stream):
            self._graph.replay()
        self._stream.synchronize()
        return [host.numpy().copy() for host in self._outputs]


class TorchBackend:
    def __init__(self, path: Path, device: str, threads: int) -> None:
        network, self.architecture = load_network(path)
        self._device = torch.device(device)
        self._network = network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        on_gpu = self._device.type == "cuda"
        # The published networks carry depth itself in their features, which half precision would coarsen.
        self.half_features = on_gpu and isinstance(network, AnchoredNet)
        self.replays_graphs = on_gpu
        self.description = f"{device} (torch)"
        self._replay_for = lru_cache(maxsize=8)(lambda shapes: Replay(self._forward, shapes, self._device))
        if not on_gpu:
            torch.set_num_threads(threads)

    @torch.no_grad()
    def _forward(self, images: list[Tensor]) -> list[Tensor]:
        depth, *colours = images
        with torch.autocast(self._device.type, torch.float16, enabled=self.half_features, cache_enabled=False):
            outputs = self._network(depth[None, None], *(rgb.permute(2, 0, 1)[None] / 255 for rgb in colours))
        return [output[0, 0].float().contiguous() for output in outputs]

    def run(self, depth_m: Array, rgb: Array | None) -> list[Array]:
        if isinstance(self._network, PointNet):
            return run_points(self._network, depth_m, self._device)
        images = [depth_m] if rgb is None else [depth_m, rgb]
        # TF32 keeps no more digits than half precision.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            if self.replays_graphs:
                with torch.cuda.device(self._device):
                    return self._replay_for(tuple(image.shape for image in images))(images)
            outputs = self._forward([torch.tensor(image, device=self._device) for image in images])
        return [output.cpu().numpy() for output in outputs]
