"""Clouds that are not around their origin, or do not look along x."""

import re

import cv2
import numpy as np
import pytest
from making import BOX, CAMERA, GROUND, WALL, cloud, floats, read_bag, scan, transform, write_bag
from scipy.spatial.transform import Rotation
from test_exports import read_binary
from test_file_inputs import XYZ, YAML, pcd, saved

TURN, PLACE = Rotation.from_euler("z", 90, degrees=True), np.array([30, -8, 1.5])


def with_viewpoint(path, points):
    content = pcd(len(points), "binary", points.astype("<f4").tobytes(), "x y z", "4 4 4", "F F F", "1 1 1")
    return saved(path, content.replace(b"0 0 0 1 0 0 0", b"30 -8 1.5 0.70710678 0 0 0.70710678"))


@pytest.mark.parametrize("points", [TURN.apply(XYZ) + PLACE, XYZ], ids=["moved by it", "left around the sensor"])
def test_a_viewpoint_is_the_sensor_s_place_unless_the_points_lie_around_the_origin(cli, tmp_path, points):
    file, camera = with_viewpoint(tmp_path / "a.pcd", points), saved(tmp_path / "camera.yaml", YAML)
    options = ["--calibration", camera, "--camera-pose", "1 0 0 -0.5 0.5 -0.5 0.5"]
    cli("run", file, "-o", tmp_path / "out", "--format", "pcd", *options)
    whole_scan, view = (read_binary(tmp_path / f"out/{folder}/a.pcd") for folder in ("scan", "points"))
    xyz = np.column_stack([whole_scan[axis] for axis in "xyz"])
    assert np.allclose(xyz[whole_scan["measured"] == 1], points, atol=1e-3)
    ground = xyz[whole_scan["measured"] == 0, 2] - points[:, 2].min()
    assert np.count_nonzero(abs(ground) < 0.05) > len(points) / 2
    assert np.median(view["z"][(abs(view["x"]) < 0.3) & (abs(view["y"] - 0.9) < 0.1)]) == pytest.approx(4, abs=0.1)


def test_a_viewer_s_cloud_that_looks_along_minus_z_is_seen_upright(cli, tmp_path):
    depth_m = np.where(np.arange(240)[:, None] < 120, 2.0, 3.0) * np.ones(CAMERA.shape)
    points = CAMERA.back_project(depth_m)[:, ::4, ::2].reshape(3, -1).T * [1, -1, -1]
    cli("run", saved(tmp_path / "a.npy", points), "-o", tmp_path / "out", "--format", "png", "--virtual-width", 160)
    column = cv2.imread(str(tmp_path / "out/depth/a.png"), -1)[:, 80] / 256
    assert column[column > 0][[3, -3]] == pytest.approx([2, 3], abs=0.05)


def test_the_advice_for_a_scanner_that_looks_down_names_angles_that_work(cli, tmp_path):
    points = scan([GROUND, WALL, BOX])
    down = np.eye(4)
    down[:3, :3] = Rotation.from_euler("y", 80, degrees=True).as_matrix()
    sector = cloud(points[:, points[0] > 2 * abs(points[1])])
    stamp = sector.header.stamp.sec * 10**9
    records = [("/tf_static", stamp, transform("base_link", "lidar", down)), ("/points", stamp, sector)]
    bag = write_bag(tmp_path / "in", records)
    advice = re.findall(r"(virtual_\w+) (-?\d+)", cli("run", bag, "-o", tmp_path / "first", "--virtual-width", 160))
    options = [f"--{name.replace('_', '-')}={value}" for name, value in advice]
    said = cli("run", bag, "-o", tmp_path / "out", "--virtual-width", 160, *options)
    assert "100 % of the points are in view" in said and "out of view" not in said
    assert np.isfinite(floats(read_bag(tmp_path / "out")["/siunet/depth/image"][0])).mean() > 0.2
