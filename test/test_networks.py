from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx
from making import BOX, GROUND, WALL, scan
from safetensors.torch import load_file, save_file

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.images.predictors import image_inputs
from depth_completion_ros.networks.blocks import doubled_along_slopes
from depth_completion_ros.networks.papers.depth_coefficients import DepthBins
from depth_completion_ros.networks.papers.siunet import SIUNet
from depth_completion_ros.networks.papers.sparse_layers import SparseConcatenation, SparseConv, SparseTransposedConv
from depth_completion_ros.runtime.catalogue import MODELS_FOLDER, SHIPPED
from depth_completion_ros.runtime.probes import probe_scene
from depth_completion_ros.runtime.torch_backend import TorchBackend
from depth_completion_ros.training.export import TOLERANCE, disagreement

IMAGE_MODELS = [name for name in SHIPPED if name != "lidar_scan"]


@pytest.mark.parametrize("density", [0.05, 0.5, 1.0])
@pytest.mark.parametrize(
    ("layer", "taps"), [(SparseConv(1, 1), 9), (SparseConv(1, 1, stride=2), 9), (SparseTransposedConv(1, 1), 4)]
)
def test_sparse_layers_do_not_depend_on_the_density(layer, taps, density):
    torch.manual_seed(0)
    torch.nn.init.constant_(layer.convolution.weight, 1 / taps)
    mask = (torch.rand(1, 1, 16, 16) < density).float()
    output, grown = layer(torch.where(mask > 0, 3.0, 99.0), mask)
    assert grown.any() and torch.allclose(output, 3 * grown)


def test_sparse_concatenation_ignores_what_is_masked():
    join, values = SparseConcatenation(2), torch.rand(1, 2, 1, 4)
    first, second = torch.tensor([1.0, 1, 0, 0]).view(1, 1, 1, 4), torch.tensor([1.0, 0, 1, 0]).view(1, 1, 1, 4)
    clean, mask = join(values * first, first, values * second, second)
    assert torch.allclose(join(values, first, values, second)[0], clean) and mask.flatten().tolist() == [1, 1, 1, 0]


def test_siunet_has_a_sixteenth_bottleneck_and_two_outputs_from_one_layer():
    network, seen = SIUNet(), []
    network.encoder[-1][-1].register_forward_hook(lambda _, __, output: seen.append(output[0].shape[2:]))
    assert network.predict(torch.rand(1, 1, 64, 96)).shape == (1, 2, 64, 96) and seen == [(4, 6)]


def test_depth_coefficients_encode_any_depth_exactly():
    bins = DepthBins(48, 0.2, 16.0)
    centres = torch.tensor(np.geomspace(0.2, 16, 48), dtype=torch.float32).view(1, -1, 1, 1)
    depth = torch.linspace(*bins.range_m, 500).view(1, 1, 1, -1)
    coefficients = bins.encode(depth)
    assert (coefficients >= -1e-4).all() and torch.allclose(coefficients.sum(1), torch.ones(1))
    assert torch.allclose((coefficients * centres).sum(1, keepdim=True), depth, rtol=1e-4)
    assert torch.allclose(bins.decode(coefficients.clamp(min=1e-9).log()), depth, rtol=1e-3)
    assert not bins.encode(torch.zeros(1, 1, 1, 1)).any()


def test_two_peaks_decode_to_one_surface():
    bins = DepthBins(48, 0.2, 16.0)
    near, far = (bins.encode(torch.full((1, 1, 1, 1), depth)) for depth in (2.0, 10.0))
    assert bins.decode((0.6 * near + 0.4 * far + 1e-9).log()).item() == pytest.approx(2, rel=1e-3)


def test_a_regression_lands_between_two_surfaces():
    bins = DepthBins(48, 0.2, 16.0)
    near, far = (bins.encode(torch.full((1, 1, 1, 1), depth)) for depth in (2.0, 10.0))
    assert bins.mean((0.6 * near + 0.4 * far + 1e-9).log()).item() == pytest.approx(5.2, rel=1e-3)


def test_doubling_is_exact_on_a_plane_and_keeps_a_step():
    plane = torch.arange(6.0) * 2 + torch.arange(5.0)[:, None] * 6
    expected = torch.arange(12.0) + torch.arange(10.0)[:, None] * 3 - 2
    assert torch.allclose(doubled_along_slopes(plane[None, None])[0, 0, 2:-2, 2:-2], expected[2:-2, 2:-2])
    assert doubled_along_slopes(torch.tensor([[[[1.0, 1, 5, 5]]]])).unique().tolist() == [1, 5]


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_onnx_equals_the_shipped_weights(name):
    assert disagreement(MODELS_FOLDER / f"{name}.safetensors", MODELS_FOLDER / f"{name}.onnx") < TOLERANCE


