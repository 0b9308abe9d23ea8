"""Odometry that is slow, late, wrong or jumps costs no frame and moves no measurement."""

import logging

import numpy as np
import pytest
from making import CAMERA, SECOND, T0, assemble, cloud, image, info, lidar_assembler, rgbd_assembler, transform
from test_lidar_frames import MOUNT
from test_odd_frames import SCAN, TICK, posed, tree

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.scans.sweep import SweepReader

MS = SECOND // 1000
TIMES = np.linspace(0, 0.09, SCAN.shape[1], dtype="f4")
# The time between two poses, and how long each takes to arrive.
ODOMETRY_MS = {"2 Hz": (500, 0), "5 Hz": (200, 0), "late": (20, 150), "once a sweep": (100, 140), "stops": (9000, 0)}


def driving(ms):
    """Round a circle of 4 m, at 2 m/s."""
    return posed(y=4) @ posed(yaw_deg=np.degrees(ms / 2000)) @ posed(y=-4)


def timed(ms):
    return "points", cloud(SCAN, stamp=T0 + ms * MS, time=TIMES)


def play(assembler, odometry, frame=timed, frames=12, busy_ms=0):
    """As a node's worker does. Gives each publication, with the ms from its message's arrival to its turn."""
    period, delay = ODOMETRY_MS[odometry]
    events = [
        (ms + delay, "tf", transform("odom", "lidar", driving(ms), T0 + ms * MS)) for ms in range(-1000, 9000, period)
    ]
    events += [(ms + 100, *frame(ms)) for ms in range(0, 100 * frames, 100)]
    events, given, now = sorted(events, key=lambda event: event[0]), [], 0
    while now < 100 * frames + 1000:
        while events and events[0][0] <= now:
            at, role, message = events.pop(0)
            assembler.receive(role, message, at / 1000)
        began = now
        for publication in assembler.newest(now / 1000):
            given.append((publication, now - 100 - (publication.stamp - T0) // MS))
            now += busy_ms
        now += 10 * (now == began)
    return given


@pytest.mark.parametrize("odometry", ODOMETRY_MS)
def test_by_default_every_cloud_goes_out_at_once_and_unmoved(odometry):
    assembler = lidar_assembler(use_camera_info=True)
    for role, message in (MOUNT, ("camera_info", info(stamp=T0 + 30 * MS))):
        assembler.receive(role, message, 0)
    given = play(assembler, odometry)
    assert [(publication.frames[0].stamp, delay) for publication, delay in given] == [
        (T0 + n * TICK, 0) for n in range(12)
    ]
    assert all(np.array_equal(publication.scan.frame.cloud.points, SCAN.astype("f4")) for publication, _ in given)


@pytest.mark.parametrize("settings", [{}, {"fixed_frame": "odom"}])
def test_a_depth_image_never_waits_for_odometry(settings):
    assembler, depth = rgbd_assembler(use_color=False, **settings), np.ones(CAMERA.shape, "f4")
    assembler.receive("depth_camera_info", info(frame="lidar", stamp=0), 0)
    given = play(assembler, "late", lambda ms: ("depth", image(depth, "32FC1", "lidar", T0 + ms * MS)))
    assert [delay for _, delay in given] == [0] * 12
    assert given[-1][0].frames[0].past.frames[0].now_from_then == pytest.approx(driving(-100), abs=0.002)


@pytest.mark.parametrize("odometry", ["2 Hz", "5 Hz", "late", "once a sweep"])
def test_memory_gets_poses_from_odometry_that_lags(odometry):
    earlier = play(lidar_assembler(), odometry)[-2][0].scan.frame.past.frames
    truth = [driving(-100 * age) for age in range(1, 11)]
    assert np.array([frame.now_from_then for frame in earlier]) == pytest.approx(np.array(truth), abs=0.04)


@pytest.mark.parametrize("odometry", ODOMETRY_MS)
def test_with_a_named_frame_every_cloud_goes_out_and_is_read_once(odometry, monkeypatch):
    read, reads = SweepReader.read, []
    monkeypatch.setattr(SweepReader, "read", lambda *arguments: reads.append(1) or read(*arguments))
    given = play(lidar_assembler(fixed_frame="odom"), odometry, busy_ms=60)
    assert [publication.stamp for publication, _ in given] == [T0 + n * TICK for n in range(12)] and len(reads) == 12
    moved = sum(not np.allclose(publication.scan.frame.cloud.points, SCAN, atol=0.01) for publication, _ in given)
    assert moved >= 7 if odometry == "2 Hz" else moved == 12 * (odometry != "stops")


def test_a_node_that_is_too_slow_drops_clouds_and_does_not_fall_behind():
    given = play(lidar_assembler(fixed_frame="odom"), "late", frames=40, busy_ms=150)
    assert len(given) < 32 and max(delay for _, delay in given[-10:]) <= 300


@pytest.mark.parametrize("rate_hz", [10, 50, 200])
@pytest.mark.parametrize("jump", [posed(1), posed(20, 5, yaw_deg=90), posed(yaw_deg=40)])
def test_a_pose_that_no_robot_could_reach_is_not_applied(jump, rate_hz):
    stamps = range(-200, 300, 1000 // rate_hz)
    odometry = [("tf", transform("odom", "lidar", jump if ms > 40 else posed(), T0 + ms * MS)) for ms in stamps]
    assembler = lidar_assembler(fixed_frame="odom", use_camera_info=True)
    frame = assemble(assembler, MOUNT, *odometry, ("camera_info", info(stamp=T0 + 60 * MS)), timed(0))
    assert frame.stamp == T0 and np.array_equal(frame.scan.cloud.points, SCAN.astype("f4"))
    _, summary, values = assembler.health.report(0)
    assert "jumps as no robot can move" in summary and values["deskew"].startswith("off")


@pytest.mark.parametrize("rate_hz", [2, 10, 100, 1000])
@pytest.mark.parametrize(
    "path",
    [
        lambda s: posed(40 * s - 5 * s * s, yaw_deg=20 * s),
        lambda s: posed(z=np.sin(9 * s) / 9, yaw_deg=45 * np.sin(5 * s)),
    ],
    ids=["a car brakes", "swung by hand"],
)
def test_violent_motion_with_jittered_stamps_is_no_jump(path, rate_hz):
    seconds, rng = np.arange(0, 2, 1 / rate_hz), np.random.default_rng(0)
    stamps = T0 + ((seconds + rng.uniform(0, min(0.008, 1 / rate_hz), len(seconds))) * SECOND).astype(int)
    links = [("odom", "lidar", path(s), int(stamp)) for s, stamp in zip(seconds, stamps, strict=True)]
    assert len(tree(*links).lookup_motion("odom", "lidar", stamps[[1, -2]])) == 2
    links[len(links) // 2 :] = [(*link[:2], posed(80) @ link[2], link[3]) for link in links[len(links) // 2 :]]
    with pytest.raises(BadInputError, match="jumps"):
        tree(*links).lookup_motion("odom", "lidar", stamps[[1, -2]])


@pytest.mark.parametrize(
    ("settings", "level", "words"),
    [
        ({}, logging.WARNING, "off, and the LiDAR is moving: set fixed_frame to odom"),
        ({"fixed_frame": "none"}, logging.INFO, "off: on a moving robot, set fixed_frame"),
        ({"fixed_frame": "odom", "deskew": False}, logging.INFO, "off: set deskew to true"),
        ({"fixed_frame": "odom"}, logging.INFO, "on, by the poses in 'odom'"),
    ],
)
def test_the_log_says_once_and_the_diagnostics_always_whether_sweeps_are_deskewed(caplog, settings, level, words):
    caplog.set_level(logging.INFO, "depth_completion_ros")
    play(assembler := lidar_assembler(**settings), "5 Hz", frames=3)
    (said,) = [record for record in caplog.records if "De-skewing" in record.message]
    _, summary, values = assembler.health.report(0)
    assert said.levelno == level and words in said.message and words in values["deskew"] and summary == "Idle."
