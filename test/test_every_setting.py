"""Each setting changes what `run` writes for each kind of input, or the command says that it does not."""

from collections import defaultdict

import cv2
import numpy as np
import pytest
from making import BOX, CAMERA, GROUND, SECOND, T0, WALL, cloud, image, info, optical_at, read_bag, transform, write_bag
from test_odd_frames import posed
from test_scan import scattered_rays

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.cli.main import main
from depth_completion_ros.geometry.lens import Lens
from depth_completion_ros.recordings.bags.types import ros2_types
from depth_completion_ros.settings import NODE_ONLY, NODES
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import placed
from depth_completion_ros.simulation.scan_patterns import even_rings

SCENE, TICK = [GROUND, WALL, BOX], SECOND // 10
SMALL = CAMERA.scaled(0.5)
# For each setting, a value other than its default. A new setting fails the first test until it is here.
CHANGES = {
    "model": "siunet",
    "device": "cuda:9",
    "engine": "torch",
    "max_uncertainty": 0.004,
    "max_hole_fraction": 0.001,
    "contour_threshold": 0.99,
    "min_range_m": 6,
    "max_range_m": 10,
    "memory_s": 0,
    "smoothing": 0.05,
    "depth_encoding": "16UC1",
    "image_geometry": "raw",
    "camera_axes": "body",
    "baseline_source": "tf",
    "check_principal_point": False,
    "base_frame": "lidar",
    "fixed_frame": "none",
    "max_wait_s": 0,
    "sync_tolerance_s": 0,
    "output_scale": 0.5,
    "every_camera_frame": True,
    "scan_density": 8,
    "scan_voxel_m": 1,
    "camera_frame": "other_optical",
    "sensor_frame": "base_link",
    "sensor_xyz_m": "0 0 0.5",
    "cloud_unit_m": 0.5,
    "deskew": False,
    "virtual_yaw_deg": 20,
    "virtual_pitch_deg": 10,
    "virtual_fov_deg": 60,
    "virtual_width": 64,
    "virtual_height": 48,
    "output_size": "color",
    "depth_unit_m": 0.002,
    "float_depth_unit_m": 0.5,
}
# `threads` must change no result, which test_scan.py holds. The rest shape a node's subscriptions: see test_nodes.py.
NOT_IN_THE_RESULT = {"threads", *NODE_ONLY}


def places():
    """The robot drives on. It has a LiDAR that is turned aside, and a camera whose images come a little late."""
    yield "/tf_static", T0 - TICK, transform("base_link", "lidar", posed(z=1.5, yaw_deg=20))
    yield "/tf_static", T0 - TICK, transform("base_link", "camera_optical", optical_at(0, 0, 1.5))
    for step in range(-1, 5):
        yield "/tf", T0 + step * TICK, transform("odom", "base_link", placed(0.3 * step, 0, 0), T0 + step * TICK)


def calibration(topic, stamp, camera=SMALL):
    """Distorted, and the second of a stereo pair."""
    message = info(camera, stamp=stamp)
    message.d, message.distortion_model = np.array([0.05, 0, 0, 0, 0]), Lens("plumb_bob", ()).model
    message.p[3] = -0.1 * camera.fx
    return topic, stamp, message


