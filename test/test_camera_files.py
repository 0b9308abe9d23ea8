"""A depth camera's loose files: its images, its organised clouds and the names that pair them."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from making import floats, read_bag
from test_file_inputs import ORGANISED, RECTIFIED, XYZI, YAML, K, P, lines, pcd, saved

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.recordings.loose_files.calibration import calibration_files, read_calibration
from depth_completion_ros.recordings.loose_files.clouds import read_cloud
from depth_completion_ros.recordings.loose_files.organised import camera_of
from depth_completion_ros.recordings.loose_files.pairing import by_stamp, colours_by_stamp

D = [-0.1, 0.02, 0.001, 0.002, 0.0]
DEPTH_M = np.where(np.arange(320) < 160, 2.0, 3.0) * np.ones((240, 1))
DEPTH_M[102:105, 102:105] = 0


@pytest.mark.parametrize(("name", "kind"), [("a.tiff", "u2"), ("a.tif", "f4"), ("a.pgm", "u2")])
def test_depth_is_read_from_tiff_and_pgm_and_an_assumed_unit_is_said(cli, tmp_path, name, kind):
    file = saved(tmp_path / name, (DEPTH_M * (1000 if kind == "u2" else 1)).astype(kind))
    colour_image = saved(tmp_path / "colour.ppm", np.full((240, 320, 3), 90, "u1"))
    said = cli("run", file, "--color", colour_image, "-o", tmp_path / "out", "--format", "png")
    assert cv2.imread(str(tmp_path / "out/depth/a.png"), -1)[103, [103, 300]] == pytest.approx([2000, 3000], rel=0.01)
    assert (tmp_path / "out/color/a.png").exists()
    assert ("millimetres, which puts its median at 3 m" in said and "--depth-unit-m" in said) == (kind == "u2")


def test_kitti_s_crop_is_refused_with_the_whole_image_s_calibration_and_takes_its_own(cli, tmp_path):
    whole = np.array([[721.5, 0, 609.6, 0], [0, 721.5, 172.9, 0], [0, 0, 1, 0]])
    crop = saved(tmp_path / "raw/drive_02_velodyne_raw_05_image_02.png", np.eye(352, 1216, dtype="u2") * 2560)
    arguments = ["run", crop, "-o", tmp_path / "out", "--depth-unit-m", 1 / 256, "--calibration"]
    assert "a crop of KITTI's" in cli(*arguments, saved(tmp_path / "calib.txt", lines(P2=whole)), status=1)
    own = [
        saved(tmp_path / f"intrinsics/drive_02_image_0{n}_image_02.txt", lines("", **{"": whole[:, :3]}))
        for n in (4, 5)
    ]
    assert calibration_files(own[0].parent, [crop]) == {crop: (own[1],)}
    assert read_calibration(own[1:], 2).k[1, 2] == 172.9


def organised_pcd(path, axes=np.eye(3), distortion=None):  # noqa: B008
    """Its left half is red. OpenCV gives the rays."""
    pixels = np.indices((240, 320), "f4")[::-1].reshape(2, -1).T.copy()
    rays = cv2.undistortPoints(pixels[:, None], K.astype(float), distortion)[:, 0]
    rows = np.zeros(len(rays), [("xyz", "<f4", 3), ("rgb", "<u4")])
    depth_m = np.where(DEPTH_M > 0, DEPTH_M, np.nan).reshape(-1, 1)
    rows["xyz"] = np.insert(rays, 2, 1, axis=1) * depth_m @ np.transpose(axes)
    rows["rgb"] = np.where(pixels[:, 0] < 160, 0xC80A14, 0x646464)
    return saved(path, pcd(len(rows), "binary", rows.tobytes(), "x y z rgb", height=240))


def test_an_organised_cloud_is_completed_as_a_depth_image_with_its_colour(cli, tmp_path):
    file = organised_pcd(tmp_path / "a.pcd")
    cli("run", file, "-o", tmp_path / "out", "--with-color")
    found = read_bag(tmp_path / "out")
    assert floats(found["/den/depth/image"][0])[103, [103, 300]] == pytest.approx([2, 3], rel=0.01)
    assert found["/den/depth/camera_info"][0].k == pytest.approx(K.ravel(), abs=0.01)
    assert found["/den/color/image"][0].data[:3].tolist() == [200, 10, 20]


@pytest.mark.parametrize(
    ("axes", "distortion"),
    [(np.diag([1, -1, -1]), None), ([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], None), (np.eye(3), np.array(D))],
    ids=["OpenGL's axes", "x forward", "a lens"],
)
def test_an_organised_cloud_shows_its_camera(tmp_path, axes, distortion):
    cloud = read_cloud(organised_pcd(tmp_path / "a.pcd", axes, distortion))
    found = camera_of(cloud)
    assert [found.camera.fx, found.camera.cy] == pytest.approx([250, 120], abs=0.5)
    assert np.allclose(np.nan_to_num(found.depth(cloud)), DEPTH_M)


@pytest.mark.parametrize("columns", [slice(None), slice(320, 400)], ids=["circle", "sector"])
def test_a_lidar_s_organised_cloud_shows_none(tmp_path, columns):
    assert camera_of(read_cloud(saved(tmp_path / "a.npy", ORGANISED.reshape(32, 720, 3)[:, columns]))) is None


def paired(frames, colours, in_order=False):
    """Each frame's colour image."""
    stamped = by_stamp([Path(f"{name}.png") for name in frames])
    found = colours_by_stamp([Path(f"{name}.jpg") for name in colours], stamped, in_order)
    return [found[stamp].stem if stamp in found else None for stamp in stamped]


