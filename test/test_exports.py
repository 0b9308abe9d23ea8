"""`run --format`: what other tools will make of the files is held against the scene's geometry."""

import json
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from making import (
    CAMERA,
    GROUND,
    SECOND,
    T0,
    cloud,
    image,
    info,
    lidar_recording,
    optical_at,
    scan,
    transform,
    unpacked,
    write_bag,
)
from scipy.spatial.transform import Rotation

from depth_completion_ros.simulation.demo.recording import placed
from depth_completion_ros.simulation.demo.shapes import Shape

RED = np.full((240, 320, 3), (200, 10, 20), np.uint8)


def drive(world="odom"):
    """Towards a wall at x = 20, 1 m a sweep. TF comes late, and between the sweeps."""
    yield "/tf_static", T0, transform("lidar", "camera_optical", optical_at(0.5, 0, 0))
    for x in range(3):
        stamp = T0 + x * SECOND // 10
        yield "/camera_info", stamp, info(stamp=stamp)
        yield "/image_rect", stamp, image(RED, "rgb8", stamp=stamp)
        yield "/points", stamp, cloud(scan([GROUND, Shape((20.5 - x, 0, 5), (1, 200, 40))]), stamp=stamp)
    for x in (-0.5, 0.5, 1.5, 2.5) if world else ():
        yield "/tf", T0 + SECOND, transform(world, "lidar", placed(x, 0, 1.5), T0 + round(x * SECOND / 10))


def exported(cli, folder, recording, *options):
    said = cli("run", write_bag(folder / "in", recording), "-o", folder / "out", *options)
    return folder / "out", json.loads((folder / "out/frames.json").read_text()), said


def read_binary(path):
    """By the two formats' specifications."""
    header, mark, body = path.read_bytes().partition(b"end_header\n" if path.suffix == ".ply" else b"DATA binary\n")
    lines = [line.split() for line in header.decode().splitlines()]
    assert mark
    if path.suffix == ".pcd":
        return np.frombuffer(body, [(name, "<f4") for line in lines if line[0] == "FIELDS" for name in line[1:]])
    kinds = {"float": "<f4", "uchar": "u1"}
    return np.frombuffer(
        body, [(line[2], kinds[line[1]]) for line in lines if line[0] == "property" and len(line) == 3]
    )


def test_pngs_with_their_intrinsics_unit_and_poses_put_the_wall_where_it_is(cli, tmp_path):
    out, index, said = exported(cli, tmp_path, drive(), "--format", "png")
    assert "--depth-unit-scale-factor 0.00390625" in said
    assert (index["format_version"], index["depth_unit_m"], index["world_frame"]) == (1, 1 / 256, "odom")
    trajectory, nerf = np.loadtxt(out / "trajectory.txt"), json.loads((out / "transforms.json").read_text())
    assert trajectory[:, 0] == pytest.approx(T0 / 1e9 + np.arange(3) / 10, abs=1e-6)
    for x, (row, view) in enumerate(zip(trajectory, nerf["frames"], strict=True)):
        units = cv2.imread(str(out / view["depth_file_path"]), -1)
        assert units.dtype == np.uint16 and units[0, 0] == 0
        assert np.array_equal(cv2.imread(str(out / view["file_path"]))[..., ::-1], RED)
        depth_m = units[100, 60] / 256
        expected = [20, 0.4 * (19.5 - x), 1.5 + 0.08 * (19.5 - x)]
        optical = np.array([-0.4, -0.08, 1]) * depth_m
        assert Rotation.from_quat(row[4:]).apply(optical) + row[1:4] == pytest.approx(expected, abs=0.05)
        opengl = np.array([(60.5 - view["cx"]) / view["fl_x"], -(100.5 - view["cy"]) / view["fl_y"], -1]) * depth_m
        assert (view["transform_matrix"] @ np.append(opengl, 1))[:3] == pytest.approx(expected, abs=0.05)
    seed = read_binary(out / nerf["ply_file_path"])
    assert np.mean((abs(seed["x"] - 20) < 0.2) | (abs(seed["z"]) < 0.05)) > 0.98 and (seed["red"] == 200).all()


@pytest.mark.parametrize(("options", "words"), [([], "No poses"), (["--world-frame", "map"], "3 of 3 frames have no")])
def test_without_odometry_there_are_no_poses(cli, tmp_path, options, words):
    out, _, said = exported(cli, tmp_path, drive(None), "--format", "png", "--output-scale", 0.25, *options)
    assert words in said and {path.name for path in out.iterdir()} == {"depth", "color", "camera.yaml", "frames.json"}


def test_the_unit_grows_to_hold_a_later_frame_s_range(cli, tmp_path):
    def recording():
        for step, metres in enumerate((2.0, 100.0)):
            stamp = T0 + step * SECOND
            yield "/depth", stamp, image(np.full((48, 64), metres, "f4"), "32FC1", stamp=stamp)

    out, index, _ = exported(cli, tmp_path, recording(), "--format", "png")
    read = [cv2.imread(str(out / frame["depth"]), -1)[20, 30] * index["depth_unit_m"] for frame in index["frames"]]
    assert read == pytest.approx([2, 100], abs=0.004)
    said = cli("run", tmp_path / "in", "-o", tmp_path / "mm", "--format", "png", "--png-unit-m", 0.001)
    assert "3072 pixels lie beyond 65.5 m" in said and not cv2.imread(str(tmp_path / "mm/depth/000001.png"), -1).any()


