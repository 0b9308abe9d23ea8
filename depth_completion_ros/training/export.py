"""Weights to ONNX, with standard operators and a free input size, checked against torch."""

import io
import warnings
from pathlib import Path

import onnx
import torch

from depth_completion_ros.base.errors import DepthCompletionError
from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.completer import probe_inputs
from depth_completion_ros.runtime.description import Architecture, to_metadata
from depth_completion_ros.runtime.onnx_backend import OnnxBackend
from depth_completion_ros.runtime.probes import relative_difference
from depth_completion_ros.runtime.torch_backend import TorchBackend
from depth_completion_ros.runtime.weights import load_network

# Rounding alone moves the steepest contour probabilities by nearly 1e-3.
TOLERANCE = 3e-3


def disagreement(weights: Path, exported: Path) -> float:
    """The 99.9th percentile of the relative difference, at sizes other than the traced one."""
    reference = TorchBackend.from_file(weights, "cpu", torch.get_num_threads())
    candidate, worst = OnnxBackend(exported, "cpu", 1), 0.0
    for size in ((3, 5), (6, 4)):
        inputs = probe_inputs(reference.architecture, *size)
        for expected, found in zip(reference.run(inputs).values(), candidate.run(inputs).values(), strict=True):
            worst = max(worst, relative_difference(found, expected, 0.999))
    return worst


def free_axes(architecture: Architecture, inputs: list[str]) -> dict[str, dict[int, str]]:
    """Of the inputs and the outputs, the axes whose size follows the data."""
    outputs = architecture.traits.output_names
    if architecture.traits.takes == "points":
        return {name: {0: "point_count" if name in inputs[:2] else "query_count"} for name in (*inputs, *outputs)}
    sizes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in outputs}
    return sizes | {name: {2: "height", 3: "width"} for name in inputs}


def export_onnx(weights: Path, output: Path) -> float:
    """Returns the disagreement with torch. Nothing is written if that is over the tolerance."""
    network, architecture = load_network(weights)
    inputs = probe_inputs(architecture, 2, 2)
    traced = io.BytesIO()
    # Without gradients, the point network's `looked_up` takes the form that ONNX Runtime runs quickly.
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter is deprecated, but needs no further package and takes a second.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, inputs.values())),
            traced,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(architecture.traits.output_names),
            dynamic_axes=free_axes(architecture, list(inputs)),
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(model, to_metadata(architecture, as_onnx=True))
    with atomic_output(output) as draft:
        draft.write_bytes(model.SerializeToString())
        difference = disagreement(weights, draft)
        if difference > TOLERANCE:
            raise DepthCompletionError(
                f"The export differs from torch by {difference:.2g}, over {TOLERANCE}. Nothing was written."
            )
    return difference
