"""Odd inputs and stored files, through the live nodes."""

import json
from itertools import count

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("tf2_msgs.msg")

from making import CAMERA, SECOND, T0, cloud, floats, info, optical_at, transform
from rcl_interfaces.srv import GetParameters
from talking import LATCHED
from test_format_1 import FILES
from test_nodes import robot  # noqa: F401
from test_odd_frames import SCAN, moved, posed

from depth_completion_ros.launching.arguments import SETTINGS_PARAMETER
from depth_completion_ros.launching.plan import make_plan
from depth_completion_ros.nodes.ros_types import message_class


def test_message_fields_are_checked_as_on_humble():
    with pytest.raises(AssertionError, match="'width' field"):
        message_class("sensor_msgs/msg/Image")(width=np.int64(2))


def test_a_users_tuned_model_and_parameter_file_run_on_a_cloud_in_a_map(robot):  # noqa: F811
    stored = ["--params-file", str(FILES / "parameters.yaml")]
    overrides = ["-p", f"siunet:model:={FILES / 'tuned.onnx'}", "-p", "siunet:use_camera_info:=true"]
    node = robot.start("siunet_node", ros_arguments=stored + overrides)
    depths, stamps = robot.listen("/siunet/depth/image"), count(T0, SECOND // 10)
    robot.publish("/camera_info", info(), LATCHED)

    def drive():
        stamp = next(stamps)
        pose = posed(1200 + (stamp - T0) / SECOND, yaw_deg=30)
        robot.publish("/tf", transform("lidar", "camera_optical", optical_at(1, 0, 0), T0))
        robot.publish("/tf", transform("map", "lidar", pose, stamp))
        robot.publish("/points", cloud(moved(pose, SCAN), "map", stamp))

    depth = floats(robot.until(lambda: depths, drive)[-1])
    assert depth.shape == CAMERA.shape and [depth[170, 160], depth[100, 160]] == pytest.approx([4, 19], rel=0.02)
    assert "tuned.onnx" in node.log and "unknown" not in node.log


def test_launch_arguments_win_over_a_file_that_names_the_node_whatever_their_types(robot, tmp_path):  # noqa: F811
    settings = make_plan("siunet", {"camera_info": "/front/camera_info", "max_range_m": "80.5"}, {}, {}).settings
    own = {"use_camera_info": False, "camera_info_topics": "/a/camera_info,/b/camera_info", "max_range_m": 3}
    arguments = []
    for name, values in (("own", own), ("launch", {SETTINGS_PARAMETER: json.dumps(settings)})):
        (tmp_path / name).write_text(json.dumps({"/siunet": {"ros__parameters": values}}))
        arguments += ["--params-file", tmp_path / name]
    robot.start("siunet_node", ros_arguments=arguments, autostart="false")
    values = robot.call(GetParameters, "/siunet/get_parameters", GetParameters.Request(names=list(own))).values
    assert (values[0].bool_value, values[1].string_value, values[2].double_value) == (True, "", 80.5)
