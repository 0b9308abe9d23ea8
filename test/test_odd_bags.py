"""Bags, options and parameter files that leave more than one reading."""

import cv2
import numpy as np
import pytest
from making import (
    CAMERA,
    ENCODER,
    GROUND,
    T0,
    TYPES,
    WALL,
    cloud,
    compressed,
    floats,
    image,
    info,
    lidar_recording,
    optical_at,
    read_bag,
    scan,
    transform,
    write_bag,
)
from rosbags.rosbag2 import Writer

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.cli.parameter_files import read_parameter_file
from depth_completion_ros.pipeline.messages.images import decode_colour
from depth_completion_ros.recordings.bags.discovery import discover
from depth_completion_ros.recordings.bags.reading import Bag

SCAN = scan([GROUND, WALL], columns=360)
DEPTH, COLOUR_IMAGE = np.full(CAMERA.shape, 2000, np.uint16), np.zeros((*CAMERA.shape, 3), np.uint8)


def robot(name, camera_x, tf="tf_static"):
    """Its camera is `20 - camera_x` from the wall."""
    return [
        (f"{name}/{tf}", T0, transform("lidar", "camera_optical", optical_at(camera_x, 0, 0))),
        (f"{name}/cam/camera_info", T0, info()),
        (f"{name}/points", T0, cloud(SCAN)),
    ]


@pytest.fixture
def wall_m(cli, tmp_path):
    def run(messages, *options):
        cli("run", write_bag(tmp_path / "in", messages), "-o", tmp_path / "out", *options)
        return np.nanmax(floats(read_bag(tmp_path / "out")["/siunet/sparse/image"][0]))

    return run


@pytest.mark.parametrize("tf", ["tf_static", "tf"])
@pytest.mark.parametrize(("ours", "other"), [("/robot1", "/robot10"), ("/fleet/a", "/fleet/b"), ("/b", ""), ("", "/b")])
def test_each_robot_gets_its_own_tf(wall_m, ours, other, tf):
    messages = [*robot(other, 5, tf)[::2], *robot(ours, 2, tf), *robot(other, 5, tf)[:1]]
    assert wall_m(messages, "--points", f"{ours}/points") == pytest.approx(18)


def test_a_robot_gets_its_own_camera(wall_m):
    assert wall_m([*robot("/a", 5), *robot("/b", 2)], "--points", "/b/points") == pytest.approx(18)


def test_another_robots_tf_is_no_stand_in(cli, tmp_path):
    bag = write_bag(tmp_path / "in", [*robot("/a", 5), *robot("/b", 2)[1:]])
    said = cli("run", bag, "-o", tmp_path / "out", "--points", "/b/points")
    assert "No transform joins" in said and "Wrote 1 360-degree cloud" in said
    assert {"/siunet/scan/points", "/siunet/depth/image"} & read_bag(tmp_path / "out").keys() == {"/siunet/scan/points"}


def test_tf_in_a_namespace_of_its_own_is_used(wall_m):
    assert wall_m([robot("/rig", 2)[0], *robot("", 0)[1:]]) == pytest.approx(18)


def test_tf_that_no_namespace_settles_is_asked_about(cli, tmp_path, wall_m):
    messages = [robot("/a", 5)[0], robot("/b", 2)[0], *robot("", 0)[1:]]
    assert "--tf-namespace /b" in cli("run", write_bag(tmp_path / "both", messages), "-o", tmp_path / "out", status=1)
    assert wall_m(messages, "--tf-namespace", "/b") == pytest.approx(18)


def test_a_camera_info_without_a_frame_takes_its_images(wall_m):
    static, _, points = robot("", 2)
    camera = [("/cam/camera_info", T0, info(frame="")), ("/cam/image_raw", T0, image(COLOUR_IMAGE, "rgb8"))]
    assert wall_m([static, *camera, points]) == pytest.approx(18)


def test_an_empty_result_is_an_error(cli, tmp_path):
    bag = write_bag(tmp_path / "in", robot("", 50))
    assert "is empty. None of the cloud's" in cli("run", bag, "-o", tmp_path / "out", "--format", "png", status=1)
    assert "all outside min_range_m" in cli("run", bag, "-o", tmp_path / "out", "--max-range-m", 1, status=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("velodyne_msgs/msg/VelodyneScan", "raw packets"),
        ("ouster_sensor_msgs/msg/PacketMsg", "raw packets"),
        ("hesai_ros_driver/msg/UdpFrame", "raw packets"),
        ("point_cloud_interfaces/msg/CompressedPointCloud2", "point_cloud_transport republish"),
        ("realsense2_camera_msgs/msg/RGBD", "separate Image"),
        ("ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "image_transport republish"),
        ("theora_image_transport/msg/Packet", "image_transport republish"),
    ],
)
def test_data_that_are_not_read_are_named_with_their_remedy(cli, tmp_path, kind, words):
    with Writer(tmp_path / "in", version=8) as writer:
        writer.write(writer.add_connection("/odd", kind, msgdef="", rihs01="RIHS01_0"), T0, b"")
    for options in ([], ["--points", "/odd"]):
        said = cli("run", tmp_path / "in", "-o", tmp_path / "out", *options, status=1)
        assert said.count("/odd (") == 1 and words in said


