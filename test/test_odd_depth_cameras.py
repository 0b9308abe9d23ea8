"""Depth cameras with odd units, calibrations and frames."""

import numpy as np
import pytest
from making import (
    BOX,
    CAMERA,
    GROUND,
    SECOND,
    T0,
    WALL,
    assemble,
    frames_and_notes,
    image,
    info,
    optical_at,
    pose_of,
    rgbd_assembler,
    transform,
    write_bag,
)
from test_odd_cameras import projection
from test_odd_frames import posed

from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.simulation.demo import sensors

SHAPES, WIDE = [GROUND, WALL, BOX], Camera(320, 240, 150.0, 150.0, 160.0, 120.0)
TRUTH = sensors.render(SHAPES, CAMERA, optical_at(3, 0, 1))[0]
FROM_THE_LEFT = sensors.render(SHAPES, WIDE, optical_at(3, 0.1, 1))[0]
UNCALIBRATED = {"k": np.zeros(9), "p": np.zeros(12)}


def depth(values=TRUTH, frame="camera_optical"):
    return "depth", image(values, {4: "32FC1", 8: "64FC1"}[values.itemsize], frame)


def colour(frame="camera_optical", shape=CAMERA.shape):
    return "color", image(np.zeros((*shape, 3), np.uint8), "rgb8", frame)


def refusal(*messages, **settings):
    assembler = rgbd_assembler(**settings)
    assert assemble(assembler, *messages) is None
    return assembler.health.last_error


def shows_the_truth(frame):
    known = frame.measured > 0
    return known.mean() > 0.9 and np.mean(np.abs(frame.measured / TRUTH - 1)[known] < 0.03) > 0.97


@pytest.mark.parametrize(
    ("values", "unit_m"),
    [(TRUTH * 1000, 0.001), (np.float64(TRUTH) * 200, 0.01), (np.rint(TRUTH * 40), 0.001), (TRUTH * 0 + 2000, 0.001)],
)
def test_float_depth_in_a_smaller_unit_is_refused_until_it_is_named(values, unit_m):
    assert "millimetres" in (said := refusal(depth(values))) and "float_depth_unit_m" in said
    frame = assemble(rgbd_assembler(float_depth_unit_m=unit_m), depth(values))
    assert np.allclose(frame.measured, values * unit_m)


def test_a_simulators_sky_and_a_drones_view_are_metres():
    sky = np.where(np.arange(240)[:, None] < 220, np.float32(1000), TRUTH)
    for values in (sky, TRUTH * 8, TRUTH * 0 + 100):
        assert np.array_equal(assemble(rgbd_assembler(), depth(values)).measured, values)


def test_truth_in_float_millimetres_is_refused(cli, tmp_path):
    bag = write_bag(tmp_path / "in", [("/depth", T0, depth()[1]), ("/truth", T0, depth(TRUTH * 1000)[1])])
    assert "--truth /truth seems to be in millimetres" in cli("evaluate", bag, "--truth", "/truth", status=1)


@pytest.mark.parametrize("bad", ["color", "depth"])
@pytest.mark.parametrize(
    "fields",
    [UNCALIBRATED, {"k": np.eye(3), "p": np.eye(3, 4)}, {"width": 640, "height": 480}, {"width": 0}, {"height": 180}],
)
def test_with_registered_depth_one_usable_calibration_is_enough(bad, fields):
    infos = [(f"{role}_camera_info", info(**fields if role == bad else {})) for role in ("color", "depth")]
    (frame,), notes = frames_and_notes(rgbd_assembler(), *infos, colour(), depth())
    assert (frame.camera, notes) == (CAMERA, ()) and frame.rgb is not None


def test_larger_uncalibrated_colour_in_the_depths_frame_is_scaled():
    infos = ("depth_camera_info", info()), ("color_camera_info", info(**UNCALIBRATED))
    assert assemble(rgbd_assembler(), *infos, colour(shape=(480, 640)), depth()).rgb.shape == (240, 320, 3)


MOUNT = transform("camera_optical", "depth_optical", posed(-0.1))


@pytest.mark.parametrize("bad", ["color", "depth"])
def test_unregistered_depth_needs_both_and_the_refusal_names_the_camera(bad):
    infos = {"color": info(), "depth": info(WIDE, "depth_optical")}
    infos[bad].k, infos[bad].p = UNCALIBRATED.values()
    messages = [("tf_static", MOUNT), *((f"{role}_camera_info", one) for role, one in infos.items())]
    said = refusal(*messages, colour(), depth(FROM_THE_LEFT, "depth_optical"))
    assert said.startswith(f"/{bad}_camera_info: The camera is uncalibrated")


def unregistered(mount, depth_frame="depth_optical", colour_frame="camera_optical", **colour_fields):
    infos = (
        ("depth_camera_info", info(WIDE, depth_frame)),
        ("color_camera_info", info(frame=colour_frame, **colour_fields)),
    )
    return mount, *infos, colour(), depth(FROM_THE_LEFT, "depth_optical")


def test_camera_infos_without_frames_take_their_images():
    frame = assemble(rgbd_assembler(), *unregistered(("tf_static", MOUNT), "", ""))
    assert frame.frame_id == "camera_optical" and shows_the_truth(frame)


def test_a_mount_that_was_sent_once_on_tf_registers():
    once = ("tf", transform("camera_optical", "depth_optical", posed(-0.1), T0 - 60 * SECOND))
    assert shows_the_truth(assemble(rgbd_assembler(), *unregistered(once)))


def test_a_baseline_in_both_tf_and_p_counts_once():
    messages = unregistered(("tf_static", MOUNT), p=projection(-250 * 0.1, 0, 0))
    frame = assemble(rgbd_assembler(image_geometry="rectified"), *messages)
    assert frame.frame_id == "camera_optical" and shows_the_truth(frame)


def test_a_mount_in_millimetres_is_refused():
    assert "in millimetres" in refusal(
        *unregistered(("tf_static", transform("camera_optical", "depth_optical", posed(-100))))
    )


@pytest.mark.parametrize("name", ["cam_link", "cam_optical_frame"])
def test_an_x_forward_frame_is_refused_until_it_is_declared(name):
    infos = [(f"{role}_camera_info", info(frame=name)) for role in ("color", "depth")]
    messages = ("tf_static", transform("base_link", name, posed(0.1))), *infos, colour(name), depth(frame=name)
    assert f"'{name}' is not optical" in refusal(*messages)
    frame = assemble(rgbd_assembler(camera_axes="body"), *messages)
    assert (frame.links[0].parent, frame.links[0].child) == (name, frame.frame_id)
    assert pose_of(frame.links[0]) == pytest.approx(BODY_FROM_OPTICAL) and np.array_equal(frame.measured, TRUTH)
