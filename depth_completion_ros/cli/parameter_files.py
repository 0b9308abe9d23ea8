"""A ROS 2 parameter file, read as the node would read it."""

import logging
import re
from pathlib import Path
from typing import Any

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.validation import read_yaml
from depth_completion_ros.settings import NODES, of_the_other_sensor

log = logging.getLogger(__name__)


def sections_of(tree: dict[Any, Any], name: str = "") -> list[tuple[str, Any]]:
    """Each `ros__parameters` with the full name of its node, which may hold wildcards."""
    if "ros__parameters" in tree:
        return [(name, tree["ros__parameters"])]
    branches = [(f"{name}/{str(key).strip('/')}", branch) for key, branch in tree.items() if isinstance(branch, dict)]
    return [found for path, branch in branches for found in sections_of(branch, path)]


def serves(section: str, node: str) -> bool:
    """As in ROS 2, `*` stands for one part of a name and `**` for any number."""
    wildcards = {"**": "(/[^/]+)*", "*": "/[^/]+"}
    return bool(
        re.fullmatch("".join(wildcards.get(part, re.escape(f"/{part}")) for part in section.split("/")[1:]), node)
    )


def read_parameter_file(path: Path, node_name: str, full_name: str | None = None) -> dict[str, Any]:
    """The values that a ROS 2 parameter file holds for the node `full_name`, or else for its only `node_name`."""
    sections = sections_of(read_yaml(path))
    if full_name:
        node = "/" + full_name.strip("/")
        ours = [values for name, values in sections if serves(name, node)]
        if not any(serves(name, node) for name, _ in sections if name != "/**"):
            names = ", ".join(name for name, _ in sections) or "none"
            raise BadInputError(f"--params-node {full_name}: {path} has no section for that node. It has: {names}.")
    else:
        fitting = [(name, values) for name, values in sections if name.rpartition("/")[2] in ("**", "*", node_name)]
        spaces = {name.rpartition("/")[0] for name, _ in fitting if name != "/**"}
        if len(nodes := sorted(f"{space}/{node_name}" for space in spaces if "*" not in space)) > 1:
            options = "".join(f"\n  --params-node {node}" for node in nodes)
            raise BadInputError(f"{path} has parameters for several nodes. Add one of:{options}")
        ours = [values for _, values in fitting]
    if not ours or not all(isinstance(values, dict) for values in ours):
        raise BadInputError(f"{path} needs `/**:` or `{node_name}:`, then `ros__parameters:` with the values under it.")
    for_ros_itself = ("use_sim_time", "qos_overrides")
    given = {name: value for values in ours for name, value in values.items()}
    if others := of_the_other_sensor(NODES[node_name], given):
        log.info("Of %s, these are for the other node: %s.", path, ", ".join(others))
    return {
        name: value for name, value in given.items() if not (name in others or str(name).startswith(for_ros_itself))
    }
