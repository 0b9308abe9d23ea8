"""Calibrations as the usual tools write them. OpenCV says where each lens puts a point."""

import json

import cv2
import numpy as np
import pytest
from making import floats, read_bag
from test_camera_files import DEPTH_M, D
from test_file_inputs import XYZ, YAML, K, saved

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.messages.calibration import make_lens
from depth_completion_ros.recordings.loose_files.calibration import read_calibration
from depth_completion_ros.recordings.loose_files.camera_files import depth_unit_m

PLAIN = {"fx": 250, "fy": 250, "cx": 160, "cy": 120}
RATIONAL = {"k1": 0.7, "k2": 0.1, "p1": 0.001, "p2": -0.002, "k3": 0.005, "k4": 1.04, "k5": 0.27, "k6": 0.03}
FISHEYE = {"k1": -0.01, "k2": 0.05, "k3": -0.04, "k4": 0.01}
# The camera is 1 m ahead of the LiDAR, and 0.2 m above it.
LIDAR_FROM_CAMERA = np.array([[0, 0, 1, 1], [-1, 0, 0, 0], [0, -1, 0, 0.2], [0, 0, 0, 1]])


def opencv_file(suffix, **matrices):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in (matrices or {"cameraMatrix": K, "distCoeffs": [D]}).items():
        file.write(name, np.array(value, float))
        file.writeComment("a remark")
    return file.releaseAndGetString()


def kalibr(name="cam0", model="radtan", d=D[:4], intrinsics=(250, 250, 160, 120), projection="pinhole"):
    lens = f"camera_model: {projection}, distortion_model: {model}, distortion_coeffs: {list(d)}"
    return (
        f"{name}: {{{lens}, intrinsics: {list(intrinsics)}, resolution: [320, 240], T_cam_imu: {np.eye(4).tolist()}}}\n"
    )


def orb_slam(kind, terms):
    lines = (f"Camera1.{name}: {value}\n" for name, value in (PLAIN | terms).items())
    others = "Camera.width: 320\nCamera.height: 240\nORBextractor.scaleFactor: 1.2\n"
    return f'%YAML:1.0\nCamera.type: "{kind}"\n{"".join(lines)}{others}'


OPEN3D = {"width": 320, "height": 240, "intrinsic_matrix": K.T.ravel().tolist()}
OPENCV_4 = "%YAML:1.0\n" + opencv_file(".yml").partition("\n")[2]
CAMERAS = {
    "opencv.yml": (opencv_file(".yml"), None, D),
    "opencv_4.yaml": ("\ufeff" + OPENCV_4.replace("\n", "\r\n"), None, D),
    "opencv.xml": (opencv_file(".xml"), None, D),
    "open3d.json": (json.dumps(OPEN3D, indent="\t"), (320, 240), []),
    "open3d_view.json": (json.dumps({"intrinsic": OPEN3D, "extrinsic": np.eye(4).ravel().tolist()}), (320, 240), []),
    "camera_info.yaml": (f"height: 240\nwidth: 320\nd: {D}\nk: {K.ravel().tolist()}\nroi: {{width: 0}}", (320, 240), D),
    "realsense.json": (json.dumps({"fx": 250, "fy": 250, "ppx": 160, "ppy": 120, "coeffs": D}), None, D),
    "rows.json": (json.dumps(K.tolist()), None, []),
    "rows.txt": ("250 0 160\n0 250 120\n0 0 1\n", None, []),
    "printed.txt": ("[[250., 0., 160.],\n [0., 250., 120.],\n [0., 0., 1.]]", None, []),
    "scannet.txt": ("250 0 160 0\n0 250 120 0\n0 0 1 0\n0 0 0 1\n", None, []),
    "k.npy": (K, None, []),
    "opencv.json": (opencv_file(".json"), None, D),
    "camchain.yaml": (kalibr(), (320, 240), D[:4]),
    "orb_slam.yaml": (orb_slam("PinHole", dict(zip(RATIONAL, D, strict=False))), (320, 240), D),
    "model.json": (
        "// a remark\n" + json.dumps(PLAIN | {"model": "distortion.inverse_brown_conrady", "coeffs": D}),
        None,
        D,
    ),
    "metadata": (json.dumps({"w": 320, "h": 240, "dw": 64, "dh": 48, "K": K.T.ravel().tolist()}), (320, 240), []),
    "matlab.json": (
        json.dumps(
            {"K": K.tolist(), "ImageSize": [240, 320], "RadialDistortion": D[:2], "TangentialDistortion": D[2:4]}
        ),
        (320, 240),
        D,
    ),
    "nested.json": (json.dumps({"color": {"intrinsics": PLAIN, "distortion": {"coeffs": D}}}), None, D),
    "named.txt": ("fx = 250\nfy = 250\ncx = 160\ncy = 120\n".encode("utf-16"), None, []),
    "camera_matrix.csv": ('"250","0","160"\n0,250,120\n0,0,1\n', None, []),
}


