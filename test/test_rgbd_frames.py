import numpy as np
import pytest
from making import (
    BOX,
    CAMERA,
    ENCODER,
    SECOND,
    T0,
    WALL,
    assemble,
    floats,
    frames_and_notes,
    image,
    info,
    newest,
    optical_at,
    publication_of,
    rgbd_assembler,
    transform,
)

from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.pipeline.outputs import IMAGE_OUTPUTS, OUTPUT_TYPES, Outputs
from depth_completion_ros.simulation.demo import sensors

MILLISECOND = SECOND // 1000


def depth(stamp=T0, frame="camera_optical", shape=CAMERA.shape):
    return "depth", image(np.full(shape, 2000, np.uint16), "16UC1", frame, stamp)


def colour(level=7, stamp=T0, shape=CAMERA.shape):
    return "color", image(np.full((*shape, 3), level, np.uint8), "rgb8", stamp=stamp)


COLOUR_INFO = ("color_camera_info", info())


def test_the_nearest_colour_is_paired():
    colours = [colour(step, T0 + (33 * step - 60) * MILLISECOND) for step in range(4)]
    assert assemble(rgbd_assembler(), COLOUR_INFO, *colours, depth()).rgb.max() == 2


def test_depth_waits_for_colour_that_is_on_its_way():
    assembler = rgbd_assembler()
    for role, message in (COLOUR_INFO, colour(1, T0 - 33 * MILLISECOND), depth()):
        assembler.receive(role, message, 0.0)
    assert newest(assembler, 0.01) is None
    assembler.receive(*colour(2), 0.02)
    assert newest(assembler, 0.02).frames[0].rgb.max() == 2


def test_slow_streams_are_paired_when_depth_comes_first():
    assembler = rgbd_assembler()
    assembler.offered = {"color", "color_camera_info"}
    for step in range(4):
        stamp, now_s, camera = T0 + 2 * step * SECOND, 2.0 * step, Camera(320, 240, 200.0 + step, 200.0, 160, 120)
        for pair in (depth(stamp), colour(step, stamp), ("color_camera_info", info(camera, stamp=stamp))):
            assert newest(assembler, now_s) is None
            assembler.receive(*pair, now_s)
        (frame,) = newest(assembler, now_s).frames
        assert (frame.rgb.max(), frame.camera) == (step, camera)


def test_exact_pairing_takes_no_other_stamp_and_names_the_offset():
    (frame,), notes = frames_and_notes(
        rgbd_assembler(sync_tolerance_s=0), COLOUR_INFO, colour(stamp=T0 + 3 * MILLISECOND), depth()
    )
    assert frame.rgb is None and "+0.003 s" in notes[0]


def test_when_colour_stops_depth_goes_on_and_soon_stops_waiting():
    assembler = rgbd_assembler()
    assert publication_of(assembler, COLOUR_INFO, colour(), depth()).notes == ()
    assert assemble(assembler, depth(T0 + SECOND), now_s=1.0).rgb is None
    assembler.receive(*depth(T0 + 2 * SECOND), 2.0)
    publication = newest(assembler, 2.0)
    (frame,) = publication.frames
    assert frame.rgb is None and "no colour is coming on /color" in publication.notes[0]