@pytest.mark.parametrize(
    ("frames", "colours", "expected"),
    [
        ("0 1 3", "1 2 3", [None, "1", "3"]),
        ("d_1 d_2 d_10", "rgb001 rgb003 rgb010", ["rgb001", None, "rgb010"]),
        ("lidar1_7 lidar1_8", "cam0_6 cam0_7 cam0_8", ["cam0_7", "cam0_8"]),
        ("bed_depth sofa_depth", "sofa_rgb table_rgb", [None, "sofa_rgb"]),
        ("a_1700000000100.25 a_1700000000200.25", "b_1700000000.20025", [None, "b_1700000000.20025"]),
        ("1700000000_9 1700000000_10", "1700000002_9 1700000002_10", ["1700000002_9", "1700000002_10"]),
    ],
)
def test_a_frame_gets_its_own_colour_image_or_none(frames, colours, expected):
    assert paired(frames.split(), colours.split()) == expected


@pytest.mark.parametrize("colours", ["1 2 3", "c_1 c_2 c_3", "200 201 202"])
def test_counters_that_start_apart_are_paired_only_on_the_user_s_word(colours):
    with pytest.raises(BadInputError, match="--color-in-order"):
        paired(["0", "1", "2"], colours.split())
    assert paired(["0", "1", "2"], colours.split(), in_order=True) == colours.split()


@pytest.mark.parametrize("sensor", ["LiDAR", "depth camera"])
def test_a_lost_colour_image_is_not_replaced_by_one_that_lies_within_the_tolerance(cli, tmp_path, sensor):
    names = ["0", "1", "2"] if sensor == "LiDAR" else [f"run_{1700000000000 + 33 * step}" for step in range(3)]
    for name in names:
        content = XYZI[::4].tobytes() if sensor == "LiDAR" else (DEPTH_M * 1000).astype("u2")
        saved(tmp_path / f"in/{name}.{'bin' if sensor == 'LiDAR' else 'png'}", content)
    for name in names[::2]:
        saved(tmp_path / f"color/{name}.jpg", np.full((240, 320, 3), 90, "u1"))
    camera = (
        saved(tmp_path / "calib.txt", lines(P2=P, Tr=RECTIFIED))
        if sensor == "LiDAR"
        else saved(tmp_path / "a.yaml", YAML)
    )
    options = ["--color", tmp_path / "color", "--calibration", camera, "--format", "png"]
    cli("run", tmp_path / "in", "-o", tmp_path / "out", *options)
    assert sorted(path.stem for path in (tmp_path / "out/color").iterdir()) == names[::2]
