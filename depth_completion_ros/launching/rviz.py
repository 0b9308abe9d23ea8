"""RViz's configuration for one node."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template

from depth_completion_ros.base.names import CONFIG, view_frame

# The depth that is shown as white. RViz's own choice of range turns an image with one infinite pixel black.
MAX_DEPTH_M = {"siunet": 50, "den": 6}
# The standard library reads no YAML, and a mistake here costs only the shade of one panel.
MILLIMETRES_IN_YAML = re.compile(rb"""^[^#\n]*\bdepth_encoding["']?\s*:\s*["']?16UC1""", re.MULTILINE)


def publishes_millimetres(arguments: Mapping[str, str], parameter_files: Iterable[str]) -> bool:
    if "depth_encoding" in arguments:
        return arguments["depth_encoding"] == "16UC1"
    return any(MILLIMETRES_IN_YAML.search(Path(file).read_bytes()) for file in parameter_files)


def rviz_config(node: str, namespace: str, millimetres: bool, camera: str = "") -> str:
    """Of several cameras, it shows the one named."""
    name, max_depth_m = f"{namespace}/{node}", MAX_DEPTH_M[node]
    outputs = f"{name}/{camera}".rstrip("/")
    return Template((CONFIG / f"{node}.rviz").read_text()).substitute(
        node=name,
        camera=outputs,
        frame=view_frame(outputs),
        max_depth_m=max_depth_m,
        max_depth=max_depth_m * (1000 if millimetres else 1),
    )
