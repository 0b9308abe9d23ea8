"""Odd inputs and stored files, through the live nodes."""

from itertools import count

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("tf2_msgs.msg")

from making import CAMERA, SECOND, T0, cloud, floats, info, optical_at, transform
from talking import LATCHED
from test_format_1 import FILES
from test_nodes import robot  # noqa: F401
from test_odd_frames import SCAN, moved, posed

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
