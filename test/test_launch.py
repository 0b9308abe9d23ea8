import json
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from making import ENCODER, T0, TYPES, write_bag
from reference_page import NODES
from ruamel.yaml import YAML

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.launching.arguments import LAUNCH_OPTIONS, TOPICS, arguments_of
from depth_completion_ros.launching.environment import INSTALL_COMMANDS
from depth_completion_ros.launching.plan import make_plan
from depth_completion_ros.pipeline.frame import output_frames
from depth_completion_ros.pipeline.outputs import LIKELY_TYPES, OUTPUT_TYPES
from depth_completion_ros.pipeline.scans.outputs import SCAN_TYPES
from depth_completion_ros.settings import make_settings

ROOT = Path(__file__).parents[1]
needs_launch = pytest.mark.skipif(not find_spec("launch_ros"), reason="launch_ros comes only with a ROS distribution")


def plan(node="siunet", **passed):
    return make_plan(node, passed, passed, passed)


def bare_python(*arguments, **variables):
    """Runs a Python that has the standard library and this repository, and nothing that pip installed."""
    environment = {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1", **variables}
    return subprocess.run([sys.executable, "-S", *map(str, arguments)], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("node", NODES)
def test_a_launch_file_loads_in_a_python_without_our_libraries(node):
    assert "No module named 'numpy'" in bare_python("-c", "import numpy").stderr
    result = bare_python(ROOT / "test/load_launch_file.py", node, "max_uncertainty:=0.5", "rviz:=true")
    assert result.returncode == 0, result.stderr
    loaded = json.loads(result.stdout)
    assert loaded["declared"] == list(arguments_of(node))
    assert loaded["executables"] == [f"{node}_node", "rviz2"]
    assert loaded["parameters"] == {"launch_arguments": '{"max_uncertainty": "0.5"}'}
    assert not loaded["files"], "a file of defaults would win over a parent's SetParameter"


def test_an_include_whose_arguments_cannot_be_found_is_refused():
    result = bare_python(ROOT / "test/load_launch_file.py", "den", "--included")
    assert "does not show which arguments were passed to den.launch.py" in result.stderr


@pytest.mark.parametrize(("given", "seen"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
@pytest.mark.parametrize("module", ["completer", "cli.run", "nodes.siunet", "runtime.onnx_backend"])
def test_telemetry_is_off_before_any_library_loads_unless_the_owner_says_otherwise(module, given, seen):
    # In this Python ONNX Runtime cannot load, so nothing is ever sent.
    program = f"""import os
try:
    import depth_completion_ros.{module}
except ImportError:
    print(os.environ["ORT_DISABLE_TELEMETRY"])"""
    assert bare_python("-c", program, **given).stdout.strip() == seen


@pytest.mark.parametrize("node", NODES)
def test_every_setting_is_an_argument_whose_text_the_node_understands(node):
    defaults = NODES[node]().model_dump(exclude={"format_version"})
    typed = {name: str(value) for name, value in defaults.items() if value != ""}
    assert defaults.keys() <= arguments_of(node).keys() and not defaults.keys() & (TOPICS[node] | LAUNCH_OPTIONS).keys()
    assert plan(node, **typed).settings == typed and make_settings(NODES[node], typed) == NODES[node]()


def test_topics_are_remapped_and_imply_their_settings():
    lidar = plan(points="/ouster/points", camera_info="/cam/camera_info", model="")
    assert lidar.remappings == [("points", "/ouster/points"), ("camera_info", "/cam/camera_info")]
    assert lidar.settings == {"use_camera_info": "true", "camera_info_topics": ""} and not lidar.warnings
    assert plan(camera_info="none").settings["use_camera_info"] == "false"
    assert plan("den", color="/rgb").settings == {"use_color": "true"}
    depth_alone = plan("den", color="none")
    assert depth_alone.settings == {"use_color": "false"} and not depth_alone.remappings


@pytest.mark.parametrize(
    ("passed", "cause"),
    [
        ({"virtual_yaw": "180"}, "Did you mean 'virtual_yaw_deg'"),
        ({"max_uncertanty": "0.5"}, "Did you mean 'max_uncertainty'"),
        ({"param_file": "a.yaml"}, "Did you mean 'params_file'"),
        ({"rviz": "maybe"}, "rviz:=maybe must be true or false"),
        ({"bag": "/absent"}, "bag:=/absent does not exist"),
        ({"params_file": "/"}, "must be a YAML file"),
    ],
)
def test_a_bad_argument_is_named(passed, cause):
    with pytest.raises(BadInputError, match=cause):
        plan(**passed)


def test_an_unknown_argument_gets_a_warning_unless_launch_reads_it():
    (warning,) = plan(wheels="4", **{"launch-prefix": "gdb"}).warnings
    assert "no argument 'wheels'" in warning


def test_of_a_parents_arguments_only_its_clock_and_pushed_namespace_are_taken(tmp_path):
    parent = {"model": "robot.urdf", "device": "/dev/ttyUSB0", "namespace": "other", "use_sim_time": "False"}
    included = make_plan("den", {"namespace": "front"}, parent | {"ros_namespace": "/robot"}, {"model": "robot.urdf"})
    assert (included.settings, included.namespace, included.use_sim_time) == ({}, "/robot/front", False)
    assert "model:=robot.urdf does not reach den" in included.warnings[0]
    assert make_plan("den", {"bag": str(tmp_path)}, parent, {}).use_sim_time
    assert plan(bag=str(tmp_path), use_sim_time="false").use_sim_time is False and plan().use_sim_time is None


def rviz_displays(node, **passed):
    manager = YAML(typ="safe").load(plan(node, rviz="true", **passed).rviz_config)["Visualization Manager"]
    return manager["Global Options"]["Fixed Frame"], {display["Name"]: display for display in manager["Displays"]}


@pytest.mark.parametrize("node", NODES)
def test_rviz_reads_the_nodes_own_topics_reliably_in_its_frame(node):
    frame, displays = rviz_displays(node, namespace="ns")
    assert frame == output_frames(f"/ns/{node}", "camera", np.eye(4))[1][-1].child
    published = [*OUTPUT_TYPES, *(LIKELY_TYPES if node == "den" else [*SCAN_TYPES, "input/points"])]
    for display in displays.values():
        assert display["Topic"]["Value"].removeprefix(f"/ns/{node}/") in published
        assert display["Topic"]["Reliability Policy"] == "Reliable"


@pytest.mark.parametrize("node", NODES)
def test_rviz_gives_each_panel_a_place_and_no_scale_that_changes(node):
    layout = YAML(typ="safe").load(plan(node, rviz="true").rviz_config)
    window, displays = layout["Window Geometry"], layout["Visualization Manager"]["Displays"]
    assert window["Hide Left Dock"] is window["Hide Right Dock"] is False
    for panel in (*layout["Panels"], *(display for display in displays if display["Class"].endswith("Image"))):
        assert panel["Name"].encode("utf-16-be").hex() in window["QMainWindow State"]
    for display in displays:
        if display.get("Color Transformer") == "AxisColor":
            assert display["Autocompute Value Bounds"]["Value"] is False


@pytest.mark.parametrize(
    ("node", "passed", "in_file", "shown"),
    [
        ("den", {}, "", "RGB8"),
        ("den", {"color": "none"}, "", "AxisColor"),
        ("den", {}, "den: {ros__parameters: {use_color: false}}", "AxisColor"),
        ("den", {}, "other: {ros__parameters: {use_color: false}}", "RGB8"),
        ("den", {"color": "/rgb"}, "/**: {ros__parameters: {use_color: false}}", "RGB8"),
        ("siunet", {}, "", "AxisColor"),
        ("siunet", {"camera_info": "/info", "color": "/rgb"}, "", "RGB8"),
        ("siunet", {"camera_info": "/a/camera_info,/b/camera_info", "color": "none,/rgb"}, "", "AxisColor"),
        ("siunet", {}, "robot: {siunet: {ros__parameters: {color_topics: /rgb}}}", "RGB8"),
    ],
)
def test_rviz_shows_one_cloud_in_the_cameras_colours_or_else_in_one_rainbow(node, passed, in_file, shown, tmp_path):
    (file := tmp_path / "robot.yaml").write_text(in_file)
    displays = rviz_displays(node, params_file=str(file), **passed)[1].values()
    colourings = [display.get("Color Transformer") for display in displays if display["Enabled"]]
    assert [one for one in colourings if one in ("RGB8", "AxisColor")] == [shown]


@pytest.mark.parametrize(("topic", "needs_clock"), [("/clock", False), ("/robot/clock", True)])
def test_a_bag_gets_a_clock_unless_it_holds_one(topic, needs_clock, tmp_path):
    tick = TYPES["rosgraph_msgs/msg/Clock"](ENCODER.header(T0, "").stamp)
    bag = write_bag(tmp_path / "bag", [(topic, T0, tick)])
    for path in (bag, next(bag.glob("*.mcap"))):
        assert (
            plan(bag=str(path)).player_command
            == ["ros2", "bag", "play", str(path), "--loop"] + ["--clock"] * needs_clock
        )


@needs_launch
def test_real_includes_are_independent(tmp_path):
    from launch import LaunchContext, LaunchDescription
    from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
    from launch.launch_description_sources import PythonLaunchDescriptionSource
    from launch_ros.actions import Node

    def include(node, **arguments):
        source = PythonLaunchDescriptionSource(str(ROOT / f"launch/{node}.launch.py"))
        return IncludeLaunchDescription(source, launch_arguments=arguments.items())

    def nodes_under(entity):
        """As launch visits them, short of starting a process."""
        return (
            [entity] if isinstance(entity, Node) else [n for e in entity.visit(context) or () for n in nodes_under(e)]
        )

    context = LaunchContext()
    parent = [DeclareLaunchArgument("params_file", default_value="/absent"), include("siunet", namespace="front")]
    nodes = nodes_under(LaunchDescription([*parent, include("den")]))
    for node in nodes:
        node._perform_substitutions(context)
    assert [node.node_name for node in nodes] == ["/front/siunet", "/den"]
    assert context.launch_configurations == {"params_file": "/absent", "namespace": "front"}


@pytest.fixture
def executable(tmp_path):
    """The node's executable, where colcon's --symlink-install puts it."""
    path = tmp_path / "install/depth_completion_ros/lib/depth_completion_ros/siunet_node"
    path.parent.mkdir(parents=True)
    (tmp_path / "install/.colcon_install_layout").touch()
    path.symlink_to(ROOT / "scripts/siunet_node")
    return path


def test_without_its_libraries_the_node_says_what_to_type(executable, tmp_path):
    result = bare_python(executable)
    assert result.returncode == 1 and "No module named" in result.stderr and "Traceback" not in result.stderr
    assert f"cd {tmp_path}\n{INSTALL_COMMANDS}" in result.stderr


def test_the_node_finds_the_workspaces_environment_though_it_is_not_active(executable, tmp_path):
    for name in ("another", "venv"):
        venv.create(tmp_path / name, symlinks=True)
    (tmp_path / "venv/bin/depth-completion").touch()
    assert f"cannot start in {tmp_path}/venv/bin/python3:" in bare_python(executable).stderr


def test_the_manual_gives_the_commands_that_the_node_does():
    assert INSTALL_COMMANDS in (ROOT / "docs/nodes.md").read_text()


@pytest.mark.parametrize(("runtime", "numpy"), [("onnxruntime", "2.1.0"), ("onnxruntime-gpu", "1.21.5")])
def test_installing_keeps_the_onnx_runtime_and_the_major_numpy_that_are_there(runtime, numpy, tmp_path):
    venv.create(tmp_path, symlinks=True)
    for name, version in ((runtime, "1.20"), ("numpy", numpy)):
        metadata = next(tmp_path.glob("lib/*/site-packages")) / f"{name.replace('-', '_')}-{version}.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    build_tools = {"PYTHONPATH": str(Path(pytest.importorskip("setuptools").__file__).parents[1])}
    command = [tmp_path / "bin/python3", "setup.py", "--quiet", "egg_info", "--egg-base", tmp_path]
    subprocess.run(command, cwd=ROOT, env=build_tools, check=True)
    required = (tmp_path / "depth_completion_ros.egg-info/requires.txt").read_text().split()
    assert [line.partition(">")[0] for line in required if line.startswith("onnxruntime")] == [runtime]
    assert ["<2" in line for line in required if line.startswith("numpy")] == [numpy < "2"]
