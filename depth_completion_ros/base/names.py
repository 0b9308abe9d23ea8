"""The names that the launch files and the nodes must agree on. Only the standard library is imported here."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from depth_completion_ros.base.errors import BadInputError

PACKAGE = "depth_completion_ros"
CONFIG = Path(__file__).resolve().parents[1] / "config"
Sensor = Literal["LiDAR", "depth camera"]
CAMERA_ROLE, COLOR_ROLE = "camera_info", "color"
NONE = "none"
"""In place of a topic, turns an optional input off."""


def view_frame(node_name: str) -> str:
    """An upright frame at the camera, whose name is known before any data: RViz's fixed frame."""
    return node_name.strip("/").replace("/", "_") + "_view"


def listed(topics: str) -> list[str]:
    """Of a comma-separated list."""
    return [topic.strip() for topic in topics.split(",") if topic.strip()]


def camera_roles(info_topics: Sequence[str]) -> dict[str, str]:
    """A LiDAR's CameraInfo topics by role. With several, each role starts with a name that tells its topic apart."""
    if len(info_topics) == 1:
        return {CAMERA_ROLE: info_topics[0]}
    paths = [topic.strip("/").removesuffix(CAMERA_ROLE).strip("/_").split("/") for topic in info_topics]
    while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    roles = {
        f"{'_'.join(path) or 'camera'}/{CAMERA_ROLE}": topic for path, topic in zip(paths, info_topics, strict=True)
    }
    if len(roles) < len(info_topics):
        raise BadInputError(f"Two of the cameras {', '.join(info_topics)} have one name. Give each camera once.")
    return roles


def color_role(camera_role: str) -> str:
    return camera_role.removesuffix(CAMERA_ROLE) + COLOR_ROLE


def color_roles(cameras: Collection[str], color_topics: Sequence[str]) -> dict[str, str]:
    """A LiDAR's colour topics by role, given the roles of its cameras in the same order."""
    if set(color_topics) <= {NONE}:
        return {}
    if len(color_topics) != len(cameras):
        raise BadInputError(
            f"color names {len(color_topics)} images ({', '.join(color_topics)}), and camera_info {len(cameras)} "
            "cameras. Give a camera_info for each image, in the same order, and 'none' for a camera without one."
        )
    return {color_role(role): topic for role, topic in zip(cameras, color_topics, strict=True) if topic != NONE}


def camera_of_role(role: str) -> str | None:
    """The name of a LiDAR's camera, which is empty for its only one. None for any other input."""
    name, _, last = role.rpartition("/")
    return name if last == CAMERA_ROLE else None


def under_camera(name: str, topics: Iterable[str]) -> dict[str, str]:
    """Where each of a camera's outputs goes."""
    return {topic: f"{name}/{topic}" if name else topic for topic in topics}
