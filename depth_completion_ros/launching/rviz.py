"""RViz's configuration for one node."""

from collections.abc import Mapping
from string import Template

from depth_completion_ros.base.names import CONFIG, NONE, camera_of_role, camera_roles, listed, view_frame


def first_camera(settings: Mapping[str, str]) -> str:
    topics = listed(settings.get("camera_info_topics", ""))
    return (camera_of_role(next(iter(camera_roles(topics)))) or "") if topics else ""


def has_color(node: str, settings: Mapping[str, str]) -> bool:
    if node == "den":
        return settings.get("use_color", "").lower() not in ("false", "0", "no", "off")
    return listed(settings.get("color_topics", ""))[:1] not in ([], [NONE])


def rviz_config(node: str, namespace: str, settings: Mapping[str, str]) -> str:
    """Of several cameras, it shows the first."""
    name, with_color = f"{namespace}/{node}", has_color(node, settings)
    camera = f"{name}/{first_camera(settings)}".rstrip("/")
    return Template((CONFIG / f"{node}.rviz").read_text()).substitute(
        node=name,
        camera=camera,
        frame=view_frame(camera),
        color_transformer="RGB8" if with_color else "AxisColor",
        with_color=str(with_color).lower(),
        without_color=str(not with_color).lower(),
    )
