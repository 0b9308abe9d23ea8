"""`--poses`, held against the path along which the frames were made."""

import json

import numpy as np
import pytest
from making import BOX, CAMERA, GROUND, WALL, optical_at, pose_of, read_bag, scan
from scipy.spatial.transform import Rotation
from test_file_inputs import RECTIFIED, YAML, P, lines, saved

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.history import IN_USE
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL
from depth_completion_ros.pipeline.messages.headers import link_of
from depth_completion_ros.recordings.loose_files.poses import parse_trajectory

START_S = 1_700_000_000
ROOM = np.array([[-1, -2, 0], [4, 2, 2.5]])


def pose_at(seconds):
    """An optical frame that drives and turns."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("y", -seconds).as_matrix()
    return optical_at(2 * seconds, seconds, 1) @ turn


def tum(times, start_s=START_S):
    poses = ((time, pose_at(time)) for time in times)
    rows = (
        [f"{start_s + time:.6f}", *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()] for time, pose in poses
    )
    return "# timestamp tx ty tz qx qy qz qw\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows)


def kitti(poses):
    return "".join(" ".join(f"{value:e}" for value in pose[:3].flat) + "\n" for pose in poses)


def room_frames(folder, names):
    """Depth and colour at 0, 0.1 and 0.2 s, and the options that export them."""
    for index, name in enumerate(names):
        pose = pose_at(index / 10)
        rays = np.tensordot(pose[:3, :3], CAMERA.back_project(np.ones(CAMERA.shape)), 1).T + 1e-9
        depth_m = ((ROOM - pose[:3, 3])[:, None, None] / rays).max(0).min(-1).T
        saved(folder / f"depth/{name}.png", np.rint(depth_m * 1000).astype("u2"))
        saved(folder / f"rgb/{name}.jpg", np.full((*CAMERA.shape, 3), 90, "u1"))
    camera = saved(folder / "camera.yaml", YAML)
    return folder / "depth", "--color", folder / "rgb", "--calibration", camera, "--format", "png", "-o", folder / "out"


def exported_poses(folder):
    return np.array([frame["world_from_frame"] for frame in json.loads((folder / "frames.json").read_text())["frames"]])


TIMED, COUNTED, PATH = [f"{START_S}.{n}00" for n in range(3)], "012", [pose_at(n / 10) for n in range(3)]


@pytest.mark.parametrize(
    ("names", "text"),
    [(TIMED, tum(np.arange(-0.03, 0.3, 0.04))), (COUNTED, tum([0, 0.1, 0.2], 0)), (TIMED, kitti(PATH))],
    ids=["TUM's by time", "TUM's in order", "KITTI's"],
)
def test_frames_get_their_poses_and_the_nerfstudio_export(cli, tmp_path, names, text):
    said = cli("run", *room_frames(tmp_path, names), "--poses", saved(tmp_path / "poses.txt", text))
    assert exported_poses(tmp_path / "out") == pytest.approx(np.array(PATH), abs=1e-4)
    assert len(json.loads((tmp_path / "out/transforms.json").read_text())["frames"]) == 3 and "ns-train" in said


@pytest.mark.parametrize(
    ("names", "text", "words"),
    [
        (COUNTED, kitti(PATH[:2]), "2 poses for 3 frames"),
        (COUNTED, tum([0, 0.1, 0.2, 0.3]), "4 poses for 3 frames"),
        (TIMED, tum([0, 0.1, 0.2], 0), "3 of 3 have no pose"),
        (TIMED, tum([0, 0.1]), "1 of 3 have no pose"),
        (TIMED, tum([0, 1]), "2 of 3 have no pose"),
        (COUNTED, kitti(np.linalg.inv(PATH)), "the inverse"),
        (COUNTED, kitti(PATH @ np.diag([1, -1, -1, 1])), "OpenGL"),
        (COUNTED, kitti(PATH @ BODY_FROM_OPTICAL.T), "x axis is forward"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_poses_that_do_not_fit_the_frames_are_refused(cli, tmp_path, names, text, words):
    assert words in cli("run", *room_frames(tmp_path, names), "--poses", saved(tmp_path / "poses.txt", text), status=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0 0 0 0 0 1", "has 7 values"),
        (tum([0, 0.1]).replace(".", ","), "Line 2 must be 8 numbers"),
        (tum([0.1, 0]), "line 3 is not later"),
        ("1 0 0 0 0 0 0 9", "unit quaternion"),
        (kitti([2 * PATH[0]]), "Line 1 holds no rotation"),
    ],
    ids=range(5),
)
def test_a_bad_line_is_named(text, words):
    with pytest.raises(BadInputError, match=words):
        parse_trajectory(text)


def test_a_table_s_own_order_of_the_quaternion_and_its_nanoseconds_are_followed():
    trajectory = parse_trajectory(f"time,x,y,z,qw,qx,qy,qz\r\n{START_S}500000000,0,0,1,0.5,-0.5,0.5,-0.5\r\n")
    assert trajectory.world_from_sensor[0] == pytest.approx(PATH[0]) and trajectory.times_s - START_S == pytest.approx(
        0.5
    )


@pytest.mark.parametrize("whose", ["LiDAR", "KITTI's camera"])
def test_a_lidar_remembers_by_its_own_poses_and_by_those_of_kitti_s_camera(cli, tmp_path, whose):
    path, first_camera_from_lidar = np.tile(np.eye(4), (3, 1, 1)), np.vstack([RECTIFIED, [0, 0, 0, 1]])
    path[:, 0, 3] = 0, 0.6, 1.2
    for index, x in enumerate(path[:, 0, 3]):
        shapes = [GROUND, *(one._replace(centre=np.subtract(one.centre, (x, 0, 0))) for one in (WALL, BOX))]
        saved(tmp_path / f"velodyne/{START_S + index / 2}.npy", scan(shapes, columns=360).T)
    given = path if whose == "LiDAR" else path @ np.linalg.inv(first_camera_from_lidar)
    poses = saved(tmp_path / "00.txt", kitti(given))
    options = ["--calibration", saved(tmp_path / "calib.txt", lines(S_rect_02=[320, 240], P2=P, Tr=RECTIFIED))]
    cli("run", tmp_path / "velodyne", *options, "--poses", poses, "-o", tmp_path / "bag", "--memory-s", 2)
    sent = [pose_of(link_of(message.transforms[0])) for message in read_bag(tmp_path / "bag")["/tf"]]
    assert np.array(sent) == pytest.approx(path, abs=1e-5)
    (status,) = read_bag(tmp_path / "bag")["/diagnostics"][-1].status
    assert {pair.key: pair.value for pair in status.values}["memory"] == IN_USE
