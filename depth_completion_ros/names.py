"""The names that the launch files and the nodes must agree on. Only the standard library is imported here."""

from pathlib import Path

PACKAGE = "depth_completion_ros"
CONFIG = Path(__file__).resolve().parent / "config"


def view_frame(node_name: str) -> str:
    """An upright frame at the camera, whose name is known before any data: RViz's fixed frame."""
    return node_name.strip("/").replace("/", "_") + "_view"
