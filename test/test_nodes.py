import os
import time
from itertools import count

import numpy as np
import psutil
import pytest

rclpy = pytest.importorskip("rclpy")
pytest.importorskip("tf2_msgs.msg")

import cv2
from making import (
    BOX,
    CAMERA,
    GROUND,
    SECOND,
    T0,
    WALL,
    cloud,
    compressed,
    floats,
    image,
    info,
    lidar_recording,
    scan,
    transform,
    unpacked,
    write_bag,
)
from rcl_interfaces.srv import DescribeParameters
from talking import BEST_EFFORT, LATCHED, Robot

from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL
from depth_completion_ros.runtime.backend import nvidia_gpu_count

POINTS = scan([GROUND, WALL, BOX], beams=32, columns=400)
MOUNT = transform("lidar", "camera_optical", BODY_FROM_OPTICAL)


@pytest.fixture
def robot(tmp_path):
    rclpy.init()
    robot = Robot(tmp_path)
    yield robot
    robot.close()
    rclpy.shutdown()


def driver(robot, topic="/points", qos=5, points=POINTS):
    stamps = count(T0, SECOND // 10)
    return lambda: robot.publish(topic, cloud(points, stamp=next(stamps)), qos)


def next_message(robot, heard, feed):
    robot.spin(0.3)
    heard.clear()
    return robot.until(lambda: heard, feed)[-1]


def test_the_lidar_node_names_what_is_missing_then_publishes_everything_and_exits_cleanly(robot):
    node = robot.start("siunet_node", "points:=/velodyne_points", use_camera_info="true")
    heard = {name: robot.listen(f"/siunet/{name}/image") for name in ("depth", "contour", "uncertainty", "sparse")}
    heard["info"] = robot.listen("/siunet/depth/camera_info", "sensor_msgs/msg/CameraInfo")
    heard["points"] = robot.listen("/siunet/points", "sensor_msgs/msg/PointCloud2")
    heard["input"] = robot.listen("/siunet/input/points", "sensor_msgs/msg/PointCloud2")
    robot.until(
        lambda: "/velodyne_points" in node.log and "Live PointCloud2 topics: /other" in node.log,
        driver(robot, "/other"),
    )
    feed = driver(robot, "/velodyne_points")
    robot.until(lambda: "No calibration has come on /camera_info" in node.log, feed)
    robot.publish("/camera_info", info(), LATCHED)
    robot.until(lambda: "No transform joins 'lidar' and 'camera_optical'" in node.log, feed)
    robot.publish("/tf_static", MOUNT)
    robot.until(lambda: all(heard.values()) and robot.status()["summary"] == "Running.", feed)
    robot.spin(1)

    assert heard.pop("input")[-1].width == POINTS.shape[1]
    last = {name: messages[-1] for name, messages in heard.items()}
    assert (
        all(message.header == last["depth"].header for message in last.values())
        and last["depth"].header.frame_id == "camera_optical"
    )
    assert [floats(last["depth"])[160, 160], floats(last["depth"])[100, 160]] == pytest.approx([5, 20], rel=0.02)
    assert np.isfinite(floats(last["contour"])).any() and last["info"].k[0] == CAMERA.fx
    assert {"rate_hz", "delay_ms", "dropped", "coverage", "device", "last_error"} <= robot.status().keys()
    assert node.log.count("No transform joins") == 1 and node.interrupt() == 0 and "Traceback" not in node.log


def test_two_namespaces_with_virtual_cameras_and_either_reliability(robot):
    links = robot.listen("/tf_static", "tf2_msgs/msg/TFMessage", LATCHED)
    for side, yaw in (("front", 0), ("left", 90)):
        robot.start("siunet_node", f"__ns:=/{side}", virtual_yaw_deg=yaw, virtual_width=256)
    front, left = robot.listen("/front/siunet/depth/image"), robot.listen("/left/siunet/depth/image", qos=BEST_EFFORT)
    drivers = driver(robot, "/front/points", BEST_EFFORT), driver(robot, "/left/points")
    robot.until(lambda: front and left and len(links) >= 2, lambda: [feed() for feed in drivers])
    frames = {link.child_frame_id for message in links for link in message.transforms}
    assert (
        {front[0].header.frame_id, left[0].header.frame_id}
        == {"front_siunet_optical_frame", "left_siunet_optical_frame"}
        < frames
    )
    assert np.nanmedian(floats(front[0])[5:25]) == pytest.approx(20, rel=0.02)


def test_the_lidar_node_colours_its_cloud_and_its_preview_from_a_compressed_image(robot):
    robot.start("siunet_node", use_camera_info="true", color_topics="/image_rect/compressed")
    clouds = robot.listen("/siunet/points", "sensor_msgs/msg/PointCloud2")
    previews = robot.listen("/siunet/preview/compressed", "sensor_msgs/msg/CompressedImage")
    robot.publish("/camera_info", info(frame=""), LATCHED)
    robot.publish("/tf_static", MOUNT)
    png, stamps = cv2.imencode(".png", np.full((240, 320, 3), (0, 0, 200), np.uint8))[1], count(T0, SECOND // 10)

    def feed():
        robot.publish("/image_rect/compressed", compressed(png, "png", stamp=(stamp := next(stamps))))
        robot.publish("/points", cloud(POINTS, stamp=stamp))

    robot.until(lambda: previews and clouds and (unpacked(floats(clouds[-1])[..., 3]) == (200, 0, 0)).all(), feed)
    shown = cv2.imdecode(np.frombuffer(next_message(robot, previews, feed).data, np.uint8), cv2.IMREAD_COLOR)
    assert shown.shape == (480, 320, 3) and tuple(shown[5, 5]) == pytest.approx((0, 0, 70), abs=4)


def test_one_node_serves_two_cameras_and_the_360_degree_cloud(robot):
    robot.start("siunet_node", use_camera_info="true", camera_info_topics="/front/camera_info,/left/camera_info")
    front, left = (robot.listen(f"/siunet/{name}/depth/image") for name in ("front", "left"))
    whole_scan = robot.listen("/siunet/scan/points", "sensor_msgs/msg/PointCloud2")
    robot.publish("/front/camera_info", info(), LATCHED)
    robot.publish("/left/camera_info", info(frame="left_optical"), LATCHED)
    turned = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]) @ BODY_FROM_OPTICAL
    mounts = transform("lidar", "left_optical", turned)
    mounts.transforms += MOUNT.transforms
    robot.publish("/tf_static", mounts)
    robot.until(lambda: front and left and whole_scan, driver(robot))
    # The left camera sees only the ground, which is 1.5 m down.
    assert [floats(front[0])[160, 160], floats(left[0])[170, 160]] == pytest.approx([5, 7.5], rel=0.02)
    assert whole_scan[0].header.frame_id == "lidar" and whole_scan[0].width > 2 * np.isfinite(POINTS[0]).sum()


