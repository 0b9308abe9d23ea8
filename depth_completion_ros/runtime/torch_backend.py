"""torch: eager on the CPU, and replayed as a graph on CUDA."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

import torch
from torch import Tensor

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.runtime.description import Architecture
from depth_completion_ros.runtime.weights import load_network

MOST_GRAPHS = 16
TURN = RLock()

Forward = Callable[[dict[str, Tensor]], list[Tensor]]


@contextmanager
def without_tf32() -> Iterator[None]:
    """TF32 keeps no more digits than half precision. The flag is the whole process's, so threads take turns."""
    with TURN, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


class CudaGraph:
    """For one set of input sizes, with the copies to and from pinned memory inside it. It keeps no `forward`."""

    def __init__(self, forward: Forward, inputs: Mapping[str, Array], device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._inputs = {name: torch.tensor(array).pin_memory() for name, array in inputs.items()}

        def on_device() -> list[Tensor]:
            return forward({name: host.to(device, non_blocking=True) for name, host in self._inputs.items()})

        with torch.cuda.stream(self._stream):
            for _ in range(3):  # lets cuDNN choose its kernels before the capture
                examples = on_device()
        self._stream.synchronize()
        self._outputs = [torch.empty(example.shape, pin_memory=True) for example in examples]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            for host, output in zip(self._outputs, on_device(), strict=True):
                host.copy_(output, non_blocking=True)

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        for name, host in self._inputs.items():
            host.numpy()[:] = inputs[name]
        with torch.cuda.stream(self._stream):
            self._graph.replay()
        self._stream.synchronize()
        return [host.numpy().copy() for host in self._outputs]


class TorchBackend:
    """Eager and in full precision, unless it comes `from_file` for a GPU."""

    def __init__(self, network: torch.nn.Module, architecture: Architecture, device: torch.device) -> None:
        self._network, self.architecture, self._device = network, architecture, device
        self.description = f"{device} (torch)"
        self.is_gpu, self.parallel_runs = device.type != "cpu", 1
        self.half_features = self.replays_graphs = False
        self._graphs: dict[object, CudaGraph] = {}
        self._uncaptured: dict[object, Mapping[str, Array]] = {}

    @classmethod
    def from_file(cls, path: Path, device: str, threads: int) -> "TorchBackend":
        network, architecture = load_network(path)
        on_device = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        backend = cls(on_device, architecture, torch.device(device))
        if device == "cpu":
            torch.set_num_threads(threads)
        else:
            backend.half_features, backend.replays_graphs = architecture.traits.gains_from_float16, True
        return backend

    @torch.no_grad()
    def _forward(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        with torch.autocast(self._device.type, torch.float16, enabled=self.half_features, cache_enabled=False):
            return [output.float().contiguous() for output in self._network(**inputs)]

    def prepare(self) -> None:
        """Captures a graph for each size that has come since the last call. Until then, that size runs eagerly."""
        while self._uncaptured:
            sizes, inputs = self._uncaptured.popitem()
            if len(self._graphs) >= MOST_GRAPHS:
                del self._graphs[next(iter(self._graphs))]
            with torch.cuda.device(self._device), without_tf32():
                self._graphs[sizes] = CudaGraph(self._forward, inputs, self._device)

    def _outputs(self, inputs: Mapping[str, Array]) -> list[Array]:
        if self.replays_graphs:
            sizes = tuple(array.shape for array in inputs.values())
            if sizes in self._uncaptured:  # a caller that is never idle
                self.prepare()
            if graph := self._graphs.get(sizes):
                with torch.cuda.device(self._device):
                    return graph(inputs)
            if len(self._uncaptured) >= MOST_GRAPHS:
                self._uncaptured.clear()
            self._uncaptured[sizes] = inputs
        outputs = self._forward({name: torch.tensor(array, device=self._device) for name, array in inputs.items()})
        return [output.cpu().numpy() for output in outputs]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        with without_tf32():
            return dict(zip(self.architecture.traits.output_names, self._outputs(inputs), strict=True))
