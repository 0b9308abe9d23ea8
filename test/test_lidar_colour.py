"""A LiDAR's outputs with its cameras' colour images, and the preview."""

import base64
import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from making import (
    BOX,
    CAMERA,
    ENCODER,
    GROUND,
    SECOND,
    T0,
    WALL,
    assemble,
    cloud,
    floats,
    image,
    info,
    lidar_recording,
    optical_at,
    scan,
    transform,
    unpacked,
    write_bag,
)
from test_scan_outputs import BOTH, run, two_cameras

from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL
from depth_completion_ros.geometry.lens import Lens
from depth_completion_ros.launching.plan import make_plan
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.outputs import Outputs
from depth_completion_ros.pipeline.scans.assembler import LidarAssembler
from depth_completion_ros.settings import LidarSettings

RED, GREEN, GREY = (200, 0, 0), (0, 200, 0), (128, 128, 128)
POINTS = scan([GROUND, WALL, BOX])


def plain(colour, **header):
    return image(np.full((240, 320, 3), colour, np.uint8), "rgb8", **header)


def with_colour(recording, lag_ns=0, **colours):
    for topic, stamp, message in recording:
        yield topic, stamp, message
        for name, colour in colours.items() if topic == "/points" else ():
            yield f"/{name}", stamp + SECOND // 50, plain(colour, stamp=stamp + lag_ns)


def frame_with(*pairs, topic="/image_rect", **settings):
    topics = {"points": "/points", "camera_info": "/camera_info", "color": topic}
    assembler = LidarAssembler(LidarSettings(use_camera_info=True, **settings), "/siunet", topics, Health())
    mount = "tf_static", transform("lidar", "camera_optical", BODY_FROM_OPTICAL)
    return assemble(assembler, mount, *pairs, ("points", cloud(POINTS))), assembler.health


def test_each_camera_takes_the_image_in_its_place_and_colours_what_it_sees_of_the_360_degree_cloud(cli, tmp_path):
    recording = with_colour(two_cameras(), a=GREEN, b=RED)
    found, _ = run(cli, tmp_path, recording, *BOTH, "--color", "/b", "--color", "/a", "--with-color")
    for name, colour in (("front", RED), ("back", GREEN)):
        assert (unpacked(floats(found[f"/siunet/{name}/points"][0])[..., 3]) == colour).all()
        carried, depth = (found[f"/siunet/{name}/{kind}/image"][1] for kind in ("color", "depth"))
        assert carried.header == depth.header and tuple(carried.data[:3]) == colour
    whole_scan = floats(found["/siunet/scan/points"][0])
    x, y, colours = whole_scan[:, 0], whole_scan[:, 1], unpacked(whole_scan[:, -1])
    for place, colour in (
        ((x > 19.9) & (abs(y) < 9), RED),
        ((x < -7.9) & (abs(y) < 4), GREEN),
        (abs(y) > abs(x), GREY),
    ):
        assert (colours[place] == colour).all(1).mean() > 0.97
    said = cli("run", tmp_path / "in", "-o", tmp_path / "other", *BOTH, "--color", "/a", status=1)
    assert "color names 1 images (/a), and camera_info 2" in said


def test_a_return_that_the_camera_cannot_see_stays_grey(cli, tmp_path):
    _, *rest = with_colour(lidar_recording(1), image_rect=RED)
    aside = "/tf_static", T0, transform("lidar", "camera_optical", optical_at(0, 1.5, 0))
    whole_scan = floats(run(cli, tmp_path, [aside, *rest])[0]["/siunet/scan/points"][0])
    # From 1.5 m to the left, the box at 5 m hides the ground at 10 m from y = -3 to 0. The LiDAR sees y < -1.5.
    x, y = whole_scan[:, 0], whole_scan[:, 1]
    hidden, seen = ((abs(x - 10) < 1) & (abs(y - middle) < 0.25) for middle in (-2.1, 3))
    assert (
        hidden.any()
        and (unpacked(whole_scan[hidden, -1]) == GREY).all()
        and (unpacked(whole_scan[seen, -1]) == RED).all()
    )


def test_an_image_on_another_clock_costs_only_the_colour(cli, tmp_path):
    found, said = run(cli, tmp_path, with_colour(lidar_recording(2), 9 * SECOND, image_rect=RED))
    assert "No colour from /image_rect. The nearest colour image is stamped +9." in said
    assert [(unpacked(floats(one)[..., 3]) == GREY).all() for one in found["/siunet/points"]] == [True, True]