def test_layers_tell_measurements_from_fills_and_guesses(cli, tmp_path):
    def recording():
        for step, wall_m in enumerate((4.0, 80.0)):  # the second frame changes the unit of every layer
            depth, stamp = np.full((120, 160), wall_m, "f4"), T0 + step * SECOND
            depth[30:90, 20:60], depth[50:54, 80:84], depth[:, 110:] = 2, 0, 0
            yield "/depth", stamp, image(depth, "32FC1", stamp=stamp)

    out, index, _ = exported(cli, tmp_path, recording(), "--format", "png", "--layers", "all")
    depth, dense, contour, measured, uncertainty = (
        cv2.imread(str(out / index["frames"][0][layer]), -1) * index[unit]
        for layer, unit in (
            *((name, "depth_unit_m") for name in ("depth", "dense", "contour", "measured")),
            ("uncertainty", "uncertainty_unit"),
        )
    )
    assert [measured[52, 82], depth[52, 82], measured[60, 40], depth[60, 155]] == pytest.approx([0, 4, 2, 0], abs=0.05)
    assert dense.min() > 1.5 and 0 < uncertainty[52, 82] < min(0.1, uncertainty[60, 155])
    assert contour[60, 17:23].max() > 1.9 and not contour[60, 30:50].any()
    cli("run", tmp_path / "in", "-o", tmp_path / "some", "--format", "png", "--layers", "contour,uncertainty")
    assert {path.name for path in (tmp_path / "some").iterdir()} == {"contour", "uncertainty", "frames.json"}


@pytest.mark.parametrize("layer", ["depth", "likely", "dense"])
def test_a_cloud_holds_the_layer_that_its_png_does(cli, tmp_path, layer):
    depth = np.full((240, 320), 2000, np.uint16)
    depth[20:220, 100:] = 0
    bag = write_bag(tmp_path / "in", [("/camera_info", T0, info()), ("/depth", T0, image(depth, "16UC1"))])
    cli("run", bag, "-o", tmp_path / "out", "--format", "png", "--layers", layer)
    cli("run", bag, "-o", tmp_path / "a.ply", "--layers", layer)
    units, points = cv2.imread(str(tmp_path / f"out/{layer}/000000.png"), -1), read_binary(tmp_path / "a.ply")
    assert points["z"] == pytest.approx(units[units > 0] / 1000, abs=0.001)
    assert units.all() or layer != "dense"
    assert layer == "depth" or points["measured"].sum() == np.count_nonzero(depth)


def test_nerfstudio_is_told_a_depth_camera_s_own_unit(cli, tmp_path):
    recording = [
        ("/tf", T0, transform("odom", "camera_optical", optical_at(0, 0, 1), T0)),
        ("/color/camera_info", T0, info()),
        ("/depth/camera_info", T0, info()),
        ("/color/image_raw", T0, image(RED, "rgb8")),
        ("/depth/image_raw", T0, image(np.full((240, 320), 2000, "u2"), "16UC1")),
    ]
    out, _, said = exported(cli, tmp_path, recording, "--format", "png")
    assert f"--data {out} nerfstudio-data --depth-unit-scale-factor 0.001\n" in said


@pytest.mark.parametrize("kind", ["ply", "pcd"])
def test_clouds_hold_the_360_degree_cloud_and_the_camera_s_view_in_colour(cli, tmp_path, kind):
    out, index, _ = exported(cli, tmp_path, drive(), "--format", kind, "--start", 0.15)
    whole_scan, view = (read_binary(out / folder / f"000000.{kind}") for folder in ("scan", "points"))
    returns = scan([GROUND, Shape((18.5, 0, 5), (1, 200, 40))])
    assert np.array_equal(whole_scan["x"][whole_scan["measured"] == 1], returns[0, np.isfinite(returns[0])])
    assert np.mean((abs(view["z"] - 17.5) < 0.2) | (abs(view["y"] - 1.5) < 0.05)) > 0.98
    colours = unpacked(view["rgb"]) if kind == "pcd" else np.stack([view[c] for c in ("red", "green", "blue")], 1)
    assert (colours == RED[0, 0]).all() and len(view) < CAMERA.width * CAMERA.height
    assert [frame["world_from_frame"][0][3] for frame in index["frames"]] == pytest.approx([2, 2.5])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "-o", "all.ply"], "holds one frame, and there are more"),
        (["run", "-o", "depth.png"], "name a folder"),
        (["run", "-o", "out", "--format", "png", "--storage", "mcap"], "--storage is for -o with --format bag"),
        (["run", "-o", "out", "--with-color"], "finds no colour image"),
        (["run", "-o", "out", "--video", "out/video.mp4"], "lies in the output"),
        (["run", "-o", "out", "--calibration", "calib.txt"], "a bag has its CameraInfo and TF"),
        (["evaluate", "--kitti-png", "out"], "run BAG -o FOLDER --format png"),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_nothing(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert words in cli(*arguments, write_bag(tmp_path / "in", lidar_recording(2)), status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_hang_up_leaves_no_draft(tmp_path):
    bag = write_bag(tmp_path / "in", lidar_recording(200))
    command = [sys.executable, "-m", "depth_completion_ros", "run", bag, "-o", tmp_path / "out", "--format", "png"]
    # The tests themselves may run under nohup.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        while process.poll() is None and not any(tmp_path.glob(".incomplete-*/out/depth/*")):
            time.sleep(0.02)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 130 and list(tmp_path.iterdir()) == [bag]