@pytest.mark.parametrize("name", CAMERAS)
def test_every_kind_of_camera_file_gives_the_same_camera(tmp_path, name):
    content, size, distortion = CAMERAS[name]
    camera = read_calibration([saved(tmp_path / name, content)])
    assert np.array_equal(camera.k, K) and camera.size == size and list(camera.d) == distortion
    assert not camera.depth_scales and camera.camera_from_lidar is None


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        (json.dumps(PLAIN | RATIONAL | {"codx": 0, "metric_radius": 1.7}), RATIONAL),
        (json.dumps({"K": K.tolist(), "distortion": dict(sorted(RATIONAL.items()))}), RATIONAL),
        (json.dumps(PLAIN | FISHEYE), FISHEYE),
        (json.dumps(PLAIN | FISHEYE | {"p1": 0, "p2": 0, "camera_model": "OPENCV_FISHEYE"}), FISHEYE),
        (orb_slam("KannalaBrandt8", FISHEYE), FISHEYE),
        (kalibr(model="equidistant", d=FISHEYE.values()), FISHEYE),
    ],
    ids=range(6),
)
def test_every_lens_term_is_used(tmp_path, text, terms):
    camera = read_calibration([saved(tmp_path / "camera.yaml", text)])
    points, project = np.array([[[0.5, -0.3, 1], [-0.6, 0.4, 1]]]), cv2.fisheye if terms is FISHEYE else cv2
    expected = project.projectPoints(points, np.zeros(3), np.zeros(3), np.eye(3), np.array([*terms.values()]))[0]
    seen = make_lens(camera.distortion_model, camera.d).distort(*points[0].T[:2])
    assert np.transpose(seen) == pytest.approx(expected.reshape(2, 2))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("autoware.yaml", opencv_file(".yml", CameraExtrinsicMat=LIDAR_FROM_CAMERA, CameraMat=K, DistCoeff=[D])),
        (
            "calib.json",
            json.dumps(
                {
                    "camera": {"camera_model": "plumb_bob", "intrinsics": [250, 250, 160, 120], "distortion_coeffs": D},
                    "results": {"T_lidar_camera": [1, 0, 0.2, -0.5, 0.5, -0.5, 0.5], "init_T_lidar_camera": [0] * 7},
                }
            ),
        ),
        ("own.json", json.dumps(PLAIN | {"lidar_to_camera": np.linalg.inv(LIDAR_FROM_CAMERA).tolist()})),
    ],
    ids=lambda value: value[:12],
)
def test_the_camera_s_pose_is_read_the_right_way_round(tmp_path, name, text):
    camera = read_calibration([saved(tmp_path / name, text)])
    assert camera.camera_from_lidar @ [6, -1, 0.2, 1] == pytest.approx([1, 0, 5, 1])


def test_an_inverted_pose_is_answered_with_the_right_one(cli, tmp_path):
    files = saved(tmp_path / "scan.npy", XYZ[::8]), "--calibration", saved(tmp_path / "camera.yaml", YAML)
    said = cli(
        "run", *files, "-o", tmp_path / "out", "--start", 9, "--camera-pose", "0 0.2 -1 0.5 -0.5 0.5 0.5", status=1
    )
    *xyz, x, y, z, w = map(float, said.partition("--camera-pose '")[2].partition("'")[0].split())
    assert [*xyz, x / w, y / w, z / w] == pytest.approx([1, 0, 0.2, -1, 1, -1])


