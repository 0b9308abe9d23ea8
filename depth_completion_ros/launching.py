"""What the two launch files share."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from string import Template
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from depth_completion_ros.errors import BadInputError
from depth_completion_ros.nodes.transport import CONFIG
from depth_completion_ros.pipeline.frame import view_frame

PACKAGE = "depth_completion_ros"
# An argument that is left empty overrides nothing in the parameter file.
SHARED_ARGUMENTS = {
    "model": "lidar, lidar_points, rgbd, siunet, den, or the path of a weights file.",
    "device": "auto, cpu, cuda, cuda:N or tensorrt.",
    "params_file": "A YAML file of parameters.",
    "namespace": "The node's namespace.",
    "use_sim_time": "true or false; true by itself when a bag is played.",
    "autostart": "false leaves the node unconfigured, for a lifecycle manager.",
    "bag": "A bag to play in a loop.",
    "rviz": "true opens RViz on the outputs.",
}


def is_true(name: str, text: str) -> bool:
    if text.lower() not in ("true", "1", "false", "0", ""):
        raise BadInputError(f"{name}:={text} must be true or false.")
    return text.lower() in ("true", "1")


def existing(name: str, text: str) -> str:
    path = Path(text).expanduser()
    if not path.exists():
        raise BadInputError(f"{name}:={text} does not exist.")
    return str(path)


def rviz_actions(name: str, namespace: str, points: str, use_sim_time: bool) -> list[Any]:
    node = f"{namespace}/{name}"
    topic = points if points.startswith("/") else f"{namespace}/{points}"
    folder = tempfile.TemporaryDirectory(prefix=f"{PACKAGE}-")
    config = Path(folder.name) / f"{name}.rviz"
    config.write_text(
        Template((CONFIG / config.name).read_text()).substitute(node=node, points=topic, frame=view_frame(node))
    )
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(config)],
            parameters=[{"use_sim_time": use_sim_time}],
        ),
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
    ]


def actions(context: LaunchContext, name: str, topics: Mapping[str, str]) -> list[Any]:
    given = {argument: context.launch_configurations[argument] for argument in (*topics, *SHARED_ARGUMENTS)}
    overrides: dict[str, Any] = {
        key: ParameterValue(given[key], value_type=str) for key in ("model", "device") if given[key]
    }
    if given["bag"]:
        overrides["use_sim_time"] = True
    overrides |= {key: is_true(key, given[key]) for key in ("use_sim_time", "autostart") if given[key]}
    if given.get("camera_info"):
        overrides["use_camera_info"] = given["camera_info"] != "none"
    if given.get("color") == "none":
        overrides["use_color"] = False
    files = [
        str(CONFIG / f"{name}.yaml"),
        *([existing("params_file", given["params_file"])] if given["params_file"] else []),
    ]
    outer = "" if given["namespace"].startswith("/") else context.launch_configurations.get("ros_namespace", "")
    namespace = "".join(f"/{part}" for part in f"{outer}/{given['namespace']}".split("/") if part)

    launched: list[Any] = [
        Node(
            package=PACKAGE,
            executable=f"{name}_node",
            name=name,
            # Spelt out in full, or a file that names the node would win over the launch arguments.
            namespace=namespace or "/",
            parameters=[*files, *([overrides] if overrides else [])],
            remappings=[(topic, given[topic]) for topic in topics if given[topic] not in ("", "none")],
            output="screen",
            on_exit=Shutdown(),
        )
    ]
    if given["bag"]:
        launched.append(
            ExecuteProcess(
                cmd=["ros2", "bag", "play", existing("bag", given["bag"]), "--loop", "--clock"], output="screen"
            )
        )
    if is_true("rviz", given["rviz"]):
        launched += rviz_actions(name, namespace, given.get("points") or "points", overrides.get("use_sim_time", False))
    return launched


def describe_launch(name: str, topics: Mapping[str, str]) -> LaunchDescription:
    """`topics` holds the description of each topic argument."""
    arguments = [
        DeclareLaunchArgument(key, default_value="", description=text)
        for key, text in {**topics, **SHARED_ARGUMENTS}.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=partial(actions, name=name, topics=topics))])
