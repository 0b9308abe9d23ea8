"""Training and tuning the scan network: that they see what inference does, and that their settings act."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from making import SECOND, T0, cloud, write_bag
from test_scan import YARD, points_of, rays_at

from depth_completion_ros import Completer
from depth_completion_ros.geometry.spherical import cartesian, spherical
from depth_completion_ros.recordings.datasets.example import ScanExample
from depth_completion_ros.runtime.catalogue import MODELS_FOLDER
from depth_completion_ros.runtime.weights import load_network
from depth_completion_ros.scans.layout import lay_out
from depth_completion_ros.simulation.demo.scenes import STREET
from depth_completion_ros.training.config import Augmentation, load_recipe
from depth_completion_ros.training.finetuning import finetuning_recipe
from depth_completion_ros.training.scan_loss import blended_rays, fitted_planes, scan_loss
from depth_completion_ros.training.scan_samples import make_scan_sample
from depth_completion_ros.training.scan_tuning import read_scan_example
from depth_completion_ros.training.sources import open_samples


def test_training_computes_the_ranges_and_errors_that_inference_does(lidar):
    rays = rays_at(np.linspace(-20, 10, 16), 720)
    points = points_of(STREET, rays[:, rays[0] > 0.8])
    points = np.float32(points[np.isfinite(points).all(1)])
    layout, returns = lay_out(points.T.copy(), None), spherical(points.T)
    rng, (height, width) = np.random.default_rng(0), layout.grid.shape
    x, y = rng.uniform(0, width - 1, 500), rng.uniform(0, height - 1, 500)
    placed = np.stack([*layout.grid.place(*returns[:2]), *returns[1:]])
    example = ScanExample(placed, layout.rows, width, np.stack([x, y, np.ones(500)]))
    sample = make_scan_sample(example, (height, width), Augmentation(flip=False), rng)
    batch = type(sample)(*(part[None] for part in sample))
    (features,) = load_network(MODELS_FOLDER / "lidar_scan.safetensors")[0](batch.inputs)
    log_range, error = (part[0, :500].detach().numpy() for part in blended_rays(batch, fitted_planes(batch, features)))
    found = lidar.complete_scan(points).along(cartesian(layout.grid.azimuth_at(x), layout.grid.elevation_at(y), 1).T)
    known = found.uncertainty < 1
    assert np.quantile(abs(np.exp(log_range) / found.dense - 1), 0.99) < 1e-3 and known.mean() > 0.7
    assert np.quantile(abs(1.5 * error / found.uncertainty - 1)[known], 0.99) < 1e-2


def test_an_augmentation_acts_on_scans():
    def first_sample(*changes):
        return open_samples(load_recipe("lidar_scan", ["data.scenes=2", *changes]), torch.device("cpu"))[0][0]

    for change in ("augmentation.dropout_chance=1", "augmentation.depth_noise=0.01"):
        assert not torch.equal(first_sample(change).cells, first_sample().cells)


def test_tuning_learns_a_scanners_habit(cli, tmp_path):
    """Every second beam of this scanner reads 1 % long, which no simulated one does."""

    def sweep(number):
        points = points_of(YARD, rays_at(np.linspace(-20, 14, 32), 360), (0.3 * number, 0.2 * number, 0))
        points = (points - (0.3 * number, 0.2 * number, 0)).reshape(32, -1, 3)
        points[1::2] *= 1.01
        return points

    records = [("/points", T0 + n * SECOND, cloud(sweep(n).reshape(-1, 3).T, stamp=T0 + n * SECOND)) for n in range(5)]
    options = "--steps", 40, "--learning-rate", 0.002, "-o", tmp_path / "tuned"
    cli("finetune", write_bag(tmp_path / "in", records), *options)
    new = sweep(7)
    hidden = new[1:-1:4].reshape(-1, 3)
    shown = np.delete(new, np.s_[1:-1:4], 0).reshape(-1, 3)
    before, after = (
        np.abs(Completer(model, "cpu").complete_scan(shown).along(hidden).dense - np.linalg.norm(hidden, axis=1)).mean()
        for model in ("lidar", tmp_path / "tuned/weights.onnx")
    )
    assert after < before / 2


def test_tuning_fits_the_error_as_it_is_published_by_the_recipes_loss(tmp_path):
    points = points_of(YARD, rays_at(np.linspace(-20, 14, 32), 360)).reshape(32, -1, 3)
    np.savez(tmp_path / "0.npz", points=points[::2].reshape(-1, 3), truth=points[1::2].reshape(-1, 3).T)
    network, architecture = load_network(MODELS_FOLDER / "lidar_scan.safetensors")
    recipe, example = finetuning_recipe(MODELS_FOLDER, architecture, 1, 1e-4, 0), read_scan_example(tmp_path / "0.npz")
    assert recipe.loss.too_far_weight == load_recipe("lidar_scan").loss.too_far_weight and example.surprise == 1.5
    sample = make_scan_sample(example, (16, 64), recipe.augmentation, np.random.default_rng(0))
    batch = type(sample)(*(part[None] for part in sample))
    # On these plain walls the network expects too much error already, so a larger factor must cost more.
    plain, as_published = (scan_loss(network, one, recipe.loss)[0] for one in (batch._replace(surprise=1), batch))
    assert as_published > plain
