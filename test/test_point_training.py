import subprocess
import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import cv2
from torch.utils.data import default_collate

from depth_completion_ros import Completer
from depth_completion_ros.images.point_graph import PointGraph
from depth_completion_ros.networks.point_geometry import fit_planes, link
from depth_completion_ros.networks.points import PointNetwork
from depth_completion_ros.recordings.datasets.example import Example
from depth_completion_ros.training.augmentation import make_sample, thinned
from depth_completion_ros.training.config import Augmentation, Loss
from depth_completion_ros.training.losses import point_loss
from depth_completion_ros.training.point_samples import make_point_sample

STEP = np.float32(np.where(np.arange(300) < 75, 2, 8) * np.ones((200, 1)))


def point_sample(measured, truth, seed):
    rng = np.random.default_rng(seed)
    return make_point_sample(make_sample(Example("", truth, measured), truth.shape, Augmentation(), rng), rng)


def test_fitted_planes_are_those_of_the_geometry():
    pixels, gradient = np.random.default_rng(0).uniform(0, 200, (300, 2)), np.array([0.0004, -0.0007])
    inverse_depth = 0.3 + pixels @ gradient
    graph = PointGraph(pixels, 1 / inverse_depth)
    links = link(torch.from_numpy(graph.points.T), torch.from_numpy(graph.neighbours[:, 0].T), 1.0)
    expected = gradient * graph.spacing_px / inverse_depth[:, None]
    assert fit_planes(links, torch.ones_like(links.across)).numpy() == pytest.approx(expected.T, rel=0.05)


def test_thinning_keeps_the_values_at_the_spacing_asked_for():
    for seed in range(20):
        sparse = thinned(STEP, (10, 10), np.random.default_rng(seed))
        assert np.count_nonzero(sparse) == pytest.approx(STEP.size / 100, rel=0.15)
        assert np.array_equal(sparse[sparse > 0], STEP[sparse > 0])


def test_queries_favour_edges_and_their_weights_undo_that():
    measured = STEP * (np.random.default_rng(0).random(STEP.shape) < 0.005)
    samples = default_collate([point_sample(measured, STEP, seed) for seed in range(20)])
    assert (samples.weight * (samples.log_truth < -1)).sum(1).mean() == pytest.approx(0.25, abs=0.01)
    closest = samples.points[..., 2].gather(1, samples.candidates[..., 0])
    across_the_edge = ((closest - samples.log_truth).abs() > 1).float()
    assert across_the_edge.mean() > 5 * (across_the_edge * samples.weight).sum(1).mean()


def test_a_frame_without_points_adds_nothing_to_the_loss():
    torch.manual_seed(0)
    network, measured = PointNetwork(8, 8, 8, (0, 1)), STEP * (np.random.default_rng(0).random(STEP.shape) < 0.01)
    usable, empty = point_sample(measured, STEP, 0), point_sample(0 * measured, STEP, 0)
    alone, together = (
        torch.autograd.grad(point_loss(network, default_collate(batch), Loss())[0], network.start.weight)[0]
        for batch in ([usable], [empty, usable])
    )
    assert alone.any() and torch.allclose(2 * together, alone, atol=1e-6)


def test_points_along_the_images_edge_do_not_crash_a_process_that_flushes_denormals():
    code = "import numpy, torch; from depth_completion_ros.images.point_graph import PointGraph"
    code += "; torch.set_flush_denormal(True); pixels = numpy.array([(x, 0) for x in range(20)] + [(9, 400)])"
    code += "; print(len(PointGraph(pixels, numpy.ones(21)).points))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "21"


def test_the_recipe_trains_weights_that_complete_an_image(cli, tmp_path):
    changes = ["steps=3", "batch=2", "crop=[96,256]", "compile=false", "validation_frames=2", "data.scenes=4"]
    said = cli("train", "lidar_points", "--device", "cpu", "-o", tmp_path, *(f"--set={one}" for one in changes))
    dense = Completer(tmp_path / "weights.safetensors", "cpu").complete(
        STEP * (np.indices(STEP.shape).sum(0) % 97 == 0)
    )
    assert "Step 3: validation" in said and np.median(np.abs(dense.dense / STEP - 1)) < 0.05


def test_finetuning_lidar_on_scattered_points_tunes_the_point_network(cli, tmp_path):
    for folder, image in (("depth", np.uint16(1000 * STEP)), ("color", np.zeros((*STEP.shape, 3), np.uint8))):
        (tmp_path / "nyu" / folder).mkdir(parents=True)
        for index in range(3):
            cv2.imwrite(str(tmp_path / "nyu" / folder / f"{index}.png"), image)
    assert "keep 'lidar'" in cli(
        "finetune", tmp_path / "nyu", "-o", tmp_path / "tuned", "--steps=2", "--learning-rate=1e-9"
    )
    assert Completer(tmp_path / "tuned/weights.onnx", "cpu").backend.architecture.kind == "points"
