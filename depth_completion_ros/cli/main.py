"""The entry point: it turns expected failures into a message and exit code 1."""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from depth_completion_ros.base.errors import BadInputError, DepthCompletionError
from depth_completion_ros.base.interrupts import end_signals_interrupt, uninterrupted

# Each is a module here, imported only when it is asked for.
COMMANDS = {
    "demo": "Complete a built-in scene, and write an image and bags for the launch files.",
    "run": "Complete a bag, clouds or depth images, into a bag, PNGs or clouds.",
    "evaluate": "Score models beside classical fills, on a bag, files or a dataset.",
    "train": "Train a model from a recipe, on generated scenes, a dataset or a recording.",
    "finetune": "Adapt a model to your sensor, from a bag or a dataset.",
    "export": "Write weights as ONNX, checked against torch.",
    "bench": "Measure speed and memory on this machine.",
}


class StoreOnce(argparse.Action):
    """argparse's own action lets the last of two values win silently. Options that repeat use `append`."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        first = vars(namespace).setdefault("first_values", {}).setdefault(self.dest, values)
        if first != values:
            raise BadInputError(f"{option_string} is given twice, as {first} and as {values}. Give it once.")
        setattr(namespace, self.dest, values)


def parser_for(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="depth-completion", description="Dense depth from a LiDAR or a depth camera.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.register("action", None, StoreOnce)
        if name in arguments[:1]:
            module = import_module(f"depth_completion_ros.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser


def execute(arguments: Sequence[str]) -> None:
    with uninterrupted():  # a library that is interrupted while it loads raises errors of its own
        import cv2

        parser = parser_for(arguments)
    options = parser.parse_args(arguments)
    try:
        options.execute(options)
    except cv2.error as error:
        if error.code != cv2.Error.StsNoMem:
            raise
        raise MemoryError("Out of memory. Lower the resolution, or free some.") from error


def main(arguments: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("depth_completion_ros").setLevel(logging.INFO)
    end_signals_interrupt()
    try:
        execute(sys.argv[1:] if arguments is None else arguments)
    except (DepthCompletionError, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'Out of memory.'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0
