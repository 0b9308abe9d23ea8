"""Our TF, camera models and decoders against the answers of ROS's own, which peers/record.py has recorded."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from making import ENCODER, T0, TYPES, info, pose_of

from depth_completion_ros.base.errors import NotReadyError
from depth_completion_ros.geometry.transforms import Link, TransformBuffer
from depth_completion_ros.pipeline.messages.calibration import decode_calibration
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.messages.images import decode_colour, decode_depth

HEADER = ENCODER.header(T0, "sensor")


def recorded(peer):
    return json.loads((Path(__file__).parent / "peers" / f"{peer}.json").read_text())["cases"]


def test_transforms_and_their_refusals_agree_with_tf2():
    tf, cases = TransformBuffer(), recorded("tf2")
    assert 20 < sum(case["answer"] is not None for case in cases) < len(cases) - 10
    for case in cases:
        for parent, child, stamp, placement in case["links"]:
            tf.add(Link(parent, child, tuple(placement)), stamp)
        question = case["target"], case["source"], case["stamp"]
        if case["answer"] is None:
            with pytest.raises(NotReadyError):
                tf.lookup(*question)
        else:
            assert tf.lookup(*question) == pytest.approx(pose_of(Link("", "", case["answer"])), abs=1e-6)


@pytest.mark.parametrize("case", recorded("image_geometry"))
def test_cameras_agree_with_image_geometry(case):
    message = info(**case["info"], roi=TYPES["sensor_msgs/msg/RegionOfInterest"](**case["roi"], do_rectify=False))
    camera, _, frame_from_camera = decode_calibration(message, rectified=True)
    turn, place = frame_from_camera[:3, :3].T, frame_from_camera[:3, 3:]
    # Its points are in the rectified axes already.
    pixels = camera.project(np.transpose(case["points"]) - turn @ place)
    assert np.transpose(pixels) == pytest.approx(np.array(case["pixels"]), abs=1e-6)

    raw = decode_calibration(message, rectified=False).camera
    columns, rows = np.transpose(case["raw_pixels"])
    rays = raw.back_project(np.ones(raw.shape))[:, rows, columns]
    # Its rectifyPoint projects with P's left three columns alone.
    assert np.transpose(camera.project(turn @ rays)) == pytest.approx(np.array(case["rectified_pixels"]), abs=0.05)


@pytest.mark.parametrize("case", recorded("sensor_msgs_py"))
def test_clouds_agree_with_sensor_msgs_py(case):
    fields = [TYPES["sensor_msgs/msg/PointField"](*field, 1) for field in case["fields"]]
    cloud = Cloud(SimpleNamespace(header=HEADER, fields=fields, data=bytes.fromhex(case["data"]), **case["layout"]))
    assert np.array_equal(cloud.points, np.float32([case["answer"][name] for name in "xyz"]))
    assert cloud.field("ring").tolist() == case["answer"]["ring"]


@pytest.mark.parametrize("case", recorded("cv_bridge"), ids=lambda case: case["layout"]["encoding"])
def test_images_agree_with_cv_bridge(case):
    message = SimpleNamespace(data=bytes.fromhex(case["data"]), **case["layout"])
    if message.encoding[0].isdigit():
        assert np.array_equal(decode_depth(message, unit_m=1), case["answer"])
    else:
        # It rounds a 16-bit mosaic after interpolating it, and we before.
        assert np.abs(decode_colour(message) - np.array(case["answer"])).max() <= ("16" in message.encoding)


def test_rclpy_and_rosbags_encode_our_outputs_alike():
    serialization = pytest.importorskip("rclpy.serialization")
    from depth_completion_ros.nodes import ros_types
    from depth_completion_ros.recordings.bags.types import ros2_types

    values = np.random.default_rng(0).random((3, 4, 5), np.float32)
    for encode in (
        lambda e: e.image(e.header(T0, "a"), values[0]),
        lambda e: e.cloud(e.header(T0, "a"), dict(zip("xyz", values, strict=True))),
    ):
        ours, theirs = encode(ENCODER), encode(ros_types.ENCODER)
        data = bytes(ros2_types().serialize_cdr(ours, ours.__msgtype__))
        assert serialization.deserialize_message(data, type(theirs)) == theirs
