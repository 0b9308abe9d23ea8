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
    pose_of,
    scan,
    transform,
)
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.limits import MAX_WAITING_FRAMES
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import placed
from depth_completion_ros.simulation.scan_patterns import even_rings

MOUNT = ("tf_static", transform("lidar", "camera_optical", BODY_FROM_OPTICAL))
AHEAD = np.float32([[10], [-2], [1]])


def turned(yaw_deg, x=0.0):
    pose = placed(x, 0, 0)
    pose[:3, :3] = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    return pose


def test_a_point_lands_where_the_pinhole_puts_it_whatever_the_clocks_and_slashes():
    since_boot = 12 * SECOND
    messages = MOUNT, ("camera_info", info(frame="/camera_optical")), ("points", cloud(AHEAD, "/lidar", since_boot))
    frame = assemble(lidar_assembler(use_camera_info=True), *messages)
    assert (frame.stamp, frame.frame_id, np.count_nonzero(frame.measured)) == (since_boot, "camera_optical", 1)
    assert frame.measured[120 - 25, 160 + 50] == pytest.approx(10)


def test_a_frame_waits_for_its_transform_and_then_names_what_is_missing():
    assembler = lidar_assembler(use_camera_info=True)
    assembler.receive("points", cloud(AHEAD), 0.0)
    ahead = newest(assembler, 0.1)
    assert ahead.scan and not ahead.frames and newest(assembler, 0.2) is None and assembler.health.refused == 0
    late = newest(assembler, 0.5)
    assert not (late.scan or late.frames) and "No calibration has come on /camera_info" in assembler.health.last_error
    assert assemble(assembler, ("camera_info", info()), ("points", cloud(AHEAD))) is None
    assert "No transform joins 'lidar' and 'camera_optical'" in assembler.health.last_error
    assert assemble(assembler, ("points", cloud(AHEAD)), MOUNT).measured.any()


def test_the_360_degree_cloud_goes_ahead_once_and_in_order_and_the_cameras_follow():
    assembler = lidar_assembler(use_camera_info=True)
    assembler.receive("camera_info", info(), 0.0)
    for stamp in (T0, T0 + 1):
        assembler.receive("points", cloud(AHEAD, stamp=stamp), 0.0)
    (ahead,) = assembler.newest(0.1)
    assert ahead.stamp == T0 + 1 and not list(assembler.newest(0.15))
    assembler.receive(*MOUNT, 0.2)
    (later,) = assembler.newest(0.2)
    # The very sweep that went ahead, so it is de-skewed and completed once.
    assert later.scan is None and later.frames[0].scan is ahead.scan.frame


def test_the_newest_frame_wins_and_the_queue_is_bounded():
    assembler = lidar_assembler()
    frame = assemble(assembler, *[("points", cloud(AHEAD, stamp=T0 + number)) for number in range(50)])
    assert frame.stamp == T0 + 49 and not assembler.is_waiting
    assert assembler.health.skipped == MAX_WAITING_FRAMES - 1


def test_a_body_frame_is_refused_until_it_is_declared():
    messages = (
        ("tf_static", transform("lidar", "camera", np.eye(4))),
        ("camera_info", info(frame="camera")),
        ("points", cloud(scan([GROUND, WALL]))),
    )
    assembler = lidar_assembler(use_camera_info=True)
    assert assemble(assembler, *messages) is None
    assert "'camera' is not optical" in assembler.health.last_error and "camera_axes" in assembler.health.last_error
    for remedy in ({"camera_axes": "body"}, {"camera_frame": "camera_optical"}):
        above_the_horizon = assemble(lidar_assembler(use_camera_info=True, **remedy), MOUNT, *messages).measured[:120]
        assert above_the_horizon[above_the_horizon > 0] == pytest.approx(20, abs=1e-3)


@pytest.mark.parametrize("points", [np.zeros((3, 0)), -AHEAD, AHEAD])
def test_next_to_no_points_give_no_surface(lidar, points):
    frame = assemble(lidar_assembler(), ("points", cloud(points)))
    assert np.isfinite(lidar.complete(frame.measured).depth).sum() <= 4


def test_the_virtual_camera_looks_along_the_robots_forward_axis_and_fits_the_scan():
    world_points = scan([GROUND, WALL], top_deg=10, bottom_deg=-25)
    sideways = turned(-90)  # the LiDAR's x axis points to the right
    messages = (
        ("tf_static", transform("base_link", "lidar", sideways)),
        ("points", cloud(sideways[:3, :3].T @ world_points)),
    )
    frame = assemble(lidar_assembler(), *messages)
    assert frame.frame_id == "siunet_optical_frame" and frame.links[0].parent == "lidar"
    assert sideways @ pose_of(frame.links[0]) == pytest.approx(BODY_FROM_OPTICAL)
    assert frame.camera.fx == pytest.approx(frame.camera.width / 2)
    in_view = (np.abs(world_points[1]) < 0.999 * world_points[0]).sum()
    assert len(frame.returns.point) >= in_view
    rows = np.flatnonzero(frame.measured.any(1))
    assert rows[0] < 30 and rows[-1] > frame.camera.height - 30


def test_the_virtual_camera_turns_and_takes_a_size():
    settings = {"virtual_yaw_deg": 90, "virtual_pitch_deg": 45, "virtual_width": 101, "virtual_height": 51}
    frame = assemble(lidar_assembler(**settings), ("points", cloud([[0], [3], [-3]])))
    assert frame.measured.shape == (51, 101) and frame.measured[25, 50] == pytest.approx(18**0.5)


def test_a_scanner_that_looks_sideways_is_told_where_to_turn(caplog):
    points = scan([GROUND])
    assemble(lidar_assembler(), ("points", cloud(points[:, points[1] > 0.6 * np.abs(points[0])])))
    assert "virtual_yaw_deg 90" in caplog.text


