"""Scenes in which a scan's filled points would be a floor or a surface that is not there."""

import numpy as np
import pytest
from making import GROUND
from scipy.spatial.transform import Rotation
from test_scan import rays_at, scattered_rays

from depth_completion_ros.simulation.demo import shapes
from depth_completion_ros.simulation.demo.shapes import Shape

AT = np.array([[0], [0], [0.7]])
RINGS, SCATTER = rays_at(np.linspace(-15, 15, 16), 1500), scattered_rays(24_000, -12, 45)


def box(x, y, z):
    return Shape(tuple(np.mean([x, y, z], 1)), tuple(np.diff([x, y, z])[:, 0]))


WALLS = [box((8, 9), (-9, 9), (0, 4)), box((-7, -6), (-9, 9), (0, 4)), box((-9, 9), (5, 6), (0, 4))]
ROOM = [GROUND, *WALLS, box((-9, 9), (-7, -6), (0, 4)), box((-9, 9), (-9, 9), (3.2, 4))]


def measure(scene, rays, at=AT, absorbing=(), seed=0):
    """[N, 3] from the scanner's place, with 1 cm of noise."""
    range_m, shape = shapes.cast(scene, at, rays)
    kept = (range_m < 90) & ~np.isin(shape, absorbing)
    return (rays[:, kept] * (range_m[kept] + np.random.default_rng(seed).normal(0, 0.01, kept.sum()))).T


def filled(lidar, points):
    """In the scene's frame."""
    found = lidar.complete_scan(points).cloud()[len(points) :]
    assert len(found) > len(points) / 2
    return found + AT.T


def in_the_air(scene, points):
    outside = [np.abs(points - shape.centre) - np.divide(shape.size, 2) for shape in scene]
    return np.count_nonzero(np.min([np.linalg.norm(part.clip(0), axis=1) for part in outside], 0) > 0.15)


def published_on(scan, scene, objects, at=AT):
    """Published and true range of the rays that meet the first `objects` within the scanners' field."""
    rays = scattered_rays(300_000, -10, 13, seed=5)
    range_m, shape = shapes.cast(scene, at, rays)
    on_it = (shape >= 0) & (shape < objects)
    return scan.along(rays.T[on_it]).depth, range_m[on_it]


def share_erased(scan, scene, objects, at=AT):
    """Of those rays, the ones that are published as what lies behind."""
    found_m, true_m = published_on(scan, scene, objects, at)
    return np.mean(found_m > 1.1 * true_m)


@pytest.mark.parametrize(("edge_m", "width_m", "depth_m"), [(2.8, 0.7, 1), (3.2, 1.1, 0.5), (3.2, 30, 0.15)])
def test_no_floor_is_filled_in_over_a_pit_or_past_a_kerb(lidar, edge_m, width_m, depth_m):
    parts = ((-50, edge_m), 0), ((edge_m, edge_m + width_m), -depth_m), ((edge_m + width_m, 50), 0)
    scene = [box(x, (-50, 50), (-5, top)) for x, top in parts] + [box((20, 21), (-40, 40), (-1, 9))]
    x, y, z = filled(lidar, measure(scene, RINGS)).T
    assert (
        np.count_nonzero((x > edge_m + 0.1) & (x < min(edge_m + width_m, 19) - 0.1) & (abs(y) < 1.5) & (z > -0.07)) < 20
    )


def test_a_floor_that_slopes_down_is_filled(lidar):
    points = Rotation.from_euler("y", 5, degrees=True).apply(measure([GROUND], RINGS))
    assert len(lidar.complete_scan(points).cloud()) > 3 * len(points)


@pytest.mark.parametrize("rays", [RINGS, SCATTER], ids=["rings", "scatter"])
@pytest.mark.parametrize(
    ("sides", "width_m", "heights"),
    [
        ((1.1, -1.7), 0.7, (0.2, 0.65, 1.1, 1.55)),
        ((1.2, -1.8), 0.6, (0.2, 0.7, 1.2, 1.7)),
        ((1.2, -1.8), 0.6, (0.45, 0.95, 1.45, 1.95)),
        ((1.7, -2.3), 0.6, (0.2, 0.7, 1.2, 1.7)),
    ],
)
def test_shelves_end_where_they_do(lidar, rays, sides, width_m, heights):
    scene = ROOM + [box((-4, 6), (y, y + width_m), (z, z + 0.04)) for y in sides for z in heights]
    assert in_the_air(scene, filled(lidar, measure(scene, rays))) < 15


def mixed_among_pillars(seed):
    rng = np.random.default_rng(seed)
    pillars = [box((x, x + 0.4), (y, y + 0.5), (0, 2.5)) for x, y in rng.uniform((2, -3), (5, 3), (3, 2))]
    return pillars, rng.uniform(0.2, 0.8), 0.5