def test_a_raw_image_is_rectified_as_opencv_does_it():
    raw = replace(CAMERA, lens=Lens("plumb_bob", (-0.25, 0.05, 0.001, 0, 0)))
    turn, p = (
        cv2.Rodrigues(np.array([0.01, 0.04, 0]))[0],
        np.array([[240.0, 0, 158, 0], [0, 240, 121, 0], [0, 0, 1, 0]]),
    )
    message = info(raw, r=turn, p=p)
    rgb = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8), (320, 240))
    maps = cv2.initUndistortRectifyMap(message.k.reshape(3, 3), message.d, turn, p[:, :3], (320, 240), cv2.CV_32FC1)
    pairs = ("camera_info", message), ("color", image(rgb, "rgb8"))
    rectified = frame_with(*pairs, topic="/image_raw")[0].rgb
    assert np.abs(rectified.astype(int) - cv2.remap(rgb, *maps, cv2.INTER_LINEAR)).mean() < 0.1
    assert np.array_equal(frame_with(*pairs)[0].rgb, rgb)
    assert np.array_equal(frame_with(*pairs, topic="/image_raw", image_geometry="raw")[0].rgb, rgb)


def test_a_camera_info_without_a_frame_takes_its_image_s():
    frame, _ = frame_with(("camera_info", info(frame="")), ("color", plain(RED)), output_scale=0.5)
    assert frame.frame_id == "camera_optical" and frame.rgb.shape == (120, 160, 3)


def test_the_image_is_decoded_only_for_an_output_that_shows_it(lidar):
    frame, health = frame_with(("camera_info", info()), ("color", image(np.zeros((240, 320), "u1"), "unheard_of")))
    outputs = Outputs(frame, lidar)
    assert len(list(outputs.messages(ENCODER, ["depth/image"]))) == 1 and health.report(0)[1] == "Idle."
    assert len(list(outputs.messages(ENCODER, ["points"]))) == 1 and "'unheard_of'" in health.report(1)[1]


def test_the_preview_shows_near_warmer_than_far_and_a_dim_photograph_where_there_is_no_depth(lidar):
    frame, _ = frame_with(("camera_info", info()), ("color", plain(GREEN)))
    ((_, message),) = Outputs(frame, lidar).messages(ENCODER, ["preview/compressed"])
    blue, green, red = cv2.imdecode(message.data, cv2.IMREAD_COLOR).astype(int).transpose(2, 0, 1)
    assert "jpeg" in message.format and (red[5, 5], green[5, 5]) == pytest.approx((0, 70), abs=4)
    assert red[405, 160] - blue[405, 160] > 30 > 0 > red[340, 160] - blue[340, 160]


def test_the_report_shows_the_depth_over_the_colour_image(cli, tmp_path):
    bag = write_bag(tmp_path / "in", with_colour(lidar_recording(1), image_rect=GREEN))
    cli("evaluate", bag, "--report", tmp_path / "report.html", "--sweep-frames", 0)
    found = re.search(
        r'over the colour image[^"]*"data:image/jpeg;base64,([^"]+)', (tmp_path / "report.html").read_text()
    )
    bgr = cv2.imdecode(np.frombuffer(base64.b64decode(found[1]), np.uint8), cv2.IMREAD_COLOR)
    assert tuple(bgr[5, 5]) == pytest.approx(GREEN, abs=4) and bgr[150:170, 140:180, 2].max() > 100


def test_the_launch_file_passes_on_the_images():
    plan = make_plan("siunet", {"camera_info": "/a/camera_info,/b/camera_info", "color": "none,/b/image"}, {}, {})
    assert plan.settings["color_topics"] == "none,/b/image" and not plan.remappings


@pytest.mark.parametrize("with_the_sensor", [True, False])
def test_a_recording_of_several_cameras_is_evaluated(cli, tmp_path, with_the_sensor):
    found, _ = run(cli, tmp_path, two_cameras(), *BOTH, "--output-scale", 0.5)
    found["/truth"] = [image(np.full((120, 160), 8, "f4"), "32FC1", "back_optical")]
    recorded = [(topic, T0 + i * SECOND // 10, one) for topic in found for i, one in enumerate(found[topic])]
    messages = sorted([*recorded, *(two_cameras() if with_the_sensor else ())], key=lambda message: message[1])
    options = ["--sweep-frames", 0, *(["--output-scale", 0.5] if with_the_sensor else ())]
    without_truth = write_bag(tmp_path / "all", [one for one in messages if one[0] != "/truth"])
    assert "4 frames of" in cli("evaluate", without_truth, *options, *(BOTH if with_the_sensor else ()))
    cli(
        "evaluate",
        write_bag(tmp_path / "truth", messages),
        "--truth",
        "/truth",
        "--json",
        tmp_path / "scores.json",
        *options,
        *(BOTH[2:] if with_the_sensor else ()),
    )
    scores = next(iter(json.loads((tmp_path / "scores.json").read_text())["scores"].values()))
    # The front camera's depth, of a wall at 20 m, would be 12 m off.
    assert [figures["mae_m"] < 4 for name, figures in scores.items() if "record" in name] == [True]
