"""From launch arguments to what is started, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import CAMERA_ROLE, COLOR_ROLE, listed
from depth_completion_ros.launching.arguments import TOPICS, arguments_of, settings_of, unknown_names
from depth_completion_ros.launching.ros_files import holds_clock, read_yaml, settings_in
from depth_completion_ros.launching.rviz import rviz_config


@dataclass(frozen=True)
class Plan:
    namespace: str
    parameter_files: list[str]
    settings: dict[str, str]
    """As typed: the node converts and checks them."""
    use_sim_time: bool | None
    """None leaves it to the parameter files."""
    remappings: list[tuple[str, str]]
    player_command: list[str] | None
    rviz_config: str | None
    warnings: list[str]


def is_true(name: str, text: str) -> bool:
    if text.lower() not in ("true", "1", "false", "0"):
        raise BadInputError(f"{name}:={text} must be true or false.")
    return text.lower() in ("true", "1")


def existing(name: str, text: str) -> str:
    path = Path(text).expanduser()
    if not path.exists():
        raise BadInputError(f"{name}:={text} does not exist.")
    return str(path)


def absolute_namespace(own: str, pushed: str) -> str:
    return "".join(f"/{part}" for part in (own if own.startswith("/") else f"{pushed}/{own}").split("/") if part)


def settings_implied_by_topics(node: str, given: Mapping[str, str]) -> dict[str, str]:
    """They are given even at their defaults, so that a parameter file cannot choose other topics."""
    implied = {}
    if "camera_info" in given:
        implied["use_camera_info"] = "false" if given["camera_info"] == "none" else "true"
        implied["camera_info_topics"] = given["camera_info"] if len(listed(given["camera_info"])) > 1 else ""
    if given.get("camera_info") == "none":
        implied["color_topics"] = ""
    if node == "siunet" and COLOR_ROLE in given:
        implied["color_topics"] = given[COLOR_ROLE]
    elif COLOR_ROLE in given:
        implied["use_color"] = "false" if given[COLOR_ROLE] == "none" else "true"
    return implied


def remappings(node: str, given: Mapping[str, str]) -> list[tuple[str, str]]:
    """A LiDAR's cameras and colour images are parameters, because a remapping has one target."""
    targets = {topic: listed(given[topic]) for topic in TOPICS[node] if given.get(topic, "none") != "none"}
    if node == "siunet":
        targets.pop(COLOR_ROLE, None)
    if several := [topic for topic, names in targets.items() if len(names) > 1 and topic != CAMERA_ROLE]:
        raise BadInputError(f"{several[0]}:={given[several[0]]} must be one topic. Only siunet's cameras take several.")
    return [(topic, names[0]) for topic, names in targets.items() if len(names) == 1]


def player_command(bag: str) -> list[str]:
    """Beside a recorded /clock, Humble's --clock would publish a second one."""
    return ["ros2", "bag", "play", bag, "--loop", *([] if holds_clock(Path(bag)) else ["--clock"])]


def sim_time(given: Mapping[str, str], inherited: Mapping[str, str]) -> bool | None:
    """The one argument that a parent need not pass on, since a robot has one clock."""
    text = given.get("use_sim_time") or ("true" if "bag" in given else inherited.get("use_sim_time"))
    return is_true("use_sim_time", text) if text else None


def make_plan(
    node: str, passed: Mapping[str, str], inherited: Mapping[str, str], command_line: Mapping[str, str]
) -> Plan:
    """`passed` was given to our launch file itself. `inherited` is all that any launch file has set so far."""
    warnings = [
        f"{node}.launch.py has no argument '{name}', and ignores it. --show-args lists its arguments."
        for name in unknown_names(node, passed)
    ]
    known = arguments_of(node)
    warnings += [
        f"{name}:={value} does not reach {node}. If it should, pass it where {node}.launch.py is included."
        for name, value in command_line.items()
        if name in known and name not in passed and name != "use_sim_time"
    ]
    # An empty argument overrides nothing, so that a parent can pass on one of its own that was left out.
    given = {name: value for name, value in passed.items() if value and name in known}
    namespace = absolute_namespace(given.get("namespace", ""), inherited.get("ros_namespace", ""))
    files = []
    if "params_file" in given:
        if not Path(file := existing("params_file", given["params_file"])).is_file():
            raise BadInputError(f"params_file:={given['params_file']} must be a YAML file, not a folder.")
        files.append(file)
    settings = settings_implied_by_topics(node, given) | {
        name: given[name] for name in settings_of(node) if name in given
    }
    rviz = None
    if is_true("rviz", given.get("rviz", "false")):
        in_file = settings_in(read_yaml(Path(files[0])), node) if files else {}
        rviz = rviz_config(node, namespace, in_file | settings)
    return Plan(
        namespace=namespace or "/",
        parameter_files=files,
        settings=settings,
        use_sim_time=sim_time(given, inherited),
        remappings=remappings(node, given),
        player_command=player_command(existing("bag", given["bag"])) if "bag" in given else None,
        rviz_config=rviz,
        warnings=warnings,
    )
