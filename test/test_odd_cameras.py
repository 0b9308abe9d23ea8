"""CameraInfos and camera frames as drivers and simulators fill them in."""

import numpy as np
import pytest
from making import BOX, CAMERA, GROUND, WALL, cloud, info, optical_at, scan
from test_odd_frames import posed, tree

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.pipeline.cameras import CameraReader
from depth_completion_ros.pipeline.messages.calibration import decode_calibration
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.scans.sweep import SweepReader
from depth_completion_ros.settings import LidarSettings

SCAN = scan([GROUND, WALL, BOX], columns=360)


def projection(*last_column):
    return np.column_stack([[[250, 0, 160], [0, 250, 120], [0, 0, 1]], last_column])


def read(message, *links, with_sweep=True, **values):
    """The camera's pose in the frame `lidar`."""
    tf, settings = tree(*links), LidarSettings(**values)
    sweep = SweepReader(tf).read(Cloud(cloud(SCAN)), settings, False) if with_sweep else None
    calibration = CameraReader(tf, "/cam/camera_info").read(message, settings, True, sweep=sweep)
    return tf.lookup("lidar", calibration.frame, 0) @ calibration.frame_from_camera


@pytest.mark.parametrize("rectified", [True, False])
@pytest.mark.parametrize(
    "fields",
    [
        {"k": np.zeros(9)},
        {"k": np.eye(3)},
        {"k": np.full(9, np.nan)},
        {"k": [125, 0, 80, 0, 125, 60, 0, 0, 1]},
        {"p": np.eye(3, 4)},
        {"p": np.full(12, np.nan)},
        {"p": [0] * 10 + [1, 0]},
        {"p": [125, 0, 80, 0, 0, 125, 60, 0, 0, 0, 1, 0]},
    ],
)
def test_the_valid_one_of_k_and_p_is_used(fields, rectified):
    assert decode_calibration(info(**fields), rectified).camera == CAMERA


@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (160, 120), (424, 320)])
def test_a_principal_point_of_another_size_is_refused(size):
    message = info(width=size[0], height=size[1])
    with pytest.raises(BadInputError, match=r"/cam/camera_info: .*centre of a 320x240 image.*check_principal_point"):
        read(message, with_sweep=False)
    assert decode_calibration(message, True, check_principal_point=False).camera.cx == 160


@pytest.mark.parametrize("centre", [(160, 40), (60, 120), (175, 135), (160, -30)])
def test_a_crop_is_no_other_size(centre):
    camera = Camera(320, 240, 250, 250, *centre)
    assert decode_calibration(info(camera), True).camera == camera


LEFT, RIGHT = ("lidar", "cam0", optical_at(0, 0, 0)), ("lidar", "cam1", optical_at(0, -0.12, 0))
THIRD = ("lidar", "cam2", optical_at(0, 0.12, 0))
OURS = [("cam1", "siunet_optical_frame", posed(0.12)), ("siunet_optical_frame", "siunet_view", BODY_FROM_OPTICAL.T)]


@pytest.mark.parametrize(
    ("frame", "links", "settings"),
    [
        ("cam0", [LEFT], {}),
        ("cam0", [LEFT, RIGHT], {}),
        ("cam0", [LEFT, RIGHT, THIRD], {}),
        ("cam1", [LEFT, RIGHT], {}),
        ("cam1", [LEFT, ("cam0", "cam1", posed(0.118))], {}),
        ("cam1", [LEFT, RIGHT, *OURS], {}),
        ("cam1", [RIGHT], {"baseline_source": "tf"}),
        ("cam0", [LEFT, THIRD], {"baseline_source": "camera_info"}),
    ],
)
def test_the_baseline_counts_once(frame, links, settings):
    pose = read(info(frame=frame, p=projection(-250 * 0.12, 0, 0)), *links, **settings)
    assert pose == pytest.approx(optical_at(0, -0.12, 0), abs=0.003)


def test_a_right_cameras_frame_with_a_baseline_in_p_and_no_left_is_asked_about():
    with pytest.raises(BadInputError, match=r"twice.*baseline_source"):
        read(info(frame="right_optical", p=projection(-30, 0, 0)), ("lidar", "right_optical", RIGHT[2]))


@pytest.mark.parametrize("last_column", [(-25, -0.1, 0.9), (-250 * 120, 0, 0), (-8000, 250, -3)])
def test_millimetres_in_p_are_refused_until_p_is_left_out(last_column):
    message = info(frame="cam0", p=projection(*last_column))
    with pytest.raises(BadInputError, match=r"millimetres.*baseline_source"):
        read(message, LEFT)
    assert read(message, LEFT, baseline_source="tf") == pytest.approx(LEFT[2])


BASE = ("base_link", "lidar", posed(z=1.5))


@pytest.mark.parametrize("with_sweep", [True, False])
@pytest.mark.parametrize("frame", ["cam_link", "cam_optical_frame"])
@pytest.mark.parametrize("mount", [posed(0.1), posed(yaw_deg=120), posed(pitch_deg=30)])
def test_an_x_forward_frame_is_refused_whatever_its_name(frame, mount, with_sweep):
    arguments = info(frame=frame), BASE, ("lidar", frame, mount)
    with pytest.raises(BadInputError, match=r"is not optical.*camera_axes"):
        read(*arguments, with_sweep=with_sweep)
    assert read(*arguments, with_sweep=with_sweep, camera_axes="body") == pytest.approx(mount @ BODY_FROM_OPTICAL)


def test_a_frame_with_an_optical_child_is_not_optical_however_it_is_mounted():
    links = ("lidar", "cam_link", posed(pitch_deg=90)), ("cam_link", "cam_optical", BODY_FROM_OPTICAL)
    with pytest.raises(BadInputError, match="'cam_optical' as its optical frame"):
        read(info(frame="cam_link"), *links, with_sweep=False)


@pytest.mark.parametrize("with_sweep", [True, False])
@pytest.mark.parametrize("turn", [{}, {"roll_deg": 90}, {"roll_deg": 180}, {"pitch_deg": -45}, {"pitch_deg": 60}])
def test_optical_frames_pass_however_they_are_turned(turn, with_sweep):
    mount = posed(**turn) @ BODY_FROM_OPTICAL
    assert read(info(frame="cam"), BASE, ("lidar", "cam", mount), with_sweep=with_sweep) == pytest.approx(mount)


def test_a_camera_that_looks_at_the_ceiling_passes_with_the_usual_optical_link():
    links = BASE, ("lidar", "cam_link", posed(pitch_deg=-90)), ("cam_link", "cam", BODY_FROM_OPTICAL)
    assert read(info(frame="cam"), *links)[2, 2] == pytest.approx(1)
