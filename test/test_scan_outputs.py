"""The 360-degree cloud and several cameras, through `run` and the assembler that the node shares."""

import numpy as np
import pytest
from making import (
    BOX,
    CAMERA,
    GROUND,
    SECOND,
    T0,
    WALL,
    cloud,
    floats,
    info,
    lidar_recording,
    optical_at,
    read_bag,
    scan,
    transform,
    write_bag,
)

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import camera_roles
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL
from depth_completion_ros.launching.plan import make_plan
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.simulation.demo.recording import placed, rgbd_messages
from depth_completion_ros.simulation.demo.shapes import Shape

BEHIND = Shape((-8.5, 0, 5), (1, 200, 40))
POINTS = scan([GROUND, WALL, BOX, BEHIND])
BOTH = ["--camera-info", "/front/camera_info", "--camera-info", "/back/camera_info"]


def two_cameras(back_frame="back_optical"):
    yield "/tf_static", T0, transform("lidar", "front_optical", optical_at(0.2, 0, 0))
    yield "/tf_static", T0, transform("lidar", "back_optical", np.diag([-1, -1, 1, 1]) @ BODY_FROM_OPTICAL)
    for stamp in (T0, T0 + SECOND // 10):
        yield "/front/camera_info", stamp, info(frame="front_optical", stamp=stamp)
        yield "/back/camera_info", stamp, info(frame=back_frame, stamp=stamp)
        yield "/points", stamp, cloud(POINTS, stamp=stamp, intensity=np.arange(POINTS.shape[1], dtype="u2"))


def run(cli, folder, recording, *options):
    said = cli("run", write_bag(folder / "in", recording), "-o", folder / "out", *options)
    return read_bag(folder / "out"), said


def test_each_camera_gets_its_own_outputs(cli, tmp_path):
    found, _ = run(cli, tmp_path, two_cameras(), *BOTH, "--output-scale", 0.5)
    front, back = (found[f"/siunet/{name}/depth/image"] for name in ("front", "back"))
    assert [len(front), len(back)] == [2, 2] and "/siunet/depth/image" not in found
    assert (front[0].header.frame_id, back[0].header.frame_id) == ("front_optical", "back_optical")
    assert [floats(front[0])[80, 80], floats(back[0])[50, 80]] == pytest.approx([4.8, 8], rel=0.01)
    half = found["/siunet/back/depth/camera_info"][0]
    assert (half.width, half.height, half.k[0], half.k[2]) == (160, 120, 125, (CAMERA.cx + 0.5) / 2 - 0.5)
    assert np.isfinite(floats(found["/siunet/front/dense/image"][0])).all()


def test_a_camera_that_fails_is_named_and_stops_no_other(cli, tmp_path):
    found, said = run(cli, tmp_path, two_cameras("elsewhere"), *BOTH)
    assert len(found["/siunet/front/depth/image"]) == 2 and "No depth for back. No transform joins" in said


def test_the_360_degree_cloud_holds_the_returns_unchanged_and_tells_them_from_the_rest(cli, tmp_path):
    found, _ = run(cli, tmp_path, two_cameras(), "--camera-info", "none", "--scan-voxel-m", 0, "--scan-density", 3)
    message, real = found["/siunet/scan/points"][0], np.flatnonzero(np.isfinite(POINTS[0]))
    fields = dict(zip((field.name for field in message.fields), floats(message).T, strict=True))
    measured = fields["measured"] == 1
    assert message.header.frame_id == "lidar" and 2.3 < len(measured) / len(real) < 3
    assert np.array_equal([fields[axis][measured] for axis in "xyz"], POINTS[:, real])
    assert np.array_equal(fields["intensity"][measured], real) and not fields["uncertainty"][measured].any()
    assert fields["uncertainty"][~measured].min() > 0 and fields["uncertainty"].max() <= 0.1
    ranges = floats(found["/siunet/scan/image"][0])
    assert ranges.shape == (31 * 3 + 1, 720)
    assert [ranges[0, 360], ranges[0, 0]] == pytest.approx(np.array([20, 8]) / np.cos(np.radians(15)), rel=0.01)


def test_depth_comes_at_every_exposure_of_a_moving_camera(cli, tmp_path):
    def recording():
        yield "/tf_static", T0, transform("lidar", "camera_optical", BODY_FROM_OPTICAL)
        for step in range(9):
            stamp, x = T0 + step * SECOND // 30, step / 3
            yield "/tf", stamp, transform("odom", "lidar", placed(x, 0, 0), stamp)
            yield "/camera_info", stamp, info(stamp=stamp)
            if step % 3 == 0:
                yield "/points", stamp, cloud(scan([GROUND, Shape((20.5 - x, 0, 5), (1, 200, 40))]), stamp=stamp)

    found, _ = run(cli, tmp_path, recording(), "--fixed-frame", "odom", "--every-camera-frame", "true")
    depths = found["/siunet/depth/image"]
    assert [one.header.stamp.nanosec for one in depths] == [step * SECOND // 30 for step in range(9)]
    assert [floats(one)[100, 160] for one in depths] == pytest.approx(20 - np.arange(9) / 3, abs=0.05)
    assert len(found["/siunet/scan/points"]) == 3
    assert "needs a camera_info, and a fixed_frame" in cli(
        "run", tmp_path / "in", "-o", tmp_path / "other", "--every-camera-frame", "true", status=1
    )


def test_an_image_model_still_goes_through_projection(cli, tmp_path):
    found, _ = run(cli, tmp_path, two_cameras(), *BOTH, "--model", "lidar_points")
    assert floats(found["/siunet/back/dense/image"][0])[100, 160] == pytest.approx(8, rel=0.02)
    assert "/siunet/scan/points" not in found


@pytest.mark.parametrize("command", [["run", "-o"], ["evaluate", "--json"]])
def test_a_model_for_the_other_sensor_is_refused(cli, tmp_path, command):
    bags = {"rgbd": lidar_recording(1), "lidar": rgbd_messages(bag_encoder(), 1, CAMERA)}
    for model, recording in bags.items():
        bag = write_bag(tmp_path / model, recording)
        assert f"'{model}' is for a" in cli(*command, tmp_path / "out", bag, "--model", model, status=1)


@pytest.mark.parametrize(
    ("topics", "names"),
    [
        (["/front/camera_info", "back/camera_info"], ["front", "back"]),
        (["/rig/cam/left/camera_info", "/rig/cam/right/color/camera_info"], ["left", "right_color"]),
        (["/camera_info", "/left_camera_info"], ["camera", "left"]),
    ],
)
def test_cameras_are_named_by_what_tells_their_topics_apart(topics, names):
    assert camera_roles(topics) == {f"{name}/camera_info": topic for name, topic in zip(names, topics, strict=True)}
    with pytest.raises(BadInputError, match="Give each camera once"):
        camera_roles(topics * 2)


def test_the_launch_file_takes_several_cameras_and_shows_the_first():
    plan = make_plan("siunet", {"camera_info": "/front/camera_info,/back/camera_info", "rviz": "true"}, {}, {})
    assert plan.settings["camera_info_topics"] == "/front/camera_info,/back/camera_info" and not plan.remappings
    assert "/siunet/front/" in plan.rviz_config and "siunet_front_view" in plan.rviz_config
