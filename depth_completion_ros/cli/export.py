"""`depth-completion export`."""

import argparse
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.cli.options import user_path
from depth_completion_ros.completer import Completer
from depth_completion_ros.runtime.backend import require_torch
from depth_completion_ros.runtime.catalogue import SHIPPED, trainable_weights


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("weights", nargs="?", help="A .safetensors file, or a shipped model's name.")
    which.add_argument("--model", help="The same, as an option.")
    parser.add_argument("-o", "--output", type=user_path, metavar="FILE.onnx", help="(default: beside the weights)")
    parser.add_argument("--device", default="cpu", help="Also check that the export loads on this device.")


def execute(options: argparse.Namespace) -> None:
    require_torch("Exporting")
    from depth_completion_ros.training.export import export_onnx

    model = options.weights or options.model
    weights = trainable_weights(model)
    output = options.output or (Path(model) if model in SHIPPED else weights).with_suffix(".onnx")
    if output.suffix != ".onnx":
        raise BadInputError(f"{output} must end in .onnx.")
    print(f"Wrote {output}. It agrees with torch to {export_onnx(weights, output):.1g}, relative.")
    print(f"It loads on {Completer(output, options.device).backend.description}.")