def test_lifecycle_and_parameters(robot):
    node = robot.start("siunet_node", autostart="false", virtual_width=128, max_range_m=80)
    depths, feed = robot.listen("/siunet/depth/image"), driver(robot)
    assert robot.set("/siunet", "model", "/absent.onnx").successful
    assert robot.change_state("/siunet", "configure") == (False, "unconfigured") and "There is no model" in node.log
    assert robot.set("/siunet", "model", "lidar").successful
    for _ in range(2):
        assert robot.change_state("/siunet", "configure") == (True, "inactive")
        for _ in range(2):
            assert robot.change_state("/siunet", "activate") == (True, "active")
            assert next_message(robot, depths, feed).width == 128
            assert robot.change_state("/siunet", "deactivate") == (True, "inactive")
        depths.clear()
        feed()
        robot.spin(0.4)
        assert not depths and robot.change_state("/siunet", "cleanup") == (True, "unconfigured")

    robot.change_state("/siunet", "configure")
    robot.change_state("/siunet", "activate")
    assert (
        robot.set("/siunet", "virtual_width", 160).successful
        and robot.set("/siunet", "depth_encoding", "16UC1").successful
    )
    changed = next_message(robot, depths, feed)
    assert (changed.width, changed.encoding) == (160, "16UC1")
    assert "while the node is configured" in robot.set("/siunet", "model", "siunet").reason
    assert not any(
        robot.set("/siunet", *change).successful
        for change in [("virtual_fov_deg", 400.0), ("virtual_fov_deg", 400), ("depth_encoding", "8UC1")]
    )
    described = robot.call(
        DescribeParameters, "/siunet/describe_parameters", DescribeParameters.Request(names=["virtual_fov_deg"])
    ).descriptors[0]
    assert described.description and described.floating_point_range[0].to_value == 150
    assert robot.change_state("/siunet", "shutdown") == (True, "finalized") and node.interrupt() == 0


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"device": f"cuda:{nvidia_gpu_count()}"}, "needs an NVIDIA GPU"),
        ({"model": "/absent.onnx"}, "There is no model"),
        ({"model": "rgbd"}, "is for a depth camera"),
        ({"virtual_fov_deg": 400}, "virtual_fov_deg is 400"),
        ({"qos_overrides./siunet/depth/image.publisher.reliability": "besteffort"}, "`besteffort`"),
        ({"qos_overrides./siunet/depth/image.publisher.depth": "deep"}, "/siunet/depth/image cannot be advertised"),
    ],
)
def test_a_node_that_cannot_start_says_why(robot, parameters, cause):
    node = robot.start("siunet_node", **parameters)
    assert node.popen.wait(30) == 1 and cause in node.log and "Traceback" not in node.log


