"""What all predictors share, and what they need of a backend."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.runtime.description import Architecture


class Backend(Protocol):
    architecture: Architecture
    description: str
    is_gpu: bool
    parallel_runs: int
    """How many threads may be in `run` at once, and gain by it."""

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Arrays by the names that the network's ONNX form gives them."""

    def prepare(self) -> None:
        """Do, while no frame waits, what would speed up further inputs like the last ones."""


class Predictor:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.architecture = backend, backend.architecture
        self.network_s = 0.0
        """The time spent in the network so far."""

    @staticmethod
    def probe(architecture: Architecture, down: int, across: int) -> dict[str, Array]:
        """A `Probe` for the networks that this predictor runs."""
        raise NotImplementedError

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.network_s += time.perf_counter() - began

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        """The outputs, in the order of the description's names."""
        with self.timed():
            outputs = self.backend.run(inputs)
        return [outputs[name] for name in self.architecture.traits.output_names]
