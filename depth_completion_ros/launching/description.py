"""A plan as launch's actions: the only module that imports launch and launch_ros."""

import inspect
import json
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnShutdown
from launch.events import matches_action
from launch.events.process import ShutdownProcess
from launch.logging import get_logger
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from depth_completion_ros.base.errors import BadInputError, DepthCompletionError
from depth_completion_ros.base.names import PACKAGE
from depth_completion_ros.launching.arguments import SETTINGS_PARAMETER, arguments_of
from depth_completion_ros.launching.plan import Plan, make_plan
from depth_completion_ros.launching.transport import profile_environment


def passed_arguments(context: LaunchContext, node: str) -> dict[str, str]:
    """The arguments of the include that is being visited. `ros2 launch` makes one from its command line.

    launch keeps every file's arguments in one dictionary, where a parent's `model` looks like ours, and it has no
    call that tells them apart. It visits actions recursively, so our include is the nearest one on the stack.
    """
    configurations = context.launch_configurations
    for caller in inspect.stack(0):
        for value in caller.frame.f_locals.values():
            if isinstance(value, IncludeLaunchDescription):
                names = [
                    perform_substitutions(context, normalize_to_list_of_substitutions(name))
                    for name, _ in value.launch_arguments
                ]
                return {name: configurations[name] for name in names}
    if "current_launch_file_path" in context.get_locals_as_dict():
        raise DepthCompletionError(
            f"This version of launch does not show which arguments were passed to {node}.launch.py, and another "
            f"file's could be taken for its own. Start {node}_node as a Node of your launch file, or with ros2 run."
        )
    # A program that runs our description without including it can only set configurations.
    return {name: configurations[name] for name in arguments_of(node) if name in configurations}


def rviz_and_cleanup(node: str, config_text: str, use_sim_time: bool) -> tuple[Any, Any]:
    # If launch found this out itself, it would exit and leave the node that it has just started.
    try:
        get_package_prefix("rviz2")
    except PackageNotFoundError:
        raise BadInputError(
            "rviz:=true needs rviz2. Run `sudo apt install ros-$ROS_DISTRO-rviz2`, or leave rviz out."
        ) from None
    folder = tempfile.TemporaryDirectory(prefix=f"{PACKAGE}-")
    config = Path(folder.name) / f"{node}.rviz"
    config.write_text(config_text)
    rviz = Node(
        package="rviz2", executable="rviz2", arguments=["-d", str(config)], parameters=[{"use_sim_time": use_sim_time}]
    )
    return rviz, RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup()))


def node_action(node: str, plan: Plan, companions: list[Any]) -> Any:
    overrides: dict[str, Any] = {SETTINGS_PARAMETER: ParameterValue(json.dumps(plan.settings), value_type=str)}
    if plan.use_sim_time is not None:
        overrides["use_sim_time"] = plan.use_sim_time
    # Not Shutdown, which would also end the robot that included us.
    stops = [EmitEvent(event=ShutdownProcess(process_matcher=matches_action(one))) for one in companions]
    return Node(
        package=PACKAGE,
        executable=f"{node}_node",
        name=node,
        # Spelt out in full, or a file that names the node would win over use_sim_time.
        namespace=plan.namespace,
        parameters=[*plan.parameter_files, overrides],
        remappings=plan.remappings,
        output="screen",
        on_exit=stops or None,  # launch fails on an empty list
    )


def actions(context: LaunchContext, node: str) -> list[Any]:
    command_line = dict(word.split(":=", 1) for word in context.argv if ":=" in word)
    plan = make_plan(node, passed_arguments(context, node), context.launch_configurations, command_line)
    for warning in plan.warnings:
        get_logger(PACKAGE).warning(warning)
    companions, handlers = [], []
    if plan.player_command:
        companions.append(
            ExecuteProcess(cmd=plan.player_command, additional_env=profile_environment(), output="screen")
        )
    if plan.rviz_config:
        rviz, cleanup = rviz_and_cleanup(node, plan.rviz_config, bool(plan.use_sim_time))
        companions.append(rviz)
        handlers.append(cleanup)
    return [*handlers, node_action(node, plan, companions), *companions]


def describe_launch(node: str) -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments_of(node).items()
    ]
    # The group keeps our empty defaults from becoming those of a file that is included after us.
    return LaunchDescription([GroupAction(declarations), OpaqueFunction(function=actions, args=[node])])
