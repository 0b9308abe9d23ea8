"""A LiDAR's earlier sweeps: what they keep, what they add, and that they leave no ghosts."""

import numpy as np
import pytest
from making import SECOND, T0, cloud, read_bag, transform, write_bag
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from test_scan import scattered_rays
from test_scan_hazards import AT, RINGS, ROOM, box, in_the_air, measure, share_erased

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.base.history import IN_USE, MOST_BYTES, History
from depth_completion_ros.geometry.checks import checked_returns
from depth_completion_ros.geometry.spherical import cartesian
from depth_completion_ros.simulation.demo import shapes
from depth_completion_ros.simulation.demo.recording import placed

CLUTTER = [box((x, x + 0.3), (y, y + 0.3), (0, 1 + x / 4)) for x in (-3, 2, 4) for y in (-3, -1, 2)]


def scatter(step):
    return scattered_rays(12_000, -15, 30, seed=step + 10)


def person(x, y):
    return box((x, x + 0.3), (y - 0.25, y + 0.25), (0, 1.75))


def still_run(lidar, scenes, poses=None):
    sequence = lidar.sequence()
    for step, scene in enumerate(scenes):
        points = measure(scene, scatter(step), seed=step)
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


def rosette(step):
    """Two prisms, as in a Livox Mid-40: lines with wide holes between them, which move from sweep to sweep."""
    seconds = (step + np.arange(10_000) / 10_000) / 10
    place = np.radians(17) * (np.exp(2j * np.pi * 121.6 * seconds) + np.exp(-2j * np.pi * 77.7 * seconds))
    return cartesian(place.real, place.imag + 0.1, np.ones(1))


def random_objects(rng, azimuths, last):
    """Posts, bars and blocks that appear or move, of which a third return nothing. Gives each sweep's."""
    sweeps, is_dark = [[] for _ in range(last + 1)], rng.random(len(azimuths)) < 1 / 3
    for azimuth, dark in zip(azimuths, is_dark, strict=True):
        width, distance = np.exp(rng.uniform(np.log(0.05), np.log(0.4))), rng.uniform(1.5, 3.5)
        size = [(width, width, 1.6), (width, 0.8, width), (width + 0.15,) * 3][rng.integers(3)]
        centre = np.array([distance * np.cos(azimuth), distance * np.sin(azimuth), 0.85])
        first = rng.choice([0, 0, 0, last - 2, last - 1, last])
        speed = rng.normal(0, [0.06, 0.06, 0.03]) * (first == 0)
        for step in range(first, last + 1):
            sweeps[step].append((shapes.Shape(tuple(centre + speed * (step - last)), size), dark))
    return sweeps


@pytest.mark.parametrize("seed", range(8))
def test_no_object_is_published_as_background_more_than_without_memory(lidar, seed):
    rng, sequence, last = np.random.default_rng(seed), lidar.sequence(), 5
    pattern, speed = [(scatter, 0), (rosette, 0), (lambda step: scatter(step)[:, :5000], 0.05)][seed % 3]
    for step, objects in enumerate(random_objects(rng, [-0.3, 0.3] if pattern is rosette else np.arange(6), last)):
        scene, at = [shape for shape, _ in objects] + ROOM, AT + np.array([[speed * (step - last)], [0], [0]])
        points = measure(scene, pattern(step), at, np.flatnonzero([dark for _, dark in objects]), step)
        scan = sequence.complete_scan(points, time_s=step / 10, pose=placed(*at.ravel()) if speed else None)
    scans, kept = (lidar.complete_scan(points), scan), []
    for index, (shape, _) in enumerate(objects):
        rays = (shape.centre + rng.uniform(-0.5, 0.5, (1500, 3)) * shape.size).T - AT
        range_m, hit = shapes.cast(scene, AT, rays := rays / np.linalg.norm(rays, axis=0))
        alone, later = (one.along(rays.T[hit == index]).depth / range_m[hit == index] for one in scans)
        assert np.mean(later > 1.1) < np.mean(alone > 1.1) + 0.08
        kept.append(np.mean(abs(later - 1) < 0.1) - np.mean(abs(alone - 1) < 0.1))
    assert np.mean(kept) > -0.1 and len(scan.ages_s)


def test_a_strip_without_returns_stays_empty_and_a_rosettes_lines_gain(lidar):
    sequence = lidar.sequence()
    for step in range(5):
        points = measure(ROOM, rosette(step), seed=step)
        points = points[(step < 4) | (abs(np.degrees(np.arctan2(points[:, 1], points[:, 0])) - 9) > 1.5)]
        scan = sequence.complete_scan(points[::2], time_s=step / 10)
    strip = cartesian(np.radians(np.linspace(7.6, 10.4, 20)), np.linspace(-0.2, 0.4, 99)[:, None], np.ones(1))
    assert np.isfinite(scan.along(strip.reshape(3, -1).T).depth).mean() < 0.05
    assert abs(np.degrees(np.arctan2(scan.remembered[1], scan.remembered[0])) - 9).min() > 1
    alone, later = (
        np.isfinite(one.along(points[1::2]).depth).mean() for one in (lidar.complete_scan(points[::2]), scan)
    )
    assert later > alone + 0.05


@pytest.mark.parametrize("pose", [None, np.eye(4)], ids=["no odometry", "odometry that stands"])
def test_a_slow_turn_that_the_poses_miss_smears_no_edge(lidar, pose):
    sequence = lidar.sequence()
    for step in range(4):
        turn = Rotation.from_euler("z", 2 * step, degrees=True).as_matrix()
        scan = sequence.complete_scan(measure(CLUTTER + ROOM, scatter(step)) @ turn, time_s=step / 10, pose=pose)
    assert not len(scan.ages_s) and sequence.status != IN_USE


def test_a_result_does_not_depend_on_which_earlier_frames_were_completed(lidar):
    sweeps = [measure(CLUTTER + ROOM, scatter(step), AT + np.array([[step == 2], [0], [0]])) for step in range(3)]
    sweeps, clouds = [checked_returns(points, None, lidar.settings.range_m)[0] for points in sweeps], []
    for listened in (range(3), ()):
        history = History()
        pasts = [history.step(points, step / 10, None, 1) for step, points in enumerate(sweeps)]
        for step in listened:
            lidar.complete_scan_after(pasts[step], sweeps[step], None)
        past = history.step(sweeps[2], 0.3, None, 1)
        clouds.append((len(past.frames), lidar.complete_scan_after(past, sweeps[2], None).cloud().tobytes()))
    assert clouds[0] == clouds[1] and clouds[0][0] == 3


def test_a_moving_scanner_whose_cells_are_finer_than_odometry_joins_no_earlier_returns(lidar):
    sequence, rng = lidar.sequence(), np.random.default_rng(0)
    for step in range(8):
        at = AT + np.array([[step / 10], [0], [0]])
        points = measure(CLUTTER + ROOM, scattered_rays(20_000, -15, 30, seed=step), at, seed=step)
        scan = sequence.complete_scan(points, time_s=step / 10, pose=placed(*rng.normal(at.ravel(), 0.01)))
    assert sequence.status == IN_USE and not scan.remembered.size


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
