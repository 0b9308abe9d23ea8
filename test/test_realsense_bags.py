"""Recordings in the layout of librealsense's own recorder."""

import numpy as np
import pytest
from making import BOX, CAMERA, T0, TYPES, WALL, floats, image, info, optical_at, read_bag
from rosbags import rosbag1
from test_bags import as_ros1
from test_odd_frames import posed

from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.recordings.bags.types import bag_encoder, ros1_types
from depth_completion_ros.simulation.demo import sensors

WIDE = Camera(320, 240, 150.0, 150.0, 160.0, 120.0)
UNIT_M = 0.0005


def stream(prefix, camera, photo, stream_from_reference):
    link = bag_encoder().transforms([(0, Link.from_pose("", "", stream_from_reference))]).transforms[0]
    calibration = info(camera, "", 0, distortion_model="Inverse Brown Conrady", r=np.zeros(9), p=np.zeros(12))
    return {
        f"{prefix}/tf/0": link.transform,
        f"{prefix}/info/camera_info": calibration,
        f"{prefix}/image/data": photo,
    }


@pytest.mark.parametrize("after_image", [b"", np.float32(UNIT_M).tobytes()])
def test_depth_is_registered_through_the_extrinsics_and_has_the_recorded_unit(cli, tmp_path, after_image):
    shapes, depth_pose = [WALL, BOX], optical_at(3, 0.2, 1)
    colour_pose = posed(3, 0, 1, yaw_deg=4, roll_deg=3) @ optical_at(0, 0, 0)
    depth = np.rint(sensors.render(shapes, WIDE, depth_pose)[0] / UNIT_M).astype(np.uint16)
    black, colour_from_depth = np.zeros((*CAMERA.shape, 3), np.uint8), np.linalg.inv(colour_pose) @ depth_pose
    messages = {
        "/device_0/sensor_0/option/Depth_Units/value": TYPES["std_msgs/msg/Float32"](UNIT_M),
        **stream("/device_0/sensor_0/Depth_0", WIDE, image(depth, "mono16", "0"), np.eye(4)),
        **stream("/device_0/sensor_1/Color_0", CAMERA, image(black, "rgb8", "0"), colour_from_depth),
    }
    with rosbag1.Writer(tmp_path / "in.bag") as writer:
        for topic, message in messages.items():
            data = bytes(ros1_types().serialize_ros1(as_ros1(message), message.__msgtype__))
            connection = writer.add_connection(topic, message.__msgtype__, typestore=ros1_types())
            writer.write(connection, T0, data + after_image * topic.endswith("data"))

    assert "depth alone" not in cli("run", tmp_path / "in.bag", "-o", tmp_path / "out")
    registered = floats(read_bag(tmp_path / "out")["/den/sparse/image"][0])
    known, truth = np.isfinite(registered), sensors.render(shapes, CAMERA, colour_pose)[0]
    assert known.mean() > 0.9 and np.mean(np.abs(registered / truth - 1)[known] < 0.01) > 0.99