def test_a_run_of_late_colour_is_waited_for_and_not_blamed_on_the_driver():
    assembler, stamps = rgbd_assembler(), range(T0, T0 + SECOND, SECOND // 5)
    assert publication_of(assembler, COLOUR_INFO, colour(), depth()).notes == ()
    (note,) = publication_of(assembler, depth(stamps[1]), now_s=0.2).notes
    assert "raise max_wait_s" in note and "synchronise" not in note
    assembler.receive(*depth(stamps[4]), 0.8)
    assert newest(assembler, 0.8) is None
    assembler.receive(*colour(4, stamps[4]), 0.9)
    assert newest(assembler, 0.9).frames[0].rgb.max() == 4


def test_two_names_for_one_frame_are_accepted():
    same_place = ("tf_static", transform("camera_optical", "depth_optical", np.eye(4)))
    frame = assemble(rgbd_assembler(), same_place, COLOUR_INFO, colour(), depth(frame="depth_optical"))
    assert frame.rgb is not None and (frame.measured == 2).all()


def test_larger_colour_of_the_same_view_is_scaled_to_the_depth():
    infos = ("depth_camera_info", info()), ("color_camera_info", info(CAMERA.resized(1280, 960)))
    frame = assemble(rgbd_assembler(), *infos, colour(shape=(960, 1280)), depth())
    assert frame.measured.shape == frame.rgb.shape[:2] == CAMERA.shape


@pytest.mark.parametrize("calibrated", [True, False])
def test_the_outputs_take_the_colours_size_when_asked_and_keep_it_when_colour_stops(rgbd, calibrated):
    assembler, large = rgbd_assembler(output_size="color"), CAMERA.resized(1280, 960)
    infos = [("depth_camera_info", info()), ("color_camera_info", info(large))] * calibrated
    first = assemble(assembler, *infos, colour(99, shape=large.shape), depth())
    for frame in (first, assemble(assembler, depth(T0 + 9 * SECOND), now_s=9)):
        messages = dict(Outputs(frame, rgbd).messages(ENCODER, OUTPUT_TYPES))
        assert frame.camera == (large if calibrated else None)
        assert {floats(messages[f"{name}/image"]).shape for name in IMAGE_OUTPUTS} == {large.shape}
        assert (floats(messages["depth/image"]) == 2).all()


def test_coarse_unaligned_depth_gets_the_images_edges(rgbd):
    coarse, fine = Camera(160, 120, 80.0, 80.0, 79.5, 59.5), Camera(640, 480, 400.0, 400.0, 319.5, 239.5)
    colour_pose, depth_pose = optical_at(3, 0, 1), optical_at(3, 0.03, 1)
    truth, measured = (
        sensors.render([WALL, BOX], fine, colour_pose)[0],
        sensors.render([WALL, BOX], coarse, depth_pose)[0],
    )
    photo = np.where((truth < 5)[..., None], np.uint8([200, 40, 40]), np.uint8([120, 120, 120]))
    frame = assemble(
        rgbd_assembler(),
        ("tf_static", transform("camera_optical", "depth_optical", np.linalg.inv(colour_pose) @ depth_pose)),
        ("color_camera_info", info(fine)),
        ("depth_camera_info", info(coarse, "depth_optical")),
        ("color", image(photo, "rgb8")),
        ("depth", image(measured, "32FC1", "depth_optical")),
    )
    published, known = frame.complete(rgbd).depth, truth > 0
    ours, blocks = (np.sum(np.abs(one[known] / truth[known] - 1) > 0.1) for one in (published, frame.measured))
    assert frame.camera == fine and np.isfinite(published[known]).mean() > 0.95 and ours < blocks / 2


@pytest.mark.parametrize(
    ("noise", "settings", "is_named"), [(0, {}, True), (0.01, {}, False), (0, {"max_range_m": 7}, False)]
)
def test_a_simulators_far_clip_is_named_once(caplog, noise, settings, is_named):
    scene = np.minimum(np.linspace(20, 1, 240)[:, None], 8) * np.random.default_rng(0).normal(1, noise, CAMERA.shape)
    assembler = rgbd_assembler(use_color=False, **settings)
    for step in range(2):
        assemble(assembler, ("depth", image(scene.astype(np.float32), "32FC1", stamp=T0 + step * SECOND)), now_s=step)
    assert caplog.text.count("max_range_m") == is_named


WIDE = Camera(320, 240, 150.0, 150.0, 160.0, 120.0)


@pytest.mark.parametrize(
    ("messages", "missing"),
    [
        ([COLOUR_INFO, colour(), depth(frame="depth_optical")], "CameraInfo on /depth_camera_info"),
        ([COLOUR_INFO, colour(), depth(shape=(120, 160))], "160x120"),
        ([colour(), depth(shape=(120, 160))], "set output_size to color"),
        (
            [COLOUR_INFO, ("depth_camera_info", info(WIDE, "depth_optical")), colour(), depth(frame="depth_optical")],
            "No transform joins",
        ),
        ([COLOUR_INFO, ("depth_camera_info", info(WIDE, "")), colour(), depth()], "no frame_id"),
        ([("depth_camera_info", info()), depth(shape=(180, 320))], "320x180 but its CameraInfo says 320x240"),
    ],
)
def test_what_cannot_be_registered_is_refused(messages, missing):
    assembler = rgbd_assembler()
    assert assemble(assembler, *messages) is None
    assert missing in assembler.health.last_error


def test_unaligned_depth_is_registered_to_what_the_colour_camera_sees():
    shapes, colour_pose, depth_pose = [WALL, BOX], optical_at(3, 0, 1), optical_at(3, 0.2, 1)
    measured, truth = sensors.render(shapes, WIDE, depth_pose)[0], sensors.render(shapes, CAMERA, colour_pose)[0]
    measured[60:70, 100:110] = np.inf
    assembler = rgbd_assembler()
    mount = ("tf_static", transform("camera_optical", "depth_optical", np.linalg.inv(colour_pose) @ depth_pose))
    unaligned = ("depth", image(measured, "32FC1", "depth_optical"))
    frame = assemble(
        assembler, mount, COLOUR_INFO, ("depth_camera_info", info(WIDE, "depth_optical")), colour(), unaligned
    )
    assert (frame.frame_id, frame.camera) == ("camera_optical", CAMERA)
    known = (frame.measured > 0) & np.isfinite(frame.measured)
    assert known.mean() > 0.9 and np.mean(np.abs(frame.measured - truth)[known] < 0.01) > 0.99
    assert not (frame.measured[truth < 3][1000:-1000] > 3).mean() > 0.005
    assert frame.measured[28, 68] == np.inf

    later = ("depth", image(measured, "32FC1", "depth_optical", T0 + 9 * SECOND))
    assert assemble(assembler, later, now_s=9).camera == CAMERA


def test_the_cloud_has_colour_and_no_flying_pixels(rgbd):
    step = np.where(np.arange(320) < 160, np.float32(2), np.float32(10)) * np.ones((240, 1), np.float32)
    step[:120, 160], step[120:, 155:165] = 6, 0  # the sensor's own flying pixels, and a hole
    rgb = np.where((np.arange(320) < 160)[:, None], np.uint8([200, 10, 30]), np.uint8([20, 90, 220])) * np.ones(
        (240, 1, 1), np.uint8
    )
    frame = assemble(rgbd_assembler(), COLOUR_INFO, ("color", image(rgb, "rgb8")), ("depth", image(step, "32FC1")))
    points = floats(dict(Outputs(frame, rgbd).messages(ENCODER, ["points"]))["points"])
    assert points[20, 35, :3] == pytest.approx([-1, -0.8, 2]) and points[20, 35, 3].view(np.uint32) == 0xC80A1E
    assert ((points[..., 2] > 2.5) & (points[..., 2] < 9)).sum() <= 10


def test_without_calibration_there_are_images_but_no_cloud(rgbd):
    (frame,), notes = frames_and_notes(rgbd_assembler(use_color=False), depth())
    messages = dict(Outputs(frame, rgbd, "16UC1").messages(ENCODER, OUTPUT_TYPES))
    assert "points" not in messages and not messages["depth/camera_info"].k.any()
    assert (messages["depth/image"].data.view(np.uint16) == 2000).all() and "No calibration" in notes[0]


def test_the_network_does_not_run_for_the_sparse_image_alone():
    frame = assemble(rgbd_assembler(use_color=False), depth())
    assert (floats(dict(Outputs(frame, completer=None).messages(ENCODER, ["sparse/image"]))["sparse/image"]) == 2).all()
