"""What a launch needs to know of a parameter file and of a bag."""

from pathlib import Path
from typing import Any

from depth_completion_ros.base.errors import BadInputError


def read_yaml(path: Path) -> Any:
    """With every value as text, as in a launch argument."""
    import yaml  # the system's, which launch itself depends on

    try:
        return yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise BadInputError(f"{path} is not valid YAML: {error}") from error


def settings_in(section: Any, node: str, name: str = "") -> dict[str, str]:
    """Of a parameter file: those for a node of this name, in any namespace."""
    if not isinstance(section, dict):
        return {}
    found: dict[str, str] = {}
    for key, content in section.items():
        if key == "ros__parameters" and name.rpartition("/")[2] in (node, "*", "**"):
            found |= {setting: str(value) for setting, value in dict(content).items()}
        found |= settings_in(content, node, key)
    return found


def holds_clock(bag: Path) -> bool:
    """False without a readable metadata.yaml: a bare file plays too, and the player names a broken bag."""
    try:
        metadata = read_yaml((bag if bag.is_dir() else bag.parent) / "metadata.yaml")
        topics = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
        return any(topic["topic_metadata"]["name"] == "/clock" and topic["message_count"] != "0" for topic in topics)
    except (OSError, BadInputError, KeyError, TypeError):
        return False