def moving_sweep(time_field):
    """A robot at 15 m/s that turns 40 degrees a second, with a camera exposed 30 ms into the sweep."""

    def pose_at(seconds):
        return turned(40 * seconds, 15 * seconds) @ placed(0, 0, 1.5)

    rays = even_rings(16, 360, 10, 0).reshape(3, 16, 360)
    offsets_s = np.linspace(0, 0.1, 360)
    columns = []
    for column, pose in enumerate(map(pose_at, offsets_s)):
        columns.append(pose[:3, :3].T @ sensors.scan([WALL], pose[:3, 3:], pose[:3, :3] @ rays[..., column]))
    odometry = [
        ("tf", transform("odom", "lidar", pose_at(step / 100), T0 + step * SECOND // 100)) for step in range(11)
    ]
    times = np.repeat(offsets_s, 16)
    fields = {
        "t": (times * 1e9).astype("u4"),
        "time": times.astype("f4"),
        "timestamp": T0 / 1e9 + times,
        "still": times * 0,
    }
    sweep = cloud(np.hstack(columns), **{"time" if time_field == "still" else time_field: fields[time_field]})
    truth = sensors.render([WALL], CAMERA, pose_at(0.03) @ BODY_FROM_OPTICAL)[0]
    return [MOUNT, *odometry, ("camera_info", info(stamp=T0 + 3 * SECOND // 100)), ("points", sweep)], truth


def error_m(frame, truth):
    return np.abs(frame.measured - truth)[frame.measured > 0].mean()


@pytest.mark.parametrize("time_field", ["t", "time", "timestamp"])
def test_motion_is_undone(time_field):
    messages, truth = moving_sweep(time_field)
    ignored, moved, deskewed = (
        assemble(lidar_assembler(use_camera_info=True, **settings), *messages)
        for settings in ({}, {"fixed_frame": "odom", "deskew": False}, {"fixed_frame": "odom"})
    )
    print("mean error, m:", [round(float(error_m(frame, truth)), 4) for frame in (ignored, moved, deskewed)])
    assert deskewed.stamp == moved.stamp == T0 + 3 * SECOND // 100 and ignored.stamp == T0
    assert error_m(deskewed, truth) < 0.005 < 0.1 < min(error_m(moved, truth), error_m(ignored, truth))


def test_a_cloud_without_times_is_still_moved_to_the_cameras_stamp_and_that_is_said_once(caplog):
    assembler = lidar_assembler(use_camera_info=True, fixed_frame="odom")
    odometry = [("tf", transform("odom", "lidar", placed(x, 0, 0), T0 + x * SECOND // 10)) for x in (0, 1)]
    for _ in range(3):
        frame = assemble(
            assembler,
            MOUNT,
            *odometry,
            ("camera_info", info(stamp=T0 + SECOND // 20)),
            ("points", cloud(AHEAD, time=[0.0])),
        )
        assert frame.measured.max() == pytest.approx(9.5)
    assert caplog.text.count("De-skewing is off: the points' times are missing") == 1


def test_pairing_across_two_clocks_names_the_offset():
    assembler = lidar_assembler(use_camera_info=True, fixed_frame="odom")
    infos = [("camera_info", info(stamp=T0 + seconds * SECOND)) for seconds in (36, 37)]
    odometry = "tf", transform("odom", "lidar", np.eye(4))
    assert assemble(assembler, MOUNT, odometry, *infos, ("points", cloud(AHEAD))) is None
    assert "+37.000 s" in assembler.health.last_error


def test_output_resumes_when_the_clock_jumps_back():
    assembler, depths = lidar_assembler(use_camera_info=True), []
    for stamp, x in ((T0, 1), (T0 + 5 * SECOND, 2), (T0, 3)):
        moving_mount = ("tf", transform("lidar", "camera_optical", optical_at(x, 0, 0), stamp))
        depths.append(
            assemble(
                assembler, moving_mount, ("camera_info", info(stamp=stamp)), ("points", cloud(AHEAD, stamp=stamp))
            ).measured.max()
        )
    assert depths == pytest.approx([9, 8, 7])


@pytest.mark.parametrize(("beams", "columns"), [(64, 2048), (32, 1024), (16, 1800)])
def test_no_wall_shows_through_a_box(lidar, beams, columns):
    shapes, camera = [GROUND, WALL, BOX], CAMERA.resized(640, 480)
    messages = (
        ("tf_static", transform("lidar", "camera_optical", optical_at(0, 0, -0.5))),
        ("camera_info", info(camera)),
    )
    frame = assemble(
        lidar_assembler(use_camera_info=True), *messages, ("points", cloud(scan(shapes, 1.5, beams, columns)))
    )
    truth, shape = sensors.render(shapes, camera, optical_at(0, 0, 1))
    on_box = shape == 2
    # Above the box's highest return, and within a step of its sides, no scan says where it ends.
    rows, columns = np.nonzero(on_box & (frame.measured > 0) & (frame.measured < 6))
    inside = np.zeros_like(on_box)
    inside[rows.min() : rows.max(), columns.min() + 4 : columns.max() - 4] = True
    assert (frame.measured[inside] > 15).sum() > 20
    depth = lidar.complete(frame.network_input()).depth
    assert not (depth[inside] > 15).any() and np.mean(np.abs(depth[inside] - 5) < 0.25) > 0.85
    ground = (shape == 0) & (frame.measured > 0) & (np.abs(frame.measured / np.maximum(truth, 1) - 1) < 0.05)
    assert np.mean(depth[ground] == frame.measured[ground]) > 0.98
