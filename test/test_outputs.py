"""A depth camera's `likely` topics, the clouds of each layer, and the preview."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from making import CAMERA, ENCODER, T0, floats, unpacked

from depth_completion_ros.base.completion import Completion
from depth_completion_ros.pipeline.frame import ImageFrame
from depth_completion_ros.pipeline.outputs import Outputs
from depth_completion_ros.pipeline.publishing import output_types

WALL, FILL, CRATE, UNKNOWN, REMOVED, TOO_NEAR = ((100, column) for column in range(25, 300, 50))
BROWN = (120, 80, 40)


def around(pixel):
    return tuple(slice(centre - 20, centre + 20) for centre in pixel)


@pytest.fixture
def layers():
    """A wall, with a patch of each kind of pixel."""
    measured, depth, likely, dense = np.full((4, *CAMERA.shape), 4, np.float32)
    for pixel, values in {
        FILL: (0, 4, 4, 4),
        CRATE: (0, np.nan, 2, 2),
        UNKNOWN: (0, np.nan, np.nan, 3),
        REMOVED: (9, np.nan, 4, 4),
        TOO_NEAR: (-np.inf, -np.inf, -np.inf, 1),
    }.items():
        for layer, value in zip((measured, depth, likely, dense), values, strict=True):
            layer[around(pixel)] = value
    completion = Completion(depth, None)
    completion.likely, completion.dense = likely, dense
    return measured, completion


def outputs_of(layers, rgb=None, encoding="32FC1"):
    outputs = Outputs(ImageFrame(T0, "camera", CAMERA, layers[0], (), rgb), SimpleNamespace(sensor=""), encoding)
    outputs.completion = layers[1]
    return outputs


def test_only_a_depth_camera_has_likely_and_both_have_the_preview(lidar, rgbd):
    of_camera, of_lidar = output_types(["depth"], rgbd), output_types(["points"], lidar)
    assert of_camera.keys() - of_lidar.keys() == {"likely/image", "likely/camera_info", "likely/points"}
    assert of_camera["preview/image"] == of_lidar["preview/image"] == "sensor_msgs/msg/Image"


def test_the_likely_cloud_has_colour_and_tells_measurements_from_fills(layers):
    outputs = outputs_of(layers, np.full((*CAMERA.shape, 3), BROWN, np.uint8))
    ((_, cloud),) = outputs.messages(ENCODER, ["likely/points"])
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "rgb", "measured"]
    points = floats(cloud)
    assert points[CRATE][:3] == pytest.approx([-0.28, -0.16, 2]) and (unpacked(points[..., 3]) == BROWN).all()
    assert np.isnan(points[UNKNOWN][:3]).all() and np.isnan(points[TOO_NEAR][:3]).all()
    assert [points[pixel][4] for pixel in (WALL, FILL, CRATE, UNKNOWN, REMOVED, TOO_NEAR)] == [1, 0, 0, 0, 0, 0]
    assert outputs.cloud_fields(CAMERA, "dense")["z"][UNKNOWN] == 3
    assert list(outputs.cloud_fields(CAMERA)) == ["x", "y", "z", "rgb"]


def test_likely_has_the_encoding_of_depth_and_a_camera_info(layers):
    info, image = dict(
        outputs_of(layers, encoding="16UC1").messages(ENCODER, ["likely/image", "likely/camera_info"])
    ).values()
    millimetres = image.data.view(np.uint16).reshape(CAMERA.shape)
    assert (millimetres[CRATE], millimetres[UNKNOWN], info.k[0], info.header) == (2000, 0, 250, image.header)


def test_likely_is_not_worked_out_for_other_outputs(layers):
    del layers[1].likely
    assert len(list(outputs_of(layers).messages(ENCODER, ["depth/image", "points", "likely/camera_info"]))) == 3
    assert "likely" not in vars(layers[1])


def test_the_preview_shows_the_measurements_above_likely_raw_and_as_jpeg(layers):
    raw, jpeg = dict(outputs_of(layers).messages(ENCODER, ["preview/image", "preview/compressed"])).values()
    shown = raw.data.reshape(raw.height, raw.width, 3).astype(int)
    before, after = shown.reshape(2, *CAMERA.shape, 3)
    assert raw.encoding == "rgb8" and (before[WALL] == after[WALL]).all() and after[WALL].argmax() == 2
    assert not before[CRATE].any() and after[CRATE].argmax() == 0 and not after[UNKNOWN].any()
    assert np.abs(cv2.imdecode(jpeg.data, cv2.IMREAD_COLOR)[..., ::-1] - shown).mean() < 3
