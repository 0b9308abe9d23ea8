"""`depth-completion train`."""

import argparse
import json
import os
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.cli.options import user_path
from depth_completion_ros.runtime.backend import require_torch
from depth_completion_ros.training.config import load_recipe, shipped_recipes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", default="lidar", help=f"A YAML file, or one of {', '.join(shipped_recipes())}."
    )
    parser.add_argument(
        "-o", "--output", type=user_path, metavar="FOLDER", help="A run there resumes (default: runs/CONFIG)."
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="Such as steps=1000 or data.path=/data."
    )
    parser.add_argument("--model", help="Weights to go on from, in place of the recipe's start.")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto).")


def refuse_repeats(overrides: list[str]) -> None:
    first: dict[str, str] = {}
    for override in overrides:
        name = override.partition("=")[0]
        if first.setdefault(name, override) != override:
            raise BadInputError(f"{name} is set twice, as {first[name]} and as {override}. Give it once.")


def execute(options: argparse.Namespace) -> None:
    overrides = options.set + ([f"start={json.dumps(options.model)}"] if options.model else [])
    refuse_repeats(overrides)
    recipe = load_recipe(options.config, overrides)
    require_torch("Training")
    from depth_completion_ros.training.device import training_device
    from depth_completion_ros.training.loop import train
    from depth_completion_ros.training.sources import open_samples

    device = training_device(options.device)
    weights = train(
        recipe, *open_samples(recipe, device), options.output or Path("runs", Path(options.config).stem), device
    )
    if os.environ.get("RANK", "0") == "0":
        print(f"Wrote {weights}. Use it as `model`, or run `depth-completion export` on it to do without torch.")
