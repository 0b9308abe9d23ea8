import numpy as np
import pytest
from making import SECOND, T0

from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.limits import MAX_TF_FRAMES
from depth_completion_ros.geometry.transforms import Link, TransformBuffer


def link(parent, child, x=0.0, yaw_deg=0.0):
    half = np.radians(yaw_deg) / 2
    return Link(parent, child, (x, 0, 0, 0, 0, np.sin(half), np.cos(half)))


@pytest.fixture
def robot():
    """It drives 2 m and turns a quarter in a second, with two sensors on it."""
    tf = TransformBuffer()
    tf.add(link("base", "lidar", 1), None)
    tf.add(link("base", "camera", 3, 90), None)
    tf.add(link("odom", "base"), T0)
    tf.add(link("odom", "base", 2, 90), T0 + SECOND)
    return tf


def test_siblings_need_no_moving_link(robot):
    assert robot.lookup("camera", "lidar", 5) @ [0, 0, 0, 1] == pytest.approx([0, 2, 0, 1])
    assert robot.lookup_static("camera", "lidar") is not None and robot.lookup_static("odom", "lidar") is None


def test_moving_links_are_interpolated(robot):
    assert robot.lookup("odom", "lidar", T0 + SECOND // 2)[:3, 3] == pytest.approx([1 + 0.5**0.5, 0.5**0.5, 0])
    assert robot.lookup("odom", "lidar", T0 + SECOND)[:3, 3] == pytest.approx([2, 1, 0])


def test_there_is_no_extrapolation(robot):
    with pytest.raises(NotReadyError, match=r"ends 0\.500 s before"):
        robot.lookup("odom", "lidar", T0 + 3 * SECOND // 2)


def test_a_missing_link_names_both_frames_and_the_known_ones(robot):
    with pytest.raises(NotReadyError, match=r"'lidar' and 'radar'.*base, camera, lidar, odom"):
        robot.lookup("radar", "lidar", T0)


def test_a_clock_jump_forgets_moving_links_only(robot):
    robot.clock_jumped_to(T0)
    assert robot.lookup("base", "lidar", T0)[0, 3] == 1
    with pytest.raises(NotReadyError):
        robot.lookup("odom", "base", T0)
    robot.add(link("odom", "base", 7), T0)
    assert robot.lookup("odom", "base", T0)[0, 3] == 7


@pytest.mark.parametrize("placement", [(0,) * 7, (np.nan, 0, 0, 0, 0, 0, 1)])
def test_an_invalid_transform_is_refused(placement):
    with pytest.raises(BadInputError, match="unit quaternion"):
        TransformBuffer().add(Link("a", "b", placement), None)


def test_a_loop_does_not_hang(robot):
    robot.add(link("lidar", "odom"), None)
    with pytest.raises(NotReadyError):
        robot.lookup("radar", "lidar", T0)


def test_ever_new_frames_do_not_crowd_out_the_robot(robot):
    for number in range(MAX_TF_FRAMES + 10):
        robot.add(link("odom", f"track_{number}"), T0 - SECOND + number)
    assert robot.lookup("odom", "lidar", T0)[0, 3] == 1
    with pytest.raises(NotReadyError):
        robot.lookup("odom", "track_0", 0)
