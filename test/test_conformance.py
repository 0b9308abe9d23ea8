"""Our decoders and TF against ROS's own, wherever those are installed."""

import numpy as np
import pytest
from making import SECOND, T0, TYPES, cloud, image, info, transform
from scipy.spatial.transform import Rotation

from depth_completion_ros.bags.types import ros2_types
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import TransformBuffer
from depth_completion_ros.messages.calibration import decode_calibration
from depth_completion_ros.messages.clouds import Cloud
from depth_completion_ros.messages.headers import link_of, stamp_ns
from depth_completion_ros.messages.images import decode_colour, decode_depth

serialization = pytest.importorskip("rclpy.serialization")

from depth_completion_ros.nodes.ros_types import ENCODER, message_class

RNG = np.random.default_rng(0)


def for_rclpy(message):
    kind = message.__msgtype__
    return serialization.deserialize_message(bytes(ros2_types().serialize_cdr(message, kind)), message_class(kind))


def test_clouds_agree_with_sensor_msgs_py():
    peer = pytest.importorskip("sensor_msgs_py.point_cloud2")
    layout = {"names": ["ring", *"zxy"], "formats": ["u2", "f4", "f4", "f4"], "offsets": [0, 2, 6, 10], "itemsize": 26}
    message = for_rclpy(cloud(RNG.uniform(1, 9, (3, 40)), dtype=layout, height=4))
    theirs = peer.read_points(message, ["x", "y", "z"])
    assert np.array_equal(Cloud(message).points, [theirs[name] for name in "xyz"])
    fields = dict(zip("xyz", RNG.random((3, 4, 5), np.float32), strict=True))
    assert np.array_equal(
        peer.read_points(ENCODER.cloud(message.header, fields), reshape_organized_cloud=False)["y"], fields["y"].ravel()
    )


@pytest.mark.parametrize(
    ("encoding", "channels"), [("bgr8", 3), ("rgba8", 4), ("bgra8", 4), ("mono8", 1), ("yuv422", 2), ("bayer_grbg8", 1)]
)
def test_colour_agrees_with_cv_bridge(encoding, channels):
    bridge = pytest.importorskip("cv_bridge", exc_type=ImportError).CvBridge()
    message = for_rclpy(image(RNG.integers(0, 256, (6, 8, channels), np.uint8), encoding))
    assert np.array_equal(decode_colour(message), bridge.imgmsg_to_cv2(message, "rgb8"))


def test_depth_agrees_with_cv_bridge():
    bridge = pytest.importorskip("cv_bridge", exc_type=ImportError).CvBridge()
    message = for_rclpy(image(RNG.integers(1, 9000, (6, 8)).astype(">u2"), "16UC1"))
    assert np.allclose(decode_depth(message), bridge.imgmsg_to_cv2(message) / 1000)
    assert np.array_equal(
        bridge.imgmsg_to_cv2(ENCODER.image(message.header, decode_depth(message))), decode_depth(message)
    )


def test_projection_agrees_with_image_geometry():
    peer = pytest.importorskip("image_geometry").PinholeCameraModel()
    roi = TYPES["sensor_msgs/msg/RegionOfInterest"](x_offset=100, y_offset=40, height=480, width=640, do_rectify=False)
    projection = [900, 0, 630, 0, 0, 905, 470, 0, 0, 0, 1, 0]
    message = for_rclpy(info(Camera(1280, 960, 1000, 1000, 640, 480), p=projection, binning_x=2, binning_y=2, roi=roi))
    peer.fromCameraInfo(message)
    point = np.array([0.3, -0.2, 2.0])
    assert decode_calibration(message, True).camera.project(point) == pytest.approx(peer.project3dToPixel(tuple(point)))


def test_transforms_agree_with_tf2_ros():
    theirs, ours = pytest.importorskip("tf2_ros", exc_type=ImportError).Buffer(), TransformBuffer()
    from rclpy.time import Time

    for parent, child, stamp in [("base", "lidar", 0), ("base", "arm", 0), ("base", "arm", 1), ("arm", "camera", 0)]:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(RNG.normal(size=3)).as_matrix(), RNG.normal(size=3)
        stamped = for_rclpy(transform(parent, child, pose, T0 + stamp * SECOND)).transforms[0]
        (theirs.set_transform if child == "arm" else theirs.set_transform_static)(stamped, "test")
        ours.add(link_of(stamped), stamp_ns(stamped) if child == "arm" else None)
    stamp = T0 + SECOND // 3
    expected, found = (
        link_of(theirs.lookup_transform("camera", "lidar", Time(nanoseconds=stamp))).placement,
        ours.lookup("camera", "lidar", stamp),
    )
    assert np.allclose(found[:3, 3], expected[:3]) and np.allclose(
        found[:3, :3], Rotation.from_quat(expected[3:]).as_matrix()
    )
