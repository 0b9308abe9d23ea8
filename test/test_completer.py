import subprocess
import sys

import numpy as np
import pytest
from making import BOX, GROUND, WALL, optical_at, scan

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.evaluation.baselines import nearest_fill
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.projection import project, transformed
from depth_completion_ros.runtime.backend import nvidia_gpu_count
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.scenes import STREET


def scanned(shapes, camera, beams, columns=1800):
    sparse = project(transformed(BODY_FROM_OPTICAL.T, scan(shapes, 1.7, beams, columns)), camera).image(camera.shape)
    return sparse, sensors.render(shapes, camera, optical_at(0, 0, 1.7))[0]


def lines(depth):
    sparse = np.zeros(depth.shape, np.float32)
    sparse[2::5, 1::2] = depth[2::5, 1::2]
    return sparse


def relative_error(dense, truth, where):
    return np.mean(np.abs(dense - truth)[where] / truth[where])


@pytest.fixture(scope="module")
def street():
    return scanned(STREET, Camera(640, 240, 500, 500, 320, 100), 64)


def test_a_street_is_completed_better_than_by_nearest_fill(lidar, street):
    sparse, truth = street
    result = lidar.complete(sparse)
    published = np.isfinite(result.depth) & (truth > 0)
    assert published.sum() > 0.8 * (truth > 0).sum()
    assert relative_error(result.dense, truth, published) < 0.6 * relative_error(nearest_fill(sparse), truth, published)
    assert all(
        image.dtype == np.float32 and image.shape == sparse.shape
        for image in (result.depth, result.dense, result.contour, result.uncertainty)
    )


@pytest.mark.parametrize("scale", [0.1, 10])
def test_scaling_the_input_scales_the_output(lidar, street, scale):
    ratio = lidar.complete(street[0] * np.float32(scale)).dense / lidar.complete(street[0]).dense
    assert np.quantile(np.abs(ratio / scale - 1), 0.999) < 2e-3


def test_no_return_is_moved_and_the_input_is_untouched(lidar, street):
    sparse = street[0].copy()
    sparse[200, 301] = 0.7  # a lone near return
    given = sparse.copy()
    depth, returns = lidar.complete(given).depth, sparse > 0
    assert np.all((depth == sparse) | np.isnan(depth), where=returns) and np.mean(depth == sparse, where=returns) > 0.98
    assert depth[200, 301] == np.float32(0.7) and np.array_equal(given, sparse)


def test_a_step_has_a_contour_and_almost_nothing_between_its_surfaces(lidar):
    result = lidar.complete(lines(np.where(np.arange(320) < 160, 2.0, 10.0) * np.ones((240, 1))))
    assert ((result.depth > 2.4) & (result.depth < 9)).sum() < 20
    rows, columns = np.nonzero(np.isfinite(result.contour))
    assert len(set(rows)) > 200 and np.abs(columns - 160).max() <= 8
    assert result.uncertainty[:, 158:162].mean() > 5 * result.uncertainty[:, 60:100].mean()


def test_a_large_jump_between_a_few_points_has_a_contour_in_every_row(lidar):
    truth = np.where(np.hypot(*(np.indices((200, 400)) - 100)) < 60, 5.0, 20.0)
    contour = lidar.complete(truth * (np.random.default_rng(0).random(truth.shape) < 0.005)).contour
    assert np.isfinite(contour[45:155]).any(1).mean() > 0.98


def test_nothing_is_drawn_above_the_scan(lidar):
    sparse = lines(np.full((240, 320), 8.0))
    sparse[:80] = np.nan
    result = lidar.complete(sparse)
    assert np.isnan(result.depth[:80]).all() and np.isnan(result.contour[:80]).all()
    assert result.depth[84:230] == pytest.approx(8, rel=0.01) and (result.dense > 0).all()


def test_a_pole_of_one_column_is_still_there(lidar):
    sparse = lines(np.full((240, 320), 20.0))
    sparse[2::5, 161] = 5
    pole = lidar.complete(sparse).depth[10:230, 161]
    assert (pole[2::5] == 5).all() and np.mean(pole > 15) < 0.1


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (360, 640), (480, 848), (376, 1241)])
def test_any_size_works(lidar, rgbd, shape):
    plane = np.full(shape, 3, np.float32)
    for completer, depth in ((lidar, lines(plane) if min(shape) > 3 else plane), (rgbd, plane)):
        dense = completer.complete(depth).dense
        assert dense.shape == shape and np.abs(dense - 3).max() < 0.3