def lidar_messages():
    for step in range(3):
        stamp, rays = T0 + step * TICK, scattered_rays(2500, -20, 10, seed=step)
        turn = posed(yaw_deg=20)[:3, :3]
        points = turn.T @ sensors.scan(SCENE, np.array([[0.3 * step], [0], [1.5]]), rays)
        yield "/points", stamp, cloud(points, stamp=stamp, time=np.linspace(0, 0.02, 2500))
        yield calibration("/camera/camera_info", stamp + TICK // 10)
        photo = np.full((*SMALL.shape, 3), 60 * step, np.uint8)
        yield "/camera/image_raw", stamp + TICK // 5, image(photo, "rgb8", stamp=stamp + TICK // 9)


def camera_messages():
    for step in range(3):
        stamp, rng = T0 + step * TICK, np.random.default_rng(step)
        depth, _ = sensors.photograph(SCENE, SMALL, optical_at(0.3 * step, 0, 1.5), rng)
        _, rgb = sensors.photograph(SCENE, CAMERA, optical_at(0.3 * step, 0, 1.5), rng)
        # Both units, so that each has something to act on.
        values = image(np.uint16(depth * 1000), "16UC1", stamp=stamp) if step else image(depth, "32FC1", stamp=stamp)
        yield "/camera/depth/image_rect", stamp, values
        yield calibration("/camera/depth/camera_info", stamp)
        yield calibration("/camera/color/camera_info", stamp, CAMERA)
        yield "/camera/color/image_rect", stamp + TICK // 5, image(rgb, "rgb8", stamp=stamp + TICK // 10)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Each kind's path, and the options that it needs."""
    folder = tmp_path_factory.mktemp("inputs")
    lidar, camera = (
        write_bag(folder / name, sorted([*places(), *messages], key=lambda record: record[1]))
        for name, messages in (("lidar", lidar_messages()), ("camera", camera_messages()))
    )
    depth = sensors.render(SCENE, SMALL, optical_at(0, 0, 1.5))[0] * (np.arange(SMALL.height) % 6 == 0)[:, None]
    cv2.imwrite(str(folder / "returns.png"), np.uint16(depth * 256))
    return {
        "a cloud and a camera": [lidar],
        "a cloud": [lidar, "--camera-info", "none", "--color", "none", "--virtual-width", 128],
        "a LiDAR's image": [folder / "returns.png", "--depth-unit-m", 1 / 256],
        "a depth camera": [camera],
    }


def outcome(arguments, output):
    """Every message but the diagnostics, or None for a refusal."""
    if main(["run", *map(str, arguments), "-o", str(output)]):
        return None
    found = read_bag(output)
    del found["/diagnostics"]
    return {topic: [bytes(ros2_types().serialize_cdr(one, one.__msgtype__)) for one in found[topic]] for topic in found}


def test_every_setting_is_walked_over():
    assert {name for kind in NODES.values() for name in kind.model_fields} == CHANGES.keys() | NOT_IN_THE_RESULT


def names(text):
    return set(text.split())


VIRTUAL = names("virtual_yaw_deg virtual_pitch_deg virtual_fov_deg virtual_width virtual_height")
OF_A_CALIBRATION = names("image_geometry camera_axes baseline_source check_principal_point")
# There is no such device. A frame for every camera image also needs a fixed_frame, and is tested below.
REFUSED_FOR_CLOUDS = names("device every_camera_frame smoothing output_size depth_unit_m float_depth_unit_m")
REFUSED_FOR_IMAGES = VIRTUAL | names(
    "device output_scale every_camera_frame scan_density scan_voxel_m camera_frame sensor_frame sensor_xyz_m "
    "cloud_unit_m deskew"
)
# These only decide whether a camera's calibration is refused, which test_odd_cameras.py provokes.
ONLY_CHECKS = names("check_principal_point base_frame")
# Every setting that is not listed for a kind of input must change what is written.
EXPECTED = {
    "a cloud and a camera": {"refused": REFUSED_FOR_CLOUDS, "warned of": VIRTUAL | {"deskew"}, "idle": ONLY_CHECKS},
    "a cloud": {
        "refused": REFUSED_FOR_CLOUDS,
        "warned of": OF_A_CALIBRATION | names("sync_tolerance_s camera_frame deskew"),
        "idle": {"max_wait_s"},  # it has nothing to wait for
    },
    "a LiDAR's image": {
        "refused": REFUSED_FOR_IMAGES | {"smoothing"},
        "warned of": OF_A_CALIBRATION
        | names("memory_s base_frame fixed_frame max_wait_s sync_tolerance_s output_size float_depth_unit_m"),
    },
    "a depth camera": {"refused": REFUSED_FOR_IMAGES | {"model"}, "idle": ONLY_CHECKS},  # that model is a LiDAR's
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_setting_acts_unless_a_refusal_or_a_warning_is_expected(inputs, tmp_path, capsys, caplog, kind):
    pytest.importorskip("torch")  # which is the other engine
    usual, found = outcome(inputs[kind], tmp_path / "usual"), defaultdict(set)
    assert usual
    for name, value in CHANGES.items():
        option, arguments = "--" + name.replace("_", "-"), list(inputs[kind])
        if option in arguments:
            del arguments[(at := arguments.index(option)) : at + 2]
        caplog.clear()
        written, said = outcome([*arguments, option, value], tmp_path / name), "".join(capsys.readouterr())
        if written is None:
            assert name in said
            found["refused"].add(name)
        elif written == usual:
            found["warned of" if f"{name} has no effect" in caplog.text else "idle"].add(name)
        assert "Traceback" not in said
    assert found == EXPECTED[kind]


def test_the_completer_takes_a_lidars_ranges_and_refuses_to_smooth_them():
    points = sensors.scan(SCENE, np.array([[0], [0], [1.5]]), even_rings(32, 360)).T
    ranges = np.linalg.norm(
        Completer("lidar", "cpu", min_range_m=6, max_range_m=15).complete_scan(points).cloud(), axis=1
    )
    assert 5.9 < ranges.min() < 6.3 and 13 < ranges.max() < 15.3
    with pytest.raises(DepthCompletionError, match="smoothing is for a depth camera"):
        Completer("lidar", "cpu", smoothing=0.01)


def test_one_file_serves_both_nodes(cli, inputs, tmp_path):
    file = tmp_path / "robot.yaml"
    file.write_text("/**:\n  ros__parameters: {scan_density: 2, smoothing: 0.01, use_color: true, max_range_m: 10}\n")
    for kind, other in (("a cloud and a camera", "smoothing, use_color"), ("a depth camera", "scan_density")):
        assert f"for the other node: {other}." in cli(
            "run", *inputs[kind], "-o", tmp_path / kind, "--params-file", file
        )


def test_start_and_duration_choose_among_a_cameras_frames(cli, inputs, tmp_path):
    options = "--every-camera-frame", True, "--fixed-frame", "odom", "--start", 0.05, "--duration", 0.1
    cli("run", *inputs["a cloud and a camera"], "-o", tmp_path / "out", *options)
    assert [message.header.stamp.nanosec for message in read_bag(tmp_path / "out")["/siunet/depth/image"]] == [
        11 * TICK // 10
    ]


@pytest.mark.parametrize(
    ("source", "option"),
    [("procedural-lidar", ["--start", 1]), ("a cloud", ["--split", "val"]), ("a cloud", ["--holes", "patches"])],
)
def test_an_option_for_another_kind_of_source_is_refused(cli, inputs, source, option):
    if source not in inputs:
        pytest.importorskip("torch")
    assert option[0] in cli("evaluate", *inputs.get(source, [source]), *option, status=1)