def test_poses_on_a_topic_and_a_split_recording_s_later_part_are_named(cli, tmp_path):
    pose = TYPES["geometry_msgs/msg/Pose"](
        TYPES["geometry_msgs/msg/Point"](0, 0, 0), TYPES["geometry_msgs/msg/Quaternion"](0, 0, 0, 1)
    )
    stamped = TYPES["geometry_msgs/msg/PoseStamped"](ENCODER.header(T0, "odom"), pose)
    bag = write_bag(tmp_path / "drive_1", [("/pose", T0, stamped), *list(lidar_recording(1))[1:]])
    said = cli("run", bag / "drive_1.mcap", "-o", tmp_path / "out", "--format", "png", status=1)
    assert "The poses on /pose are not used" in said and "later part of a split recording" in said


def test_video_in_a_compressed_image_is_named():
    with pytest.raises(BadInputError, match="h264 video"):
        decode_colour(compressed(bytes(64), "h264"))


def found_in(path, **messages):
    with Bag(write_bag(path, [(f"/{name.replace('__', '/')}", T0, one) for name, one in messages.items()])) as bag:
        topics = discover(bag, {})
    return topics["depth"], topics.get("color")


@pytest.mark.parametrize(("name", "values"), [("png", DEPTH), ("", DEPTH), ("tiff", np.float32(DEPTH / 1000))])
def test_a_file_of_depth_is_found_by_its_content(tmp_path, name, values):
    depth = compressed(cv2.imencode(f".{name or 'png'}", values)[1], name)
    photo = compressed(cv2.imencode(".png", COLOUR_IMAGE)[1], "png")
    assert found_in(tmp_path / "a", a__compressed=photo, b__compressed=depth) == ("/b/compressed", "/a/compressed")
    assert found_in(tmp_path / "b", b__compressed=depth) == ("/b/compressed", None)


def test_a_16_bit_grey_image_beside_depth_is_its_colour(tmp_path):
    grey = image(DEPTH, "mono16")
    found = found_in(tmp_path / "in", depth_cam__color__image=grey, depth_cam__depth__image=grey)
    assert found == ("/depth_cam/depth/image", "/depth_cam/color/image")


def test_depth_is_not_its_own_colour(cli, tmp_path):
    bag = write_bag(tmp_path / "in", [("/depth", T0, image(DEPTH, "mono16"))])
    assert "is the depth itself" in cli("run", bag, "-o", tmp_path / "out", "--color", "/depth", status=1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "bag", "--points", "/a", "--points", "/b"],
        ["run", "bag", "-o", "a", "--output=b"],
        ["run", "bag", "--start", "0", "--start", "1"],
        ["evaluate", "bag", "--params-file", "a", "--params-file", "b"],
        ["bench", "--max-range-m", "5", "--max-range-m", "6"],
        ["demo", "--model", "lidar", "--model", "rgbd"],
    ],
)
def test_an_option_given_twice_is_refused(cli, arguments):
    assert "is given twice" in cli(*arguments, status=1)


EVERY_NODE = "/**: {ros__parameters: {virtual_width: 64, virtual_height: 32}}\n"
FRONT, REAR = "{ros__parameters: {virtual_width: 100}}", "{ros__parameters: {virtual_width: 200}}"


@pytest.mark.parametrize(
    "sections",
    [
        f"/front/siunet: {FRONT}\n/rear/siunet: {REAR}",
        f"front: {{siunet: {FRONT}}}\nrear: {{siunet: {REAR}}}",
        f"/front/**: {FRONT}\n/rear/*: {REAR}",
    ],
)
def test_a_file_for_two_nodes_asks_which(cli, tmp_path, sections):
    (tmp_path / "robot.yaml").write_text(EVERY_NODE + sections)
    bag = write_bag(tmp_path / "in", robot("", 0)[2:])
    command = "run", bag, "-o", tmp_path / "out", "--params-file", tmp_path / "robot.yaml"
    options = [line.split() for line in cli(*command, status=1).splitlines()[1:3]]
    assert options == [["--params-node", "/front/siunet"], ["--params-node", "/rear/siunet"]]
    cli(*command, *options[0])
    assert floats(read_bag(tmp_path / "out")["/siunet/sparse/image"][0]).shape == (32, 100)


def test_a_renamed_node_can_be_chosen_and_a_misspelt_one_cannot(tmp_path):
    (tmp_path / "robot.yaml").write_text(f"{EVERY_NODE}/**/dense: {FRONT}")
    assert read_parameter_file(tmp_path / "robot.yaml", "siunet", "a/dense")["virtual_width"] == 100
    with pytest.raises(BadInputError, match="no section for that node"):
        read_parameter_file(tmp_path / "robot.yaml", "siunet", "/dence")