@pytest.mark.parametrize(
    ("objects", "share", "least_jump_m"),
    [([box((3, 4), (-0.6, 0.4), (0, 2.5))], 0.5, 1), *map(mixed_among_pillars, range(3))],
)
def test_a_mixed_return_stays_one_point(lidar, objects, share, least_jump_m):
    scene = ROOM + objects
    range_m = shapes.cast(scene, AT, RINGS)[0].reshape(16, -1)
    beside = np.roll(range_m, 1, 1)
    mixed = np.where(abs(beside - range_m) > least_jump_m, share * range_m + (1 - share) * beside, range_m)
    assert in_the_air(scene, filled(lidar, (RINGS * mixed.ravel()).T)) < 10


def test_posts_that_the_returns_show_are_not_withheld(lidar):
    places = np.random.default_rng(0).uniform((-5, -5, 0.05), (6, 4, 0.3), (25, 3))
    scene = [box((x, x + width), (y, y + width), (0, 2)) for x, y, width in places] + ROOM
    found_m, true_m = published_on(lidar.complete_scan(measure(scene, SCATTER)), scene, len(places))
    assert np.mean(abs(found_m / true_m - 1) < 0.1) > 0.82


def test_legs_that_return_nothing_are_not_painted_over_without_rings(lidar):
    scene = [*(box((2.8, 2.95), (y, y + 0.14), (0, 0.9)) for y in (-0.25, 0.1)), *ROOM]
    assert share_erased(lidar.complete_scan(measure(scene, SCATTER, absorbing=[0, 1])), scene, 2) < 0.1


@pytest.mark.parametrize("tilt_deg", [(0, 1), (3, -2), (0, 20)])
def test_a_levelled_scan_is_completed_as_the_tilted_one_is(lidar, tilt_deg):
    turn, scene = Rotation.from_euler("xy", tilt_deg, degrees=True), [box((2, 2.06), (0.5, 0.56), (0, 2)), *ROOM]
    levelled = np.random.default_rng(0).permutation(measure(scene, turn.as_matrix() @ RINGS, absorbing=[0]))
    scan = lidar.complete_scan(levelled)
    assert share_erased(scan, scene, 1) < 0.05 and in_the_air(ROOM, scan.cloud() + AT.T) < 30
    assert len(scan.cloud()) == pytest.approx(len(lidar.complete_scan(turn.inv().apply(levelled)).cloud()), rel=0.02)


def test_so_is_one_whose_ring_field_hides_a_slight_tilt(lidar):
    turn = Rotation.from_euler("y", 1, degrees=True)
    rays, ring = turn.as_matrix() @ RINGS, np.arange(RINGS.shape[1]) // 1500
    levelled = (rays * shapes.cast(ROOM, AT, rays)[0]).T
    own_cloud = lidar.complete_scan(turn.inv().apply(levelled), ring).cloud()
    assert len(lidar.complete_scan(levelled, ring).cloud()) == pytest.approx(len(own_cloud), rel=0.02)


@pytest.mark.parametrize("rays", [RINGS, SCATTER], ids=["rings", "scatter"])
def test_what_a_second_scanner_sees_behind_a_person_is_not_filled_in(lidar, rays):
    scene, aside = [box((2, 2.3), (-0.25, 0.25), (0, 1.8)), *ROOM], np.array([[0], [0.6], [0.1]])
    points = filled(lidar, np.vstack([measure(scene, rays), measure(scene, rays, AT + aside) + aside.T])) - AT.T
    range_m = np.linalg.norm(points, axis=1)
    true_m, shape = shapes.cast(scene, AT, points.T / range_m)
    assert np.mean((range_m > 1.3 * true_m)[shape == 0]) < 0.01


def test_a_dense_scanner_is_filled_in_every_other_column_and_no_wall_shows_through_a_post(lidar):
    scene = [box((3, 3.02), (0, 0.02), (0, 2)), box((3, 3.03), (1, 1.03), (0, 2)), *ROOM]
    points = measure(scene, rays_at(np.linspace(-15, 15, 128), 2048), absorbing=[1])
    scan = lidar.complete_scan(points)
    fills = scan.cloud(voxel_m=0.001)[len(points) :]
    assert scan.range_image(0).shape == (255, 1024) and 0.45 * len(points) < len(fills) < 0.51 * len(points)
    range_m, hit = shapes.cast(scene, AT, fills.T / np.linalg.norm(fills, axis=1))
    assert np.count_nonzero((np.linalg.norm(fills, axis=1) > 1.1 * range_m)[hit < 2]) < 5
    assert in_the_air(scene, fills + AT.T) < 10