def test_the_shipped_weights_fit_in_40_megabytes():
    assert sum(path.stat().st_size for path in MODELS_FOLDER.iterdir()) < 40e6


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_every_model_exports_with_standard_operators_and_completes_a_slope(cli, tmp_path, name):
    cli("export", name, "-o", tmp_path / "model.onnx")
    assert {node.domain for node in onnx.load(tmp_path / "model.onnx").graph.node} == {""}
    slope = np.geomspace(4, 3, 100, dtype=np.float32)[:, None].repeat(150, 1)
    kept = np.random.default_rng(0).random(slope.shape) < (0.9 if name in ("rgbd", "rgbd_holes", "den") else 0.06)
    result = Completer(tmp_path / "model.onnx", "cpu").complete(slope * kept)
    assert np.median(np.abs(result.dense / slope - 1)[~kept]) < 0.02 and np.isfinite(result.depth).mean() > 0.9


def test_den_carries_a_floor_across_a_wide_hole():
    room = np.float32(1 / np.linspace(-0.2, 1, 256).clip(min=0.2))[:, None].repeat(320, 1)  # a wall above it
    holey = room.copy()
    holey[160:] = 0
    assert np.abs(Completer("den", "cpu").complete(holey).dense / room - 1)[160:].mean() < 0.05


def test_outside_its_bins_a_den_in_metres_gives_the_measurement_or_nothing():
    far_wall = np.full((64, 64), 40, np.float32)
    far_wall[30:33, 30:33] = 0
    depth = Completer(Path(__file__).parent / "format_1/den.safetensors", "cpu").complete(far_wall).depth
    assert (depth[far_wall > 0] == 40).all() and np.isnan(depth[far_wall == 0]).all()


@pytest.mark.parametrize("name", ["lidar", "rgbd"])
@pytest.mark.parametrize("scale", [0, 1, 40])
def test_half_precision_features_keep_depth_even_when_empty_or_at_300_m(name, scale):
    backend, (depth, rgb) = TorchBackend.from_file(MODELS_FOLDER / f"{name}.safetensors", "cpu", 2), probe_scene(4, 6)
    inputs = image_inputs(depth * np.float32(scale), rgb if name == "rgbd" else None)
    exact = list(backend.run(inputs).values())
    backend.half_features = True
    half = list(backend.run(inputs).values())
    assert (
        all(np.isfinite(output).all() for output in half) and np.quantile(np.abs(half[0] / exact[0] - 1), 0.99) < 5e-3
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_cuda_agrees_with_the_cpu(name):
    on_cpu, on_cuda = Completer(name, "cpu"), Completer(name, "cuda")
    for shape, scale in (
        ((352, 1216), 1),
        ((480, 640), 1.5),
        ((352, 1216), 0.5),
    ):  # the last replays a graph on new data
        depth, rgb = probe_scene(*(side // 16 for side in shape))
        ratio = (
            on_cuda.complete(depth * np.float32(scale), rgb).dense
            / on_cpu.complete(depth * np.float32(scale), rgb).dense
        )
        assert np.quantile(np.abs(ratio - 1), 0.99) < 5e-3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_cuda_agrees_with_the_cpu_on_scans():
    on_cpu, on_cuda = Completer("lidar_scan", "cpu"), Completer("lidar_scan", "cuda")
    for beams in (16, 64, 16):  # the last replays a graph
        points = scan([GROUND, WALL, BOX], beams=beams).T
        between = points[np.isfinite(points).all(1)] + np.array([0, 0, 0.05])
        found, expected = (one.complete_scan(points).along(between).dense for one in (on_cuda, on_cpu))
        assert np.quantile(np.abs(found / expected - 1), 0.99) < 5e-3


@pytest.mark.parametrize(
    ("metadata", "cause"), [(None, "names no architecture"), ({"format_version": "3", "architecture": "{}"}, "Upgrade")]
)
def test_foreign_and_future_weights_are_refused(tmp_path, metadata, cause):
    save_file(load_file(MODELS_FOLDER / "lidar.safetensors"), tmp_path / "other.safetensors", metadata)
    with pytest.raises(DepthCompletionError, match=cause):
        Completer(tmp_path / "other.safetensors", "cpu")
