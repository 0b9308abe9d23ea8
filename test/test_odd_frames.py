"""Clouds in other frames and units, and TF that is not as the REPs have it."""

import numpy as np
import pytest
from making import (
    BOX,
    CAMERA,
    GROUND,
    SECOND,
    T0,
    WALL,
    assemble,
    cloud,
    info,
    lidar_assembler,
    newest,
    optical_at,
    scan,
    transform,
)
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.limits import MAX_TF_FRAMES
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL
from depth_completion_ros.geometry.transforms import Link, TransformBuffer
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.scans.sweep import SweepReader
from depth_completion_ros.settings import LidarSettings, make_settings
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import placed
from depth_completion_ros.simulation.scan_patterns import even_rings

SHAPES = [GROUND, WALL, BOX]
TICK = SECOND // 10


def returns_of(points):
    return points[:, np.isfinite(points[0])]


SCAN = returns_of(scan(SHAPES, columns=360))


def posed(x=0.0, y=0.0, z=0.0, yaw_deg=0.0, pitch_deg=0.0, roll_deg=0.0):
    pose = placed(x, y, z)
    pose[:3, :3] = Rotation.from_euler("ZYX", [yaw_deg, pitch_deg, roll_deg], degrees=True).as_matrix()
    return pose


def moved(pose, points):
    return pose[:3, :3] @ points + pose[:3, 3:]


def tree(*links):
    """Each is (parent, child, pose), with a stamp if it is not static."""
    tf = TransformBuffer()
    for parent, child, pose, *stamp in links:
        tf.add(Link.from_pose(parent, child, pose), stamp[0] if stamp else None)
    return tf


def read(message, *links, **settings):
    return SweepReader(tree(*links)).read(Cloud(message), LidarSettings(**settings), may_wait=False)


def robot_axes(points, frame, *links, **settings):
    """The robot's forward, left and up as columns, in the cloud's frame."""
    reader, settings = SweepReader(tree(*links)), LidarSettings(**settings)
    sweep = reader.read(Cloud(cloud(points, frame)), settings, may_wait=True)
    return (sweep.frame_from_sensor @ reader.sensor_from_robot(sweep, settings))[:3, :3]


@pytest.mark.parametrize(
    ("world", "sensor", "at", "kind"),
    [
        ("map", "lidar", (1200, 0, 0), "f4"),
        ("odom", "os_sensor", (3, -2, 1.5), "f4"),
        ("camera_init", "body", (40, 5, 0), "f4"),
        ("site", "head", (900, 700, 20), "f4"),
        ("utm", "velodyne", (500_000, 5_400_000, 300), "f8"),
    ],
)
def test_a_cloud_in_a_map_is_taken_back_to_its_sensor(world, sensor, at, kind):
    pose = posed(*at, yaw_deg=70)
    message = cloud(moved(pose, SCAN), world, dtype=[(name, kind) for name in "xyz"])
    sweep = read(message, (world, sensor, posed(), T0 - SECOND), (world, sensor, pose, T0))
    assert (sweep.frame, sweep.is_deskewed, sweep.notes) == (sensor, True, ())
    assert sweep.cloud.points == pytest.approx(SCAN, abs=1e-3)


def test_ranges_count_from_the_sensor_and_fields_follow_the_points():
    pose, ranges = posed(1200), np.linalg.norm(SCAN, axis=0)
    message = cloud(moved(pose, SCAN), "map", intensity=ranges)
    sweep = read(message, ("map", "lidar", pose), min_range_m=7, max_range_m=15)
    assert sweep.cloud.field("intensity") == pytest.approx(ranges[(ranges > 7) & (ranges <= 15)])


def test_a_cloud_in_a_map_is_not_deskewed_again():
    odometry = [("tf", transform("map", "lidar", posed(100 + step), T0 + step * TICK)) for step in (0, 1)]
    message = cloud(moved(posed(100), SCAN), "map", time=np.linspace(0, 0.1, SCAN.shape[1]))
    frame = assemble(lidar_assembler(fixed_frame="map"), *odometry, ("points", message))
    assert frame.measured.max() == pytest.approx(20, abs=0.01)


def test_of_several_lidars_the_one_that_took_the_scan_is_found():
    mounts = {"front_laser": posed(3, 0, 0.3), "lidar_top": posed(1, 0, 1.5, 90), "lidar_left": posed(1, 0.7, 1.2)}
    links = [("base_link", name, pose) for name, pose in mounts.items()]
    sweep = read(cloud(moved(posed(1, 0, 1.5), SCAN), "base_link"), *links)
    assert sweep.frame == "lidar_top" and not sweep.is_deskewed
    assert sweep.cloud.points == pytest.approx(moved(posed(yaw_deg=-90), SCAN), abs=1e-3)


