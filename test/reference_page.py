"""Writes docs/settings.md and the launch files' list from the settings classes: python test/reference_page.py"""

import json
from pathlib import Path
from typing import get_args

from depth_completion_ros.launching.arguments import SETTINGS_FILE
from depth_completion_ros.settings import (
    FIXED_ONCE_CONFIGURED,
    NODES,
    LidarSettings,
    PipelineSettings,
    RgbdSettings,
    bounds,
)
from depth_completion_ros.training.config import Augmentation, Data, Loss, Recipe

INTRODUCTION = """\
# Settings

Each setting is a ROS parameter (`max_range_m`), a launch argument (`max_range_m:=80`) and an option of the bag
commands (`--max-range-m`); `format_version` belongs in parameter files only. `Completer` takes those from
`model` to `memory_s`, and `smoothing`. Those marked * change only while the node is unconfigured; the others
change at any time, with `ros2 param set`. The bag commands have no `autostart` or `input_reliability`, and
take `--camera-info none` and `--color none` in place of `use_camera_info` and `use_color`.
"""


def table(title, kind, skipped=(), prefix=""):
    lines = [f"\n## {title}\n", "| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for name, field in kind.model_fields.items():
        if name not in skipped and field.description:
            choices = [f"`{choice}`" for choice in get_args(field.annotation) if isinstance(choice, str)]
            allowed = "{:g} to {:g}".format(*limits) if (limits := bounds(field)) else ", ".join(choices)
            default = getattr(field.default, "kind", field.default)
            shown = (
                "" if default in ("", None) else f"`{str(default).lower() if isinstance(default, bool) else default}`"
            )
            shown = "`lidar` or `rgbd`" if name == "model" else shown.replace("(", "[").replace(")", "]")
            fixed = " *" if issubclass(kind, PipelineSettings) and name in FIXED_ONCE_CONFIGURED else ""
            lines.append(f"| `{prefix}{name}`{fixed} | {shown} | {allowed} | {field.description} |")
    return "\n".join(lines) + "\n"


def text():
    return "".join(
        [
            INTRODUCTION,
            table("Both nodes", PipelineSettings),
            table("LiDAR", LidarSettings, PipelineSettings.model_fields.keys() - LidarSettings.__annotations__),
            table("RGB-D", RgbdSettings, PipelineSettings.model_fields.keys() - {"max_hole_fraction"}),
            table("Training recipes", Recipe),
            table("Recipes: data", Data, prefix="data."),
            table("Recipes: augmentation", Augmentation, prefix="augmentation."),
            table("Recipes: loss", Loss, prefix="loss."),
        ]
    )


def launch_settings():
    def describe(field):
        return f"{field.description} The node's default is {json.dumps(field.default)}.".replace('"', "'")

    described = {
        node: {name: describe(field) for name, field in kind.model_fields.items() if name != "format_version"}
        for node, kind in NODES.items()
    }
    return json.dumps(described, indent=2) + "\n"


def generated_files():
    root = Path(__file__).parents[1]
    return {
        root / "docs/settings.md": text(),
        root / "depth_completion_ros/config" / SETTINGS_FILE.name: launch_settings(),
    }


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content)