def test_one_of_several_cameras_is_taken_only_by_its_name(tmp_path):
    file = saved(tmp_path / "camchain.yaml", kalibr(intrinsics=[9, 9, 9, 9], projection="omni") + kalibr("cam1"))
    with pytest.raises(BadInputError, match="--calibration-camera cam1"):
        read_calibration([file])
    assert np.array_equal(read_calibration([file], name="cam1").k, K)


@pytest.mark.parametrize(
    ("scale", "unit_m"),
    [
        ({"depth_scale": 0.00025}, 0.00025),
        ({"depth_scale": 0.1}, 0.0001),
        ({"depth": {"scale": "4000"}}, 0.00025),
        ({"RGBD.DepthMapFactor": 5000}, 0.0002),
        ({"depth_unit": "mm"}, 0.001),
        ({"depth_scale": 10}, None),
        ({"depth_unit": "inch"}, None),
        ({"scale": 0.5}, None),
    ],
)
def test_a_scale_is_understood_or_refused(tmp_path, scale, unit_m):
    scales = read_calibration([saved(tmp_path / "camera.json", json.dumps(PLAIN | scale))]).depth_scales
    if unit_m:
        assert depth_unit_m(scales) == pytest.approx(unit_m)
    else:
        with pytest.raises(BadInputError, match="--depth-unit-m"):
            depth_unit_m(scales)


@pytest.mark.parametrize("size", [{}, {"w": 960, "h": 720}], ids=["by the colour image", "by the file"])
def test_a_phone_s_matrix_is_scaled_to_its_depth_which_has_the_file_s_unit(cli, tmp_path, size):
    entries = {name: 3 * value for name, value in PLAIN.items()} | size | {"depth_scale": 0.0001}
    depth = saved(tmp_path / "depth.png", (DEPTH_M * 10000).astype("u2"))
    options = [] if size else ["--color", saved(tmp_path / "color.jpg", np.full((720, 960, 3), 90, "u1"))]
    cli(
        "run", depth, "-o", tmp_path / "out", "--calibration", saved(tmp_path / "a.json", json.dumps(entries)), *options
    )
    assert floats(read_bag(tmp_path / "out")["/den/points"][0])[20, 260, :3] == pytest.approx([1.2, -1.2, 3], abs=0.01)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("pose.txt", "0 1 0 2\n1 0 0 3\n0 0 1 4\n0 0 0 1", "must be fx 0 cx"),
        ("stereo.yaml", "M1: [1]\nM2: [2]", "has no camera_matrix"),
        ("four.yaml", f"K: {K.tolist()}\nD: {D[:4]}", "may be a fisheye's"),
        ("two.yaml", f"K: {K.tolist()}\ncamera_matrix: [1]", "camera_matrix twice"),
        ("omni.yaml", kalibr(intrinsics=[0.8, 250, 250, 160, 120], projection="omni"), "'omni' is not supported"),
        ("fov.yaml", kalibr(model="fov", d=[0.9]), "'fov' is not supported"),
        ("xi.json", json.dumps(PLAIN | {"xi": 0.8}), "xi is not understood"),
        ("apart.json", json.dumps(PLAIN | {"optics": {"k1": 0.1}}), "optics.k1 is not understood"),
        ("text.json", json.dumps(PLAIN | {"lens_coefs": "0.1 0.2"}), "lens_coefs is not understood"),
        ("k4.json", json.dumps(PLAIN | FISHEYE | {"p1": 0, "p2": 0}), "k4 may be a fisheye's"),
        ("both.json", json.dumps(PLAIN | {"k1": 0.3, "D": D}), "the lens twice"),
        ("skew.json", json.dumps(PLAIN | {"skew": 9}), "without a skew"),
        ("cut.json", json.dumps(OPEN3D)[:-9], "not valid JSON at line 1"),
        ("cut.xml", opencv_file(".xml")[:99], "is damaged"),
    ],
    ids=lambda value: value[:12],
)
def test_a_camera_file_that_is_unclear_is_refused(tmp_path, name, text, words):
    with pytest.raises(BadInputError, match=words):
        read_calibration([saved(tmp_path / name, text)])
