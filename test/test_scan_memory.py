"""A LiDAR's earlier sweeps: what they keep, what they add, and that they leave no ghosts."""

import numpy as np
import pytest
from making import SECOND, T0, cloud, read_bag, transform, write_bag
from scipy.spatial import KDTree
from test_scan import scattered_rays
from test_scan_hazards import AT, RINGS, ROOM, box, in_the_air, measure, share_erased

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.base.history import IN_USE, MOST_BYTES, History
from depth_completion_ros.simulation.demo import shapes
from depth_completion_ros.simulation.demo.recording import placed

CLUTTER = [box((x, x + 0.3), (y, y + 0.3), (0, 1 + x / 4)) for x in (-3, 2, 4) for y in (-3, -1, 2)]


def scatter(step):
    return scattered_rays(12_000, -15, 30, seed=step + 10)


def person(x, y):
    return box((x, x + 0.3), (y - 0.25, y + 0.25), (0, 1.75))


def still_run(lidar, scenes, silent=(), poses=None):
    sequence = lidar.sequence()
    for step, scene in enumerate(scenes):
        points = measure(scene, scatter(step), silent=silent if step == len(scenes) - 1 else (), seed=step)
        scan = sequence.complete_scan(points, time_s=step / 10, pose=poses and poses[step])
    return scan, points, sequence


def test_a_still_scanner_without_rings_gets_sharper(lidar):
    scan, points, sequence = still_run(lidar, [CLUTTER + ROOM] * 8)
    rays = scattered_rays(40_000, -14, 29)
    truth = shapes.cast(CLUTTER + ROOM, AT, rays)[0]
    alone, later = (
        np.abs(np.log(one.along(rays.T).dense / truth)).mean() for one in (lidar.complete_scan(points), scan)
    )
    assert later < 0.6 * alone and sequence.status == IN_USE


@pytest.mark.parametrize("speed", [0.6, 1.5])
def test_a_bar_that_slips_between_the_rings_is_not_filled_over(lidar, speed):
    scene, sequence, erased, alone = [box((4.6, 4.65), (-0.6, 0.6), (1.0, 1.04)), *ROOM], lidar.sequence(), [], []
    for step in range(round(16 / speed)):
        at = AT + np.array([[1.0 + step * speed / 10], [0], [0]])
        points = measure(scene, RINGS, at, seed=step)
        scan = sequence.complete_scan(points, time_s=step / 10, pose=placed(*at.ravel()))
        if erased or (shapes.cast(scene, at, RINGS)[1] == 0).any():
            erased.append(share_erased(scan, scene, 1, at))
            alone.append(share_erased(lidar.complete_scan(points), scene, 1, at))
    assert max(erased) < 0.4 and max(alone) > 0.9


@pytest.mark.parametrize(
    "places",
    [
        [(2, 0.15 * step - 0.8) for step in range(10)],
        [(5, 0.1 * step) for step in range(10)],
        [(1.5, 0)] * 9 + [(-3, 0)],
    ],
    ids=["crosses", "crosses far away", "is gone at once"],
)
def test_a_walker_leaves_no_trail(lidar, places):
    scan, _, _ = still_run(lidar, [[person(*place), *ROOM] for place in places])
    now, rays = [person(*places[-1]), *ROOM], scattered_rays(40_000, -14, 29)
    assert in_the_air(now, scan.cloud() + AT.T) < 40 and np.isfinite(scan.along(rays.T).depth).mean() > 0.85


@pytest.mark.parametrize(
    ("thing", "sweeps", "silent"),
    [(person(3, 0), 1, ()), (person(3, 0), 3, ()), (person(3, 0), 1, (0,)), (box((3, 3.1), (0, 0.1), (0, 2)), 2, ())],
    ids=["a person", "who stays", "who returns nothing", "a post"],
)
def test_the_remembered_wall_does_not_show_through_what_has_just_come(lidar, thing, sweeps, silent):
    scene = [thing, *ROOM]
    scan, points, _ = still_run(lidar, [ROOM] * 7 + [scene] * sweeps, silent)
    assert share_erased(scan, scene, 1) < share_erased(lidar.complete_scan(points), scene, 1) + 0.02


def test_odometry_that_jumps_empties_the_memory(lidar):
    scan, points, sequence = still_run(lidar, [CLUTTER + ROOM] * 5, poses=[placed(0, 0, 0)] * 4 + [placed(0.5, 0.4, 0)])
    assert "contradict" in sequence.status and np.array_equal(scan.cloud(), lidar.complete_scan(points).cloud())