def test_an_empty_image_gives_no_value(lidar):
    result = lidar.complete(np.zeros((40, 50), np.float32))
    assert all(np.isnan(image).all() for image in (result.depth, result.dense, result.contour))


def test_few_beams_in_a_large_image_do_as_well_as_in_a_small_one(lidar):
    errors = []
    for camera in (Camera(480, 300, 400, 400, 240, 150), Camera(1920, 1200, 1600, 1600, 960, 600)):
        sparse, truth = scanned([GROUND, WALL, BOX], camera, 16)
        result, band = lidar.complete(sparse), np.abs(np.indices(camera.shape)[0] - camera.cy) < 0.25 * camera.fy
        errors.append(relative_error(result.dense, truth, band))
        assert np.isfinite(result.depth[band]).mean() > 0.85
    assert errors[1] < 1.25 * errors[0]


def test_lines_that_lie_farther_apart_than_in_training_are_filled_between(lidar):
    truth = scanned([GROUND, WALL, BOX], Camera(640, 400, 320, 320, 319.5, 200), 16)[1]
    sparse = np.zeros_like(truth)
    sparse[::60, ::2] = truth[::60, ::2]
    result, seen = lidar.complete(sparse), (truth > 0) & (truth < 40)
    assert np.isfinite(result.depth[seen]).mean() > 0.6 and relative_error(result.dense, truth, seen) < 0.025


def test_returns_that_are_seen_through_a_nearer_surface_are_not_published(lidar):
    sparse = np.zeros((200, 400), np.float32)
    sparse[::5, ::2], sparse[50:150:5, 100:300:2], sparse[52:148:15, 110:290:14] = 20, 5, 20
    result = lidar.complete(sparse)
    assert not (result.depth[55:145, 110:290] > 10).any() and (result.dense[55:145, 110:290] < 10).all()


@pytest.mark.parametrize("turns", [1, 3])
def test_a_camera_on_its_side_does_as_well(lidar, turns):
    sparse, truth = scanned(STREET, Camera(640, 256, 500, 500, 320, 128), 32)
    upright, turned = lidar.complete(sparse).dense, np.rot90(lidar.complete(np.rot90(sparse, turns)).dense, -turns)
    assert relative_error(turned, truth, truth > 0) < 1.15 * relative_error(upright, truth, truth > 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.zeros((4, 4), np.uint16),), "float metres"),
        ((np.zeros((4, 4, 1), np.float32),), r"\[H, W\]"),
        ((np.zeros((40, 40), np.float32), np.zeros((60, 80, 3), np.uint8)), "80x60 and the depth 40x40.*registered"),
        ((np.zeros((8, 8), np.float32), np.zeros((4, 4, 3), np.uint8)), "Enlarge the colour"),
        ((np.zeros((4, 4), np.float32), np.zeros((36, 36, 3), np.uint8)), "8 times at most"),
        ((np.zeros((4, 4), np.float32), np.zeros((4, 4), np.uint8)), r"uint8 \[H, W, 3\]"),
        ((np.broadcast_to(np.float32(1), (9000, 9000)),), "over the limit"),
    ],
)
def test_bad_arrays_are_refused(rgbd, arguments, cause):
    with pytest.raises(DepthCompletionError, match=cause):
        rgbd.complete(*arguments)


def test_bad_models_and_devices_are_refused(tmp_path):
    for name in ("broken.onnx", "pickled.pt"):
        (tmp_path / name).write_bytes(b"nonsense")
    cases = {
        "There is no model": {"model": tmp_path / "absent.onnx"},
        "cannot load": {"model": tmp_path / "broken.onnx"},
        "never loaded": {"model": tmp_path / "pickled.pt"},
        "device is 'gpu'": {"device": "gpu"},
        "needs an NVIDIA GPU": {"device": f"cuda:{nvidia_gpu_count()}"},
        "no setting max_uncertanity": {"max_uncertanity": 1},
    }
    for cause, settings in cases.items():
        with pytest.raises(DepthCompletionError, match=cause):
            Completer(**settings)


def test_the_cpu_path_imports_neither_torch_nor_ros():
    code = "import sys, depth_completion_ros as d, depth_completion_ros.cli.run; d.Completer(device='cpu')"
    code += "; print({'torch', 'rclpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_kitti_frames_are_completed_to_the_promised_accuracy(lidar, kitti_frames):
    errors = []
    for sparse, truth in kitti_frames:
        errors.append(np.abs(lidar.complete(sparse).dense - truth)[truth > 0].mean())
    assert np.mean(errors) <= 0.230
