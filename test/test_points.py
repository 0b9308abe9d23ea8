"""The point network at work: what is handed to it, and what comes back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import optical_at
from scipy.spatial.distance import cdist

from depth_completion_ros import Completer
from depth_completion_ros.evaluation.baselines import classical_fills
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.point_graph import NEIGHBOURS, PointGraph
from depth_completion_ros.recordings.datasets.nyu import sample_points
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.scenes import ROOM, STREET

VIEW = Camera(480, 300, 400, 400, 240, 150)


def scattered(depth, count):
    return sample_points(depth, count, np.random.default_rng(0))


def mask_at(where, shape=VIEW.shape):
    mask = np.zeros(shape, bool)
    mask[where] = True
    return mask


@pytest.fixture(scope="module")
def points():
    return Completer("lidar_points", "cpu")


@pytest.fixture(scope="module")
def street():
    depth = sensors.render(STREET, VIEW, optical_at(0, 0, 1.7))[0]
    return np.where(depth < 80, depth, 0).astype(np.float32)


@given(st.integers(0, 1000))
def test_neighbours_are_those_of_a_search_through_all_pairs(seed):
    rng = np.random.default_rng(seed)
    pixels, asked = rng.uniform(0, 300, (60, 2)), rng.uniform(0, 300, (5, 2))
    graph = PointGraph(pixels, np.ones(60))
    assert np.array_equal(graph.neighbours[:, 0], cdist(pixels, pixels).argsort(1)[:, 1 : NEIGHBOURS + 1])
    assert np.array_equal(graph.queries(asked)[1][:, :6], cdist(asked, pixels).argsort(1)[:, :6])


@pytest.mark.parametrize(
    ("mask", "model"),
    [
        (scattered(np.ones(VIEW.shape), 500) > 0, "lidar_points"),
        (scattered(np.ones(VIEW.shape), 40) > 0, "lidar_points"),
        (mask_at(np.s_[5::12, 5::12]), "lidar_points"),
        (scattered(np.ones(VIEW.shape), 5000) > 0, "lidar"),
        (mask_at(np.s_[20::40, ::4]), "lidar"),
        (mask_at(np.s_[::4, 20::60]), "lidar"),
        (mask_at(np.s_[100:130, 100:130]), "lidar"),
    ],
    ids=["scattered", "very few", "grid", "many", "scan lines", "upright lines", "one patch"],
)
def test_only_a_few_scattered_points_are_handed_over(lidar, mask, model):
    assert lidar.model_for(mask) == model


def test_lidar_gives_the_point_networks_result(lidar, points, street):
    sparse = scattered(street, 600)
    assert np.array_equal(lidar.complete(sparse).depth, points.complete(sparse).depth, equal_nan=True)


def test_a_steep_plane_comes_back_from_a_hundred_points(lidar):
    rows, columns = np.indices(VIEW.shape)
    plane = np.float32(1 / (0.1 + 0.001 * rows + 0.0004 * columns))
    assert np.quantile(np.abs(lidar.complete(scattered(plane, 100)).dense / plane - 1)[30:-30, 30:-30], 0.95) < 0.01


def test_a_street_and_a_room_come_back_better_than_by_any_fill(lidar, street):
    for truth in (street, sensors.render(ROOM, VIEW, optical_at(0.3, 0, 1.2))[0]):
        sparse = scattered(truth, 600)
        ours, *fills = (
            np.abs(dense - truth)[truth > 0].mean()
            for dense in (lidar.complete(sparse).dense, *(fill for fill, _ in classical_fills(sparse).values()))
        )
        assert ours < 0.8 * min(fills)


def test_returns_stay_and_what_is_withheld_is_the_worse_part(lidar, street):
    sparse = scattered(street, 800)
    result, returns = lidar.complete(sparse), sparse > 0
    assert np.all((result.depth == sparse) | np.isnan(result.depth), where=returns)
    assert np.mean(result.depth == sparse, where=returns) > 0.95
    error, published, seen = np.abs(result.dense - street), np.isfinite(result.depth), street > 0
    assert published[seen].mean() > 0.7 and published[~seen].mean() < 0.15
    assert error[seen & published].mean() < 0.3 * error[seen & ~published].mean()


def test_a_step_has_a_contour_and_little_between_its_surfaces(lidar):
    step = np.where(np.arange(480) < 240, 2.0, 10.0) * np.ones((300, 1))
    result = lidar.complete(scattered(step, 900))
    assert np.mean((result.depth > 2.4) & (result.depth < 8.4)) < 0.0001
    rows, columns = np.nonzero(np.isfinite(result.contour))
    assert len(set(rows)) > 200 and np.abs(columns - 240).max() <= 25


@pytest.mark.parametrize("scale", [0.1, 10])
def test_scaling_the_input_scales_the_output(lidar, street, scale):
    sparse = scattered(street, 600)
    ratio = lidar.complete(sparse * np.float32(scale)).dense / lidar.complete(sparse).dense
    assert np.quantile(np.abs(ratio / scale - 1), 0.999) < 2e-3


@pytest.mark.parametrize(
    "mask",
    [
        mask_at(np.s_[:], (1, 1)),
        mask_at(np.s_[40, 50]),
        mask_at(np.s_[40, 50:53]),
        mask_at(np.s_[0, ::9]),
        mask_at(np.s_[::7, 0]),
        mask_at(np.s_[:], (101, 151)),
    ],
    ids=["one pixel", "one point", "three points", "a row", "a column", "every pixel"],
)
def test_named_by_itself_it_takes_any_pattern(points, mask):
    assert points.complete(np.float32(3) * mask).dense == pytest.approx(np.full(mask.shape, 3), rel=0.1)


def test_a_twentieth_of_kittis_points_is_completed_to_the_promised_accuracy(lidar, kitti_frames):
    errors, rng = [], np.random.default_rng(0)
    for sparse, truth in kitti_frames:
        dense = lidar.complete(sparse * (rng.random(sparse.shape) < 0.05)).dense
        errors.append(np.abs(dense - truth)[truth > 0].mean())
    assert np.mean(errors) <= 0.575  # 550 mm, and the spread between draws