@pytest.mark.parametrize(("frame", "at"), [("map", (1200, 0, 0)), ("odom", (90, 40, 0)), ("base_link", (1, 0, 1.5))])
def test_without_tf_the_setting_for_the_sensors_place_is_named_and_works(frame, at):
    message = cloud(moved(posed(*at), SCAN), frame)
    with pytest.raises(NotReadyError, match=r"sensor_frame.*sensor_xyz_m"):
        read(message)
    assert read(message, sensor_xyz_m="{} {} {}".format(*at)).cloud.points == pytest.approx(SCAN, abs=1e-3)
    assert read(message, (frame, "a", posed(*at)), sensor_frame="a").cloud.points == pytest.approx(SCAN, abs=1e-3)


def test_a_merged_cloud_without_a_lidar_in_tf_is_seen_from_the_camera():
    sweep = read(cloud(moved(posed(z=1.5), SCAN), "base_link"), ("base_link", "cam", optical_at(0.2, 0, 1.4)))
    assert sweep.frame == "base_link" and sweep.frame_from_sensor == pytest.approx(posed(0.2, 0, 1.4))


@pytest.mark.parametrize("text", ["1 2", "1,2,3", "1 2 nan", "up"])
def test_a_place_is_three_numbers(text):
    with pytest.raises(BadInputError, match="three numbers"):
        make_settings(LidarSettings, {"sensor_xyz_m": text})


@pytest.mark.parametrize("frame", ["map", "base_link", "world"])
def test_a_sensors_own_frame_may_have_any_name(frame):
    for links in ([], [(frame, "laser", posed(0.5, 0, -1))]):
        assert np.array_equal(read(cloud(SCAN, frame), *links).cloud.points, SCAN.astype("f4"))


@pytest.mark.parametrize(("scale", "unit_m"), [(1, 0.001), (0.07, 0.001), (1, 0.01)])
def test_a_cloud_in_a_smaller_unit_is_refused_until_it_is_named(scale, unit_m):
    message = cloud(SCAN * scale / unit_m)
    with pytest.raises(BadInputError, match=r"millimetres.*cloud_unit_m"):
        read(message)
    assert read(message, cloud_unit_m=unit_m).cloud.points == pytest.approx(SCAN * scale, abs=1e-3)


def test_distant_scenes_are_metres_too():
    assert read(cloud(SCAN * 12), max_range_m=1e4).cloud.points.shape == SCAN.shape
    assert read(cloud(SCAN * 50), cloud_unit_m=1, max_range_m=1e5).cloud.points.shape == SCAN.shape
    reader, settings = SweepReader(tree()), LidarSettings(max_range_m=1e5)
    for scale in (1, 50):
        assert reader.read(Cloud(cloud(SCAN * scale)), settings, False).cloud.points.shape == SCAN.shape


@pytest.mark.parametrize(("beams", "top_deg", "pose"), [(32, 15, posed()), (1, 0, posed()), (16, 15, posed(900, 5, 2))])
def test_misses_at_the_maximum_range_are_no_returns(beams, top_deg, pose):
    hits = returns_of(scan(SHAPES, beams=beams, top_deg=top_deg, bottom_deg=-top_deg))
    ranges = np.linalg.norm(hits, axis=0)
    points = hits * np.minimum(30 / ranges, 1)
    sweep = read(cloud(moved(pose, points), "map"), ("map", "lidar", pose))
    assert sweep.cloud.points == pytest.approx(hits[:, ranges < 29.997], abs=1e-3)


def test_the_last_ring_on_a_floor_and_a_cropped_cloud_are_no_misses():
    floor = returns_of(scan([GROUND], top_deg=-5))
    dense = np.random.default_rng(0).uniform(-3, 3, (3, 200_000))
    for points in (floor, dense[:, np.abs(np.linalg.norm(dense, axis=0) - 2) < 1]):
        assert read(cloud(points)).cloud.points.shape == points.shape


OUSTER = ("os_sensor", "os_lidar", posed(z=0.036, yaw_deg=180))
TILTED = posed(1, 0, 2, yaw_deg=30, pitch_deg=20, roll_deg=180)


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ([OUSTER], posed(yaw_deg=180)),
        ([("map", "os_sensor", posed(yaw_deg=40)), OUSTER], posed(yaw_deg=180)),
        ([("robot1/base_link", "os_lidar", TILTED)], TILTED),
        ([("base_link", "os_lidar", TILTED, T0 - 9 * SECOND)], TILTED),
        ([("base_link", "os_lidar", TILTED, T0 + step * SECOND) for step in (-2, -1)], TILTED),
        ([("camera", "os_lidar", np.linalg.inv(BODY_FROM_OPTICAL))], posed()),
        ([("odom", "os_lidar", posed(yaw_deg=50), T0)], posed()),
    ],
)
def test_forward_and_up_come_from_the_mounts(links, expected):
    assert robot_axes(moved(np.linalg.inv(expected), SCAN), "os_lidar", *links) == pytest.approx(expected[:3, :3].T)


