"""What all predictors share, and what they need of a backend."""

import time
from collections.abc import Mapping
from typing import Protocol

from depth_completion_ros.arrays import Array
from depth_completion_ros.description import Architecture


class Backend(Protocol):
    architecture: Architecture
    description: str

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Arrays by the names that the network's ONNX form gives them."""

    def prepare(self) -> None:
        """Do, while no frame waits, what would speed up further inputs like the last ones."""


class Predictor:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.architecture = backend, backend.architecture
        self.network_s = 0.0
        """The time spent in the network so far."""

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        """The outputs, in the order of the description's names."""
        began = time.perf_counter()
        outputs = self.backend.run(inputs)
        self.network_s += time.perf_counter() - began
        return [outputs[name] for name in self.architecture.output_names]