def test_a_scanner_that_moves_without_poses_is_completed_alone(lidar):
    sequence = lidar.sequence()
    for step in range(3):
        points = measure(ROOM, scatter(step), AT + np.array([[0.25 * step], [0], [0]]))
        scan = sequence.complete_scan(points, time_s=step / 10)
    assert "no poses" in sequence.status and np.array_equal(scan.cloud(), lidar.complete_scan(points).cloud())


def test_rain_does_not_pile_up(lidar):
    sequence, rng = lidar.sequence(), np.random.default_rng(0)
    for step in range(10):
        points = measure(ROOM, RINGS, AT + np.array([[0.1 * step], [0], [0]]))
        drops = rng.random(len(points)) < 0.03
        points[drops] *= (rng.uniform(0.7, 2.2, drops.sum()) / np.linalg.norm(points[drops], axis=1))[:, None]
        scan = sequence.complete_scan(points, time_s=step / 10, pose=placed(0.1 * step, 0, 0))
    assert len(scan.cloud()) > 0.95 * len(lidar.complete_scan(points).cloud()) and sequence.status == IN_USE


def test_a_buffer_that_the_caller_uses_again_is_not_the_memory(lidar):
    sequence, buffer = lidar.sequence(), np.empty((12_000, 3), np.float32, order="F")
    for step in range(2):
        buffer[:] = measure(ROOM, scatter(step))
        scan = sequence.complete_scan(buffer, time_s=step / 10)
    assert KDTree(measure(ROOM, scatter(0))).query(scan.remembered.T)[0].max() < 1e-5 and len(scan.ages_s) > 11_000


@pytest.mark.parametrize(
    ("time_s", "calibration", "reason"), [(0.1, 0, "jumped back"), (1.9, 0, "1.5 s old"), (0.5, 1, "calibration")]
)
def test_a_gap_a_clock_that_jumps_and_a_new_calibration_empty_the_history(time_s, calibration, reason):
    history = History()
    counts = [len(history.step(np.zeros(1), step / 10, None, 3, 0).frames) for step in range(5)]
    assert counts == [0, 1, 2, 3, 4] and not history.step(np.zeros(1), time_s, None, 3, calibration).frames
    assert reason in history.status


@pytest.mark.parametrize(("size", "expected"), [(1, 10), (MOST_BYTES // 3, 3)])
def test_the_history_is_bounded_in_time_and_in_size(size, expected):
    history, frame = History(), np.zeros(size, np.uint8)
    assert max(len(history.step(frame, step / 10, None, 1).frames) for step in range(300)) == expected


def test_bad_times_and_poses_are_refused(lidar):
    with pytest.raises(DepthCompletionError, match="time_s"):
        lidar.sequence().complete_scan(np.eye(3), time_s=np.nan)
    with pytest.raises(DepthCompletionError, match="pose must be a rotation"):
        lidar.sequence().complete_scan(np.eye(3), time_s=0, pose=2 * np.eye(4))
    assert not len(still_run(Completer("lidar", "cpu", memory_s=0), [ROOM] * 2)[0].ages_s)


def test_the_cloud_tells_remembered_points_and_the_diagnostics_that_memory_is_in_use(cli, tmp_path):
    stamps = [T0 + step * SECOND // 2 for step in range(3)]
    records = [("/tf", stamp, transform("odom", "lidar", placed(0, 0, 0), stamp)) for stamp in stamps]
    records += [
        ("/points", stamp, cloud(measure(ROOM, scatter(step)).T, stamp=stamp)) for step, stamp in enumerate(stamps)
    ]
    cli("run", write_bag(tmp_path / "in", sorted(records, key=lambda record: record[1])), "-o", tmp_path / "out")
    found = read_bag(tmp_path / "out")
    message = found["/siunet/scan/points"][-1]
    fields = message.data.view([(field.name, "f4") for field in message.fields])
    assert np.unique(fields["age_s"]).tolist() == [0, 0.5, 1] and np.count_nonzero(fields["measured"]) == 12_000
    assert not fields["measured"][fields["age_s"] > 0].any()
    assert {pair.key: pair.value for pair in found["/diagnostics"][-1].status[0].values}["memory"] == IN_USE