def test_a_sector_scanner_keeps_its_own_view_unless_a_base_frame_says_otherwise():
    sector = SCAN[:, SCAN[0] > 2 * np.abs(SCAN[1])]
    assert robot_axes(sector, "os_lidar", OUSTER) == pytest.approx(np.eye(3))
    assert robot_axes(sector, "os_lidar", OUSTER, base_frame="os_sensor")[0, 0] == pytest.approx(-1)


@pytest.mark.parametrize("frame", ["cam_depth_optical_frame", "tof"])
def test_the_points_show_whether_a_cameras_cloud_is_z_forward(frame):
    depth = sensors.render(SHAPES, CAMERA, optical_at(0, 0, 1))[0]
    optical = CAMERA.back_project(depth).reshape(3, -1)
    assert robot_axes(optical, frame) == pytest.approx(BODY_FROM_OPTICAL[:3, :3].T)
    assert robot_axes(moved(BODY_FROM_OPTICAL, optical), frame) == pytest.approx(np.eye(3))
    seen = assemble(lidar_assembler(), ("points", cloud(optical, frame)))
    assert seen.frame_id == frame and seen.measured.max() == pytest.approx(20, abs=1e-3)


@pytest.mark.parametrize("stamps", [[T0 - 60 * SECOND], [0], [T0 - 2 * SECOND, T0 - SECOND], [T0 + 9 * SECOND]])
def test_a_mount_on_tf_is_used_and_only_the_first_frame_waits_for_it(stamps):
    assembler = lidar_assembler(use_camera_info=True)
    mounts = [("tf", transform("lidar", "camera_optical", optical_at(1, 0, 0), stamp)) for stamp in stamps]
    assert assemble(
        assembler, *mounts, ("camera_info", info()), ("points", cloud(SCAN))
    ).measured.max() == pytest.approx(19)
    assembler.receive("points", cloud(SCAN, stamp=T0 + TICK), 1.0)
    assert newest(assembler, 1.0) is not None


def test_odometry_and_what_has_moved_are_never_taken_for_mounts():
    tf = tree(("odom", "base", posed(), T0), ("base", "arm", posed(), T0))
    tf.settle()
    assert tf.lookup("base", "arm", T0 + 9 * SECOND) == pytest.approx(np.eye(4))
    tf.add(Link.from_pose("base", "arm", posed(1)), T0 + SECOND)
    for pair in (("odom", "base"), ("base", "arm")):
        with pytest.raises(NotReadyError, match="before the data's stamp"):
            tf.lookup(*pair, T0 + 9 * SECOND)


def test_a_trackers_frames_do_not_crowd_out_a_mount_that_was_sent_once():
    tf = tree(("lidar", "camera", posed(1), T0))
    tf.lookup("lidar", "camera", T0)
    for number in range(2 * MAX_TF_FRAMES):
        tf.add(Link("odom", f"track_{number}", (0, 0, 0, 0, 0, 0, 1)), T0 + SECOND + number)
    assert tf.lookup("lidar", "camera", T0)[0, 3] == 1 and len(tf.descendants("odom")) < MAX_TF_FRAMES


@pytest.mark.parametrize(("far_m", "noise_m", "is_clamped"), [(30, 0.01, False), (12, 0.02, True), (100, 0.05, False)])
def test_misses_with_a_simulators_noise_on_them_are_no_returns(far_m, noise_m, is_clamped):
    rays = even_rings(16, 900, 15, -15)
    true_m = np.linalg.norm(scan([GROUND, BOX], 0.6, 16, 900), axis=0)
    ranges = np.fmin(true_m, far_m) + np.random.default_rng(0).normal(0, noise_m, len(true_m))
    points = read(cloud(rays * (np.minimum(ranges, far_m) if is_clamped else ranges))).cloud.points
    assert points.shape[1] == pytest.approx(np.count_nonzero(true_m < far_m), abs=3)


def test_a_noisy_last_ring_on_a_floor_is_no_miss():
    floor = returns_of(scan([GROUND], top_deg=-2, beams=8))
    floor = floor * (1 + np.random.default_rng(0).normal(0, 0.02, floor.shape[1]) / np.linalg.norm(floor, axis=0))
    assert read(cloud(floor)).cloud.points.shape == floor.shape


def test_a_frame_without_a_lidars_name_is_taken_if_only_it_fits():
    links = ("base_link", "laser", posed(0.4, 0, 0.2)), ("base_link", "mast", posed(z=1.5))
    assert read(cloud(moved(posed(z=1.5), SCAN), "base_link"), *links).frame == "mast"


def test_two_scanners_that_fit_alike_are_asked_about():
    rays = np.random.default_rng(0).normal(size=(3, 9000))
    room = rays * 5 / np.abs(rays).max(0)
    links = [("base_link", name, posed(x, 0, 0.5)) for name, x in (("livox_front", 0.5), ("livox_rear", -0.5))]
    with pytest.raises(BadInputError, match=r"no better than.*sensor_frame"):
        read(cloud(moved(links[0][2], room), "base_link"), *links)
