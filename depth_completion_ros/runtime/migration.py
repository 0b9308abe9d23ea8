"""Stored models of an earlier format, in today's."""

from pathlib import Path

import onnx


def scan_convolutions(path: Path) -> bytes:
    """Format 1 has a scan network's input features, planes and rays in its graph too. This is the learned part."""
    model = onnx.load(path)
    nodes = list(model.graph.node)
    first = next(node for node in nodes if node.op_type == "Tanh").input
    features = next(node for node in reversed(nodes) if node.op_type == "Conv").output
    first[0], features[0] = "cues", "features"
    needed, kept = {"features"}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, f"{name}_count", "height", "width"])]
        for name in ("cues", "features")
    )
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    model.graph.CopyFrom(onnx.helper.make_graph(kept[::-1], model.graph.name, inputs, outputs, weights))
    return bytes(model.SerializeToString())
