"""Weights to ONNX, with standard operators and a free image size, checked against torch."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.files import whole_or_absent
from depth_completion_ros.inference.architecture import (
    Anchored,
    Architecture,
    Points,
    size_multiple,
    to_metadata,
    uses_colour,
)
from depth_completion_ros.inference.onnx_backend import OnnxBackend
from depth_completion_ros.inference.point_graph import PointGraph
from depth_completion_ros.inference.point_images import INPUT_NAMES
from depth_completion_ros.inference.torch_backend import TorchBackend
from depth_completion_ros.networks.weights import load_network

TOLERANCE = 1e-3


def probe(height: int, width: int) -> tuple[Array, Array]:
    """A slope with a box in front of it, measured at a tenth of its pixels, and noise for colour."""
    rng = np.random.default_rng(0)
    depth = np.linspace(8, 3, height, dtype=np.float32)[:, None].repeat(width, 1)
    depth[height // 4 : height // 2, width // 4 : width // 2] = 2
    return depth * (rng.random(depth.shape) < 0.1), rng.integers(0, 256, (height, width, 3), np.uint8)


def disagreement(weights: Path, exported: Path) -> float:
    """The 99.9th percentile of the relative difference, at sizes other than the traced one.

    Not the maximum, because DEN's choice between two tied bins may flip on the last digit.
    """
    reference, candidate = TorchBackend(weights, "cpu", torch.get_num_threads()), OnnxBackend(exported, "cpu", 1)
    side, worst = max(size_multiple(reference.architecture), 16), 0.0
    for depth, rgb in (probe(3 * side, 5 * side), probe(6 * side, 4 * side)):
        inputs = depth, rgb if uses_colour(reference.architecture) else None
        for expected, found in zip(reference.run(*inputs), candidate.run(*inputs), strict=True):
            difference = np.nan_to_num(np.abs(found - expected) / (np.abs(expected) + 0.1), nan=np.inf)
            worst = max(worst, float(np.quantile(difference, 0.999, method="higher")))
    return worst


def interface(architecture: Architecture) -> tuple[dict[str, torch.Tensor], list[str], dict[str, dict[int, str]]]:
    """Inputs to trace with, the outputs' names, and the axes of both whose size is free."""
    if isinstance(architecture, Points):
        pixels = np.indices((6, 7)).reshape(2, -1).T
        graph = PointGraph(pixels, np.ones(len(pixels)))
        arrays = graph.points, graph.neighbours, *graph.queries(pixels[:9])
        inputs = dict(zip(INPUT_NAMES, map(torch.from_numpy, arrays), strict=True))
        outputs = ["relative_depth", "contour_probability", "relative_error"]
        counts = {name: "point_count" if name in INPUT_NAMES[:2] else "query_count" for name in [*inputs, *outputs]}
        return inputs, outputs, {name: {0: count} for name, count in counts.items()}
    side = 2 * size_multiple(architecture)
    inputs = {"depth": torch.rand(1, 1, side, side)}
    if uses_colour(architecture):
        inputs["rgb"] = torch.rand(1, 3, side, side)
    outputs = ["dense", "contour_probability", "relative_error"][: 3 if isinstance(architecture, Anchored) else 1]
    sizes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in outputs}
    return inputs, outputs, sizes | {name: {2: "height", 3: "width"} for name in inputs}


def export_onnx(weights: Path, output: Path) -> float:
    """Returns the disagreement with torch. Nothing is written if that is over the tolerance."""
    network, architecture = load_network(weights)
    inputs, outputs, sizes = interface(architecture)
    traced = io.BytesIO()
    # Without gradients, the point network's `looked_up` takes the form that ONNX Runtime runs quickly.
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter is deprecated, but needs no further package and takes a second.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            traced,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=sizes,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(model, to_metadata(architecture))
    with whole_or_absent(output) as draft:
        draft.write_bytes(model.SerializeToString())
        difference = disagreement(weights, draft)
        if difference > TOLERANCE:
            raise DepthCompletionError(
                f"The export differs from torch by {difference:.2g}, over {TOLERANCE}. Nothing was written."
            )
    return difference