def test_a_failure_to_activate_is_logged_and_leaves_the_node_inactive(robot):
    other_type = robot.start("den_node", "depth:=/tf")
    assert other_type.popen.wait(30) == 1 and "Cannot activate" in other_type.log and "rt/tf" in other_type.log
    robot.processes.clear()
    robot.start("den_node", "depth:=/tf", autostart="false")
    assert robot.change_state("/den", "configure") == (True, "inactive")
    assert robot.change_state("/den", "activate") == (False, "inactive")


def test_a_stall_names_the_qos_and_the_clock(robot):
    node = robot.start("siunet_node", input_reliability="reliable", use_sim_time="true", virtual_widht=100)
    robot.until(
        lambda: "QoS is best effort" in node.log and "nothing has come on /clock" in node.log,
        driver(robot, qos=BEST_EFFORT),
    )
    assert "Did you mean 'virtual_width'" in node.log


def test_large_clouds_arrive_from_a_reliable_and_from_a_best_effort_driver(robot):
    node = robot.start("siunet_node", virtual_width=128)
    depths = robot.listen("/siunet/depth/image")
    robot.until(lambda: len(depths) >= 3, driver(robot, points=np.tile(POINTS, 40)))
    robot.stop_driver("/points")
    robot.spin(0.5)
    depths.clear()
    robot.until(lambda: len(depths) >= 8, driver(robot, qos=BEST_EFFORT, points=np.tile(POINTS, 13)))
    helpers = psutil.Process(node.popen.pid).children()
    print(node.log)
    assert not helpers or "large_messages.xml" in node.log
    assert node.interrupt() == 0 and not any(helper.is_running() for helper in helpers)


