"""DEN's losses, the depth camera's network and its simulation, against values worked out by hand."""

import math

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from depth_completion_ros.networks.boundaries import boundaries, levels_of
from depth_completion_ros.networks.guided import GuidedNet
from depth_completion_ros.networks.holes import HoleNet
from depth_completion_ros.networks.papers.den import DEN, Code
from depth_completion_ros.networks.papers.interpolation import interpolate
from depth_completion_ros.networks.planes import fitted, plane_moments
from depth_completion_ros.simulation.camera_faults import add_flying_pixels, shadows
from depth_completion_ros.simulation.exposure import Exposure
from depth_completion_ros.simulation.unseen import add_holes_and_objects
from depth_completion_ros.training import den_loss as losses
from depth_completion_ros.training.augmentation import Sample
from depth_completion_ros.training.config import Loss, load_recipe
from depth_completion_ros.training.guided_loss import expected_error_cost

FOCAL = torch.tensor(100.0)


def row(*values):
    return torch.tensor(values, dtype=torch.float32).view(1, 1, 1, -1)


def bins(*values):
    return torch.tensor(values, dtype=torch.float32).view(1, -1, 1, 1)


def test_the_reconstruction_loss_is_the_whole_squared_error():
    assert losses.reconstruction_loss(row(5, 2, 9), row(2, 1, 0), row(1, 1, 0)).item() == pytest.approx((9 + 1) / 2)


def test_the_relative_error_loss():
    depth, truth, valid = (row(*values).repeat(1, 1, 45, 1) for values in ((4, 1, 9), (2, 4, 0), (1, 1, 0)))
    # 90 pixels, and ten more of no error that steady the mean.
    expected = (0.9 * 1.5 * math.log(2) + 1e-4) ** 0.5
    assert losses.relative_error_loss(depth, truth, valid).item() == pytest.approx(expected)


def test_the_cross_entropy():
    loss = losses.cross_entropy(bins(0.25, 0.5, 0.125, 0.125).log(), bins(0.2, 0.5, 0.3, 0), row(1))
    assert loss.item() == pytest.approx((0.2 * 2 + 0.5 * 1 + 0.3 * 3) * math.log(2))


def test_the_normal_loss_of_a_perfect_wall_is_zero_on_patchy_truth():
    wall = torch.full((1, 1, 32, 32), 3.0)
    valid = (torch.rand(wall.shape, generator=torch.Generator().manual_seed(0)) < 0.8).float()
    assert losses.normal_loss(wall, wall * valid, valid, FOCAL).item() == pytest.approx(0, abs=1e-6)
    # A pixel is a hundredth of the depth wide, so this surface leans by 45 degrees.
    leaning = wall * (torch.arange(32) / 100).exp()
    assert losses.normal_loss(leaning, wall * valid, valid, FOCAL).item() == pytest.approx(1 - 0.5**0.5, rel=1e-3)


def test_the_self_and_cycle_losses():
    even, given, colour, rgb = bins(0, 0, 0, 0), bins(0.5, 0.5, 0, 0), bins(0.5, 0.5, 0.5), bins(0.5, 0.5, 0.2)
    assert losses.self_loss(even, colour, given, rgb).item() == pytest.approx(math.log(4) + 10 * 0.09 / 3)
    assert losses.cycle_loss(even, colour, given, rgb).item() == pytest.approx(4 * 0.25**2 + 10 * 0.09 / 3)


@pytest.mark.parametrize("recipe", ["den", "den_paper"])
def test_the_adversarial_loss_by_hand_and_on_every_level(recipe):
    architecture = load_recipe(recipe).network
    network, shapes = DEN(**architecture.model_dump(exclude={"kind"})), enumerate(architecture.shared)
    content = [torch.rand(1, width, 64 >> level, 64 >> level, requires_grad=True) for level, width in shapes]
    losses.adversarial_loss(network, Code(content, []), Code(content, [])).backward()
    assert all(level.grad.abs().sum() > 0 for level in content)
    torch.nn.init.zeros_(network.discriminator[-1].weight)
    torch.nn.init.constant_(network.discriminator[-1].bias, math.log(4))  # it always answers 0.8
    both = -math.log(0.2) - math.log(0.8)
    loss = losses.adversarial_loss(network, Code(content, []), Code(content, []))
    assert loss.item() == pytest.approx(both + 2 * 0.05 * both / 2)


@pytest.mark.parametrize("departures", [False, True])
def test_dens_losses_reach_every_part(departures):
    torch.manual_seed(0)
    network, truth = DEN(relative=departures, interpolating=departures), torch.rand(2, 1, 32, 32) + 1
    batch = Sample(truth * (truth > 1.2), truth, None, torch.rand(2, 3, 32, 32), FOCAL)
    losses.den_loss(network, batch, Loss())[0].backward()
    assert all(weight.grad.abs().sum() > 0 for weight in network.parameters())


