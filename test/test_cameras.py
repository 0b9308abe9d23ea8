import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from making import CAMERA, TYPES, assemble, cloud, info, lidar_assembler, pose_of
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.projection import project
from depth_completion_ros.pipeline.messages.calibration import decode_calibration

K = np.array([[250.0, 0, 160], [0, 250, 120], [0, 0, 1]])
POINTS = np.random.default_rng(1).uniform([-2, -1.5, 4], [2, 1.5, 9], (200, 3))
LENSES = {
    "plumb_bob": [-0.25, 0.08, 0.002, -0.001, 0.01],
    "rational_polynomial": [0.5, -2.6, 0.0006, -0.0003, 1.5, 0.4, -2.4, 1.4],
    "equidistant": [-0.01, 0.04, -0.04, 0.007],
    "rational_polynomial, with a prism": [0.1, -0.05, 0, 0, 0.01, 0.12, -0.04, 0.01, 0.003, -0.001, 0.002, 0.001],
    "rational_polynomial, tilted": [0.1, -0.05, 0.001, 0, 0.01, 0.12, -0.04, 0.01, 0.003, 0, 0.002, 0, 0.03, -0.05],
}


def raw_camera(model, coefficients):
    return decode_calibration(info(distortion_model=model.partition(",")[0], d=coefficients), rectified=False).camera


@pytest.mark.parametrize("model", LENSES)
def test_lenses_agree_with_opencv(model):
    peer = cv2.fisheye if model == "equidistant" else cv2
    expected = peer.projectPoints(POINTS[None], np.zeros(3), np.zeros(3), K, np.array(LENSES[model]))[0].reshape(-1, 2)
    assert (
        np.abs(np.transpose(raw_camera(model, LENSES[model]).project(POINTS.T.astype(np.float32))) - expected).max()
        < 0.01
    )


@pytest.mark.parametrize("model", LENSES)
def test_back_projection_lands_on_its_own_pixel(model):
    camera = raw_camera(model, LENSES[model])
    columns, rows = camera.project(camera.back_project(np.full(camera.shape, 3.0)))
    assert np.abs(np.stack([rows, columns]) - np.indices(camera.shape)).max() < 0.02


def test_points_that_fold_back_or_lie_behind_are_rejected():
    points = np.float32([[1.8, 0, 1], [0.1, 0.1, -1], [0.2, 0, 1]]).T
    assert project(points, raw_camera("plumb_bob", [-0.3, 0, 0, 0, 0])).point.tolist() == [2]


def test_a_rectified_stereo_image_uses_r_and_p_and_its_output_back_projects():
    turn = Rotation.from_euler("xyz", [1, -2, 0.5], degrees=True).as_matrix()
    projection = np.array([[230.0, 0, 150, -230 * 0.5], [0, 230, 125, 0], [0, 0, 1, 0]])
    message = info(d=LENSES["plumb_bob"], r=turn, p=projection)
    frame = assemble(
        lidar_assembler(use_camera_info=True), ("camera_info", message), ("points", cloud(POINTS.T, "camera_optical"))
    )
    u, v, w = projection @ np.vstack([turn @ POINTS.T, np.ones(200)])
    row, column = (np.rint(coordinate / w).astype(int)[frame.returns.point] for coordinate in (v, u))
    assert len(row) > 150 and np.array_equal(frame.returns.pixel, row * 320 + column)

    link = frame.links[0]
    assert (link.parent, link.child) == ("camera_optical", frame.frame_id)
    seen = frame.camera.back_project(frame.measured)[:, row, column]
    back = pose_of(link)[:3, :3] @ seen + pose_of(link)[:3, 3:]
    assert np.median(np.linalg.norm(back.T - POINTS[frame.returns.point], axis=1)) < 0.015


def test_a_raw_image_uses_k_and_d():
    message = info(d=LENSES["plumb_bob"], p=[230, 0, 150, 0, 0, 230, 125, 0, 0, 0, 1, 0])
    camera = decode_calibration(message, rectified=False).camera
    assert (camera.fx, camera.cx, list(camera.lens.coefficients)) == (250, 160, LENSES["plumb_bob"])


def test_zero_p_and_r_fall_back_on_k():
    calibration = decode_calibration(info(p=np.zeros(12), r=np.zeros(9)), rectified=True)
    assert calibration.camera == CAMERA and np.array_equal(calibration.frame_from_camera, np.eye(4))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": np.zeros(9), "p": np.zeros(12)}, "uncalibrated"),
        ({"k": np.eye(3), "p": np.full(12, np.nan)}, "uncalibrated"),
        ({"distortion_model": "double_sphere"}, "'double_sphere'"),
        ({"r": np.full(9, 2)}, "no rotation"),
        ({"width": 0}, "empty"),
        ({"width": 100_000, "height": 100_000}, "over the limit"),
    ],
)
def test_bad_calibrations_are_refused(fields, cause):
    with pytest.raises(BadInputError, match=cause):
        decode_calibration(info(**fields), rectified=True)


def test_roi_is_removed_before_binning():
    roi = TYPES["sensor_msgs/msg/RegionOfInterest"](x_offset=100, y_offset=40, height=480, width=640, do_rectify=False)
    message = info(Camera(1280, 960, 1000, 1000, 640, 480), binning_x=2, binning_y=2, roi=roi)
    assert decode_calibration(message, rectified=True).camera == Camera(320, 240, 500, 500, 270, 220)


def test_another_size_rescales_only_at_the_same_aspect():
    assert CAMERA.resized(640, 480) == Camera(640, 480, 500, 500, 320, 240)
    with pytest.raises(BadInputError, match=r"640x360.*320x240"):
        CAMERA.resized(640, 360)


@given(arrays(np.float32, (3, 30), elements=st.integers(-40, 40).map(lambda value: np.float32(value / 7))))
def test_each_pixel_holds_its_nearest_point(points):
    camera, expected = Camera(8, 6, 3.01, 3.01, 4.013, 3.013), np.zeros((6, 8), np.float32)
    for x, y, z in sorted(points.T[points[2] > 0], key=lambda point: -point[2]):
        column, row = round(3.01 * x / z + 4.013), round(3.01 * y / z + 3.013)
        if 0 <= column < 8 and 0 <= row < 6:
            expected[row, column] = z
    assert np.array_equal(project(points, camera).image(camera.shape), expected)