def test_a_best_effort_driver_that_pauses_keeps_its_direct_line(robot):
    node, stamps = robot.start("den_node", use_color="false"), count(T0, SECOND // 10)
    depths, helpers = robot.listen("/den/sparse/image"), psutil.Process(node.popen.pid).children

    def feed():
        robot.publish("/depth", image(np.full((24, 32), 2000, np.uint16), "16UC1", stamp=next(stamps)), BEST_EFFORT)

    robot.until(lambda: depths and not helpers(), feed)
    robot.until(lambda: any("relay" in name for name in robot.node.get_node_names()))
    robot.until(lambda: not helpers(), feed)
    assert next_message(robot, depths, feed) and "relay" not in node.log and "large_messages.xml" not in node.log


def test_a_reliable_drivers_bursts_start_a_relay_in_the_nodes_enclave(robot):
    node = robot.start("den_node", ros_arguments=["--enclave", "/robot/depth"], use_color="false")
    sparse, stamps = robot.listen("/den/sparse/image"), count(T0, 10 * SECOND)

    def feed():
        robot.publish("/depth", image(np.full((400, 400), 2000, np.uint16), "16UC1", stamp=next(stamps)))

    def enclaves():
        return {name: enclave for name, _, enclave in robot.node.get_node_names_and_namespaces_with_enclaves()}

    robot.until(lambda: "come late, in bursts" in node.log and "Receiving /depth through a relay" in node.log, feed)
    assert next_message(robot, sparse, feed).width == 400 and "make the driver's QoS reliable" not in node.log
    relay = robot.until(lambda: next((name for name in enclaves() if "relay" in name), None))
    assert enclaves()[relay] == "/robot/depth"


def test_a_late_drivers_other_large_topic_is_relayed_too(robot):
    node, stamps = robot.start("den_node"), count(T0, 10 * SECOND)

    def feed():
        robot.publish("/color", image(np.full((400, 400, 3), 99, np.uint8), "rgb8", stamp=next(stamps)))
        robot.publish("/depth", image(np.full((400, 400), 2000, np.uint16), "16UC1", stamp=T0))

    robot.until(lambda: all(f"Receiving /{topic} through a relay" in node.log for topic in ("color", "depth")), feed)
    assert "/color come late" in node.log and "/depth come late" not in node.log


def test_each_colour_image_of_a_burst_is_kept(robot):
    node = robot.start("den_node", max_wait_s=10)
    clouds = robot.listen("/den/points", "sensor_msgs/msg/PointCloud2")
    wall, stamps = np.full((24, 32), 2000, np.uint16), count(T0, SECOND // 10)
    robot.publish("/camera_info", info(CAMERA.resized(32, 24)), LATCHED)

    def feed(levels=(9,)):
        burst = [next(stamps) for _ in levels]
        for stamp, level in zip(burst, levels, strict=True):
            robot.publish("/color", image(np.full((24, 32, 3), level, np.uint8), "rgb8", stamp=stamp))
        robot.publish("/depth", image(wall, "16UC1", stamp=burst[0]))

    def shown():
        return clouds and floats(clouds[-1])[0, 0, 3].view(np.uint32)

    robot.until(lambda: shown() == 0x090909, feed)
    feed(levels=(1, 2, 3, 4))
    assert robot.until(lambda: shown() != 0x090909 and shown()) == 0x010101, node.log


def test_the_rgbd_node_pairs_compressed_images_and_goes_on_without_colour(robot):
    robot.start("den_node", "depth:=/cam/aligned/image_raw/compressedDepth", "color:=/cam/color/image_raw/compressed")
    depths, clouds = robot.listen("/den/depth/image"), robot.listen("/den/points", "sensor_msgs/msg/PointCloud2")
    wall = np.full(CAMERA.shape, 2000, np.uint16)
    wall[100:102, 100:110] = 0
    depth_bytes = bytes(12) + cv2.imencode(".png", wall)[1].tobytes()
    red = cv2.imencode(".png", np.zeros((*CAMERA.shape, 3), np.uint8) + np.uint8([0, 0, 255]))[1]
    stamps = count(T0, SECOND // 10)

    def feed(with_colour):
        stamp = next(stamps)
        if with_colour:
            robot.publish("/cam/color/camera_info", info(stamp=stamp))
            robot.publish("/cam/color/image_raw/compressed", compressed(red, "bgr8; png compressed bgr8", stamp=stamp))
        robot.publish(
            "/cam/aligned/image_raw/compressedDepth",
            compressed(depth_bytes, "16UC1; compressedDepth png", stamp=stamp + 3_000_000),
        )

    robot.until(
        lambda: depths and clouds and floats(clouds[-1])[0, 0, 3].view(np.uint32) == 0xFF0000, lambda: feed(True)
    )
    assert floats(depths[-1]) == pytest.approx(2, rel=0.02)
    robot.until(lambda: "depth alone" in robot.status()["summary"], lambda: feed(False))
    assert floats(next_message(robot, depths, lambda: feed(False))) == pytest.approx(2, rel=0.02)


def test_soak(robot):
    """Looped replay with bad messages, restarts and size changes. SOAK_SECONDS=1200 gives the long form."""
    nodes = robot.start("siunet_node", use_camera_info="true"), robot.start("den_node")
    outputs = robot.listen("/siunet/depth/image"), robot.listen("/den/depth/image")
    robot.publish("/tf_static", MOUNT)
    rng, steps = np.random.default_rng(0), count()

    def feed():
        step = next(steps)
        stamp, camera = T0 + step % 15 * SECOND // 10, CAMERA.resized(*[(320, 240), (160, 120)][step // 25 % 2])
        messages = {
            "/tf": transform("odom", "lidar", np.eye(4), stamp),
            "/camera_info": info(camera, stamp=stamp),
            "/color": image(rng.integers(0, 255, (*camera.shape, 3), np.uint8), "rgb8", stamp=stamp),
            "/depth": image(rng.integers(2000, 2020, camera.shape, np.uint16), "16UC1", stamp=stamp),
            "/points": cloud(POINTS, stamp=stamp),
        }
        victim = messages[rng.choice(list(messages)[1:])]
        if step % 4 == 0:
            victim.width = int(rng.choice([0, victim.width * 2, 2**31]))
        elif step % 7 == 0 and hasattr(victim, "data"):
            victim.data = rng.integers(0, 256, len(victim.data), np.uint8)
        elif step % 11 == 0:
            messages["/tf"].transforms[0].transform.rotation.w = np.nan
        for topic, message in messages.items():
            robot.publish(topic, message)
            if step % 40 == 39:
                robot.stop_driver(topic)

    def megabytes_after(seconds):
        end = time.monotonic() + seconds
        robot.until(lambda: time.monotonic() > end, feed, seconds + 5)
        for heard in outputs:
            next_message(robot, heard, feed)
        return np.array([psutil.Process(node.popen.pid).memory_info().rss / 1e6 for node in nodes])

    robot.until(lambda: all(outputs), feed)
    seconds = float(os.environ.get("SOAK_SECONDS", 16))
    early, late = megabytes_after(seconds * 0.4), megabytes_after(seconds * 0.6)
    print("resident MB:", early, late)
    assert (late < early + 25).all()
    assert all(
        node.interrupt() == 0 and "Traceback" not in node.log and "Fix its publisher" in node.log for node in nodes
    )


@pytest.mark.parametrize("is_lidar", [True, False])
def test_bench_times_a_live_node(cli, tmp_path, monkeypatch, is_lidar):
    monkeypatch.setenv("ROS_DOMAIN_ID", os.environ["ROS_DOMAIN_ID"])  # so that bench's own choice is undone
    records = [(topic.replace("/camera_info", "/left/camera_info"), *rest) for topic, *rest in lidar_recording()]
    source = [write_bag(tmp_path / "in", records)] if is_lidar else ["--model", "rgbd", "--size", 160, 120]
    said = cli("bench", *source, "--repeats", 1, "--live-seconds", 1)
    assert "live, publish to receive  " in said and "node's peak memory" in said