def test_dens_interpolation_follows_a_slope_through_a_hole():
    slope = (torch.arange(64) / 100).exp().expand(1, 1, 64, 64)
    holed = slope.clone()
    holed[..., 20:30, 25:33] = 0
    assert torch.allclose(interpolate(holed).depths[:, :1], slope, rtol=2e-3)


def test_boundaries_are_the_first_measurements_on_each_side():
    values, distances = (torch.cat(sides, 1) for sides in zip(*boundaries(row(15, 17, 0, 0, 12)), strict=True))
    assert values[0, :2, 0].tolist() == [[0, 15, 17, 17, 17], [17, 12, 12, 12, 0]] and not values[0, 2:].any()
    assert distances[0, 0, 0, 1:].tolist() == [1, 1, 2, 3] and distances[0, 1, 0, :4].tolist() == [1, 3, 2, 1]


def test_a_plane_is_fitted_and_followed_beyond_its_data():
    rows, columns = torch.meshgrid(torch.arange(128) - 63.5, torch.arange(128) - 63.5, indexing="ij")
    level = levels_of(1 / (0.5 + 0.002 * columns - 0.001 * rows)[None, None], 2)[1]
    moments = plane_moments(level.mean, level.share, 4)
    log_z, _ = fitted(moments.sums.sum((2, 3), keepdim=True), row(10), row(-5))  # in cells of 16 pixels
    assert (log_z + moments.reference - 16).exp().item() == pytest.approx(0.5 + 0.32 + 0.08, rel=3e-3)


def test_scaling_the_guided_networks_input_scales_its_output():
    torch.manual_seed(0)
    network, rgb = GuidedNet(), torch.rand(1, 3, 64, 64)
    depth = torch.linspace(1, 3, 64) * (torch.rand(1, 1, 64, 64) < 0.3)
    assert torch.allclose(network(depth * 20, rgb)[0], network(depth, rgb)[0] * 20, rtol=2e-3)


def test_the_cheapest_expected_error_is_the_mean():
    errors, expected = row(0, 0, 0, 1), torch.linspace(0.01, 1, 100)[:, None]
    assert expected[expected_error_cost(errors, expected.log()).sum(-1).argmin()].item() == pytest.approx(0.25)


def test_a_shadow_is_as_wide_as_the_two_disparities_differ():
    depth = np.where(np.arange(100) < 60, 4, 1).astype(np.float32)[None]
    # 20.4 pixels at 1 m and 5.1 at 4 m, less a pixel of tolerance.
    assert np.flatnonzero(shadows(depth, 20.4)).tolist() == list(range(46, 60))


def test_the_hole_network_sees_objects_and_harmless_holes_and_false_matches_only_on_objects():
    rows, columns = np.indices((96, 128))
    truth = np.where((rows > 30) & (columns > 60), np.float32(1), np.float32(3))
    contour, shares = (np.abs(np.gradient(truth)).sum(0) > 0).astype(np.float32), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        rgb = rng.uniform(90, 110, (96, 128, 3)).astype(np.float32)
        frame = Exposure(truth.copy(), truth.copy(), contour.copy(), rgb, rng)
        hidden, known, false = add_holes_and_objects(frame)
        assert known.all() and frame.measured[false].all()
        shares.append([hidden.mean(), np.mean(~hidden & (frame.measured == 0)), false.mean(), np.mean(false & ~hidden)])
    objects, harmless, false, astray = np.mean(shares, 0)
    assert min(objects, harmless) > 0.03 and false > 10 * astray


def test_the_hole_network_sees_no_scale_of_depth():
    torch.manual_seed(0)
    network, rgb = HoleNet(), torch.rand(1, 3, 64, 64)
    depth = torch.linspace(1, 3, 64) * (torch.rand(1, 1, 64, 64) < 0.3)
    assert torch.allclose(network(depth * 20, rgb)[0], network(depth, rgb)[0], atol=1e-4)


def test_flying_pixels_lie_on_edges_between_their_two_surfaces():
    truth = np.where(np.arange(64) < 32, np.float32(1), np.float32(4)) * np.ones((48, 1), np.float32)
    frame = Exposure(truth.copy(), truth, truth * 0, np.zeros((48, 64, 3), np.float32), np.random.default_rng(0))
    frame.measured[:4] = 0
    add_flying_pixels(frame)
    rows, columns = np.nonzero(frame.measured[4:] != truth[4:])
    assert len(set(rows)) == 44 and np.abs(columns - 31.5).max() < 5 and not frame.measured[:4].any()
    assert np.abs(frame.measured[4:][rows, columns] - 2.5).max() < 1.5
