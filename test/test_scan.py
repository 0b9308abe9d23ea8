"""`Completer.complete_scan`: rings, rays, cameras and the dense cloud, held against exact geometry."""

from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import BOX, GROUND, WALL, optical_at, scan
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.spherical import cartesian, spherical
from depth_completion_ros.scans.cells import fill_cells, row_geometry
from depth_completion_ros.scans.rings import find_rings
from depth_completion_ros.simulation.demo import sensors, shapes
from depth_completion_ros.simulation.demo.recording import placed
from depth_completion_ros.simulation.demo.scenes import STREET
from depth_completion_ros.simulation.demo.shapes import Shape
from depth_completion_ros.simulation.scan_patterns import even_scatter

HEIGHT_M = 1.5
LIDAR = np.array([[0], [0], [HEIGHT_M]])
CAMERA = Camera(640, 400, 400.0, 400.0, 319.5, 199.5)
K = [[400, 0, 319.5], [0, 400, 199.5], [0, 0, 1]]
YARD = [
    GROUND,
    *(
        Shape((12 * x, 12 * y, 5), (1 + 40 * abs(y), 1 + 40 * abs(x), 20))
        for x, y in [(1, 0), (-1, 0), (0, 1), (0, -1)]
    ),
]
UNEVEN_DEG = [-25, -16, -11, -8, -6, -4.5, *np.arange(-3.5, 2, 0.4), 3, 5, 8, 15]


def rays_at(elevations_deg, columns=900):
    azimuth = np.linspace(-np.pi, np.pi, columns, endpoint=False)
    return cartesian(azimuth, np.radians(elevations_deg)[:, None], np.ones(1)).reshape(3, -1)


def scattered_rays(count, low_deg=-20, high_deg=12, seed=0):
    return even_scatter(count, np.random.default_rng(seed), high_deg, low_deg)


def points_of(scene, rays, origin=(0, 0, 0)):
    """[N, 3] from the LiDAR's place, with NaN for rays that hit nothing."""
    origin = np.array(origin, float)[:, None]
    return (sensors.scan(scene, origin + LIDAR, rays) + origin).T


def ranges_of(scene, rays):
    return shapes.cast(scene, LIDAR, rays)[0]


def camera_from_lidar(world_from_camera):
    return np.linalg.inv(world_from_camera) @ placed(0, 0, HEIGHT_M)


def share_wrong(depth, truth):
    """Off by over a tenth, with three pixels of grace at edges."""
    square, truth = np.ones((7, 7), np.uint8), np.where(truth > 0, truth, np.float32(1e5))
    wrong = (depth > 1.1 * cv2.dilate(truth, square)) | (depth < cv2.erode(truth, square) / 1.1)
    return wrong.sum() / np.isfinite(depth).sum()


@pytest.mark.parametrize("elevations", [[0], [-1.2, -0.4, 0.4, 1.2], np.linspace(-15, 15, 16), UNEVEN_DEG])
def test_rings_are_found_in_shuffled_points(elevations):
    order = np.random.default_rng(0).permutation(900 * len(elevations))
    rings = find_rings(spherical(points_of(YARD, rays_at(elevations))[order].T))
    assert np.array_equal(rings.number, order // 900) and np.degrees(rings.elevations) == pytest.approx(
        elevations, abs=0.01
    )


def test_rings_that_the_beams_offsets_bend_are_found_by_their_order():
    points = points_of(
        STREET, np.roll(rays_at(np.linspace(-24, -2, 48)).reshape(3, 48, 900), 450, 2).reshape(3, -1), (0, 0, 0.2)
    )
    assert np.mean(find_rings(spherical(points.T)).number == np.arange(len(points)) // 900) > 0.99


def test_labels_that_are_no_rings_are_passed_over():
    points = points_of(YARD, scattered_rays(20_000))
    assert find_rings(spherical(points.T), np.arange(len(points)) % 6) is None


@given(st.integers(0, 1000))
@settings(max_examples=20)
def test_a_cell_that_has_returns_holds_about_the_closest(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-0.5, 19.5, 400), rng.uniform(-0.5, 9.5, 400)
    _, across, up, _, _ = fill_cells(x, y, y, np.ones(400), row_geometry(np.arange(10.0), 1), 20)
    least = KDTree(np.c_[x, 1.7**0.5 * y]).query(np.argwhere(across < 99)[:, ::-1] * [1, 1.7**0.5])[0].reshape(10, 20)
    assert np.all(across**2 + 1.7 * up**2 <= least**2 + 1 / 31, where=least < 0.5)


CLOUDS = {
    "16 rings": lambda: points_of(YARD, rays_at(np.linspace(-21, 15, 16))),
    "uneven rings": lambda: points_of(YARD, rays_at(UNEVEN_DEG)),
    "scattered": lambda: points_of(YARD, scattered_rays(20_000, -24, 16)),
    "every point twice": lambda: np.repeat(points_of(YARD, rays_at(np.linspace(-21, 15, 32))), 2, 0),
    "half lost": lambda: np.random.default_rng(0).permutation(points_of(YARD, rays_at(np.linspace(-21, 15, 32))))[::2],
    "tilted": lambda: points_of(YARD, Rotation.from_euler("y", 0.1).as_matrix() @ rays_at(np.linspace(-28, 20, 40))),
    "merged": lambda: np.vstack(
        [points_of(YARD, rays_at(np.linspace(-26, 15, 20)), (0, y, y / 3)) for y in (-0.3, 0.3)]
    ),
    "de-skewed": lambda: np.vstack(
        [
            points_of(
                YARD, rays_at(np.linspace(-26, 15, 32)).reshape(3, 32, 30, 30)[:, :, part].reshape(3, -1), (x, 0, 0)
            )
            for part, x in enumerate(np.linspace(-0.5, 0.5, 30))
        ]
    ),
}


@pytest.mark.parametrize("kind", CLOUDS)
def test_walls_and_floor_come_back_along_any_ray(lidar, kind):
    rays = scattered_rays(20_000, seed=1)
    found, truth = lidar.complete_scan(CLOUDS[kind]()).along(rays.T), ranges_of(YARD, rays)
    error = np.abs(found.depth / truth - 1)
    assert np.isfinite(found.depth).mean() > 0.75 and np.isfinite(found.dense).all()
    assert np.nanmedian(error) < 0.004 and np.nanquantile(error, 0.99) < 0.05


def test_the_360_degree_cloud_has_no_seam_and_a_sector_equals_the_whole(lidar):
    points, rays = points_of(STREET, rays_at(np.linspace(-21, 9, 32), 1024)), scattered_rays(30_000, high_deg=8)
    whole = lidar.complete_scan(points).along(rays.T).dense
    half_turn = np.float32([-1, -1, 1])
    turned = lidar.complete_scan(points * half_turn).along(rays.T * half_turn).dense
    near_ground = ranges_of(STREET, rays) < 30
    assert np.quantile(np.abs(turned / whole - 1)[near_ground], 0.98) < 1e-3
    ahead = rays[0] > 0.95
    assert lidar.complete_scan(points).along(rays.T[ahead]).dense == pytest.approx(whole[ahead], rel=1e-4)


def test_only_the_sectors_asked_for_are_computed(monkeypatch):
    completer, widths = Completer("lidar", "cpu", threads=1), []
    run = completer.backend.run
    monkeypatch.setattr(completer.backend, "run", lambda inputs: widths.append(inputs["cues"].shape[3]) or run(inputs))
    completed = completer.complete_scan(points_of(YARD, rays_at(np.linspace(-21, 15, 32), 2048)))
    assert not widths
    for _ in range(2):
        completed.render(K, camera_from_lidar(optical_at(0, 0, HEIGHT_M)), CAMERA.shape)
    assert 2048 * 77 / 360 < sum(widths) < 2048 * 0.37


def every_output(completer, points):
    completed = completer.complete_scan(points)
    result = completed.render(K, camera_from_lidar(optical_at(0, 0.2, HEIGHT_M)), CAMERA.shape)
    return result.depth, completed.along(scattered_rays(5000).T).depth, completed.range_image(3)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_result_is_the_same_on_any_number_of_threads(lidar, threads):
    points = points_of(STREET, rays_at(np.linspace(-21, 9, 32), 1024))
    for found, expected in zip(
        every_output(Completer("lidar", "cpu", threads=threads), points), every_output(lidar, points), strict=True
    ):
        assert np.isclose(found, expected, rtol=1e-4, equal_nan=True).mean() > 0.9999


def test_a_gpu_gets_sizes_that_repeat(lidar, monkeypatch):
    completer, sizes = Completer("lidar", "cpu", threads=1), []
    run = completer.backend.run
    monkeypatch.setattr(completer.backend, "is_gpu", True)
    monkeypatch.setattr(completer.backend, "run", lambda inputs: sizes.append(inputs["cues"].shape) or run(inputs))
    for rings, columns in ((32, 1024), (30, 1100), (28, 1300)):
        points = points_of(STREET, rays_at(np.linspace(-21, 9, rings), columns))
        for found, expected in zip(every_output(completer, points), every_output(lidar, points), strict=True):
            assert np.isclose(found, expected, rtol=1e-4, equal_nan=True).mean() > (0.9999 if rings == 32 else 0.9)
    assert len(set(sizes)) <= 3 < len(sizes)


def test_nothing_is_published_beyond_a_scanners_field_of_view(lidar):
    rays = rays_at(np.linspace(-10, 10, 21))
    completed = lidar.complete_scan(points_of(YARD, rays[:, rays[0] < -0.5]))
    found = completed.along([[-1, 0, 0.05], [1, 0, 0], [0, 1, 0], [-1, 0, 0.2], [-1, 0, -0.2]])
    assert found.depth[0] == pytest.approx(11.5 * np.hypot(1, 0.05), rel=0.01) and np.isnan(found.depth[1:]).all()
    assert (found.uncertainty[1:] == 1).all() and np.isfinite(found.dense).all()


@pytest.mark.parametrize("place", [(0, 0, 1.5), (0, 0, 0.8), (0, 0.6, 1.5), (2, 0, 1.2), (-1, -0.4, 3.5)])
@pytest.mark.parametrize("beams", [16, 64])
def test_a_camera_sees_what_geometry_lets_it(lidar, beams, place):
    scene, pose = [GROUND, WALL, BOX], optical_at(*place)
    result = lidar.complete_scan(scan(scene, HEIGHT_M, beams, 1800).T).render(K, camera_from_lidar(pose), CAMERA.shape)
    truth, shape = sensors.render(scene, CAMERA, pose)
    inside_box = cv2.erode((shape == 2).view(np.uint8), np.ones((31, 9), np.uint8)) > 0
    assert not np.any(result.depth[inside_box] > 1.1 * truth[inside_box])
    assert np.isfinite(result.depth[inside_box]).mean() > 0.8 and share_wrong(result.depth, truth) < 0.01
    assert np.nanmedian(np.abs(result.depth / truth - 1)) < 0.003 and (result.dense > 0).all()


def test_what_only_the_camera_sees_is_withheld_and_is_background_in_dense(lidar):
    scene, pose = [GROUND, WALL, Shape((5.05, 0, 2), (0.1, 1.5, 4))], optical_at(0, 0.5, HEIGHT_M)
    result = lidar.complete_scan(scan(scene, HEIGHT_M, 64, 1800).T).render(K, camera_from_lidar(pose), CAMERA.shape)
    # On the wall, the box's shadow ends at y = 3, and the camera sees past its edge from y = 1.5 on.
    left, right = (round(CAMERA.cx - CAMERA.fx * (y - 0.5) / 20) for y in (3, 1.5))
    shadow = np.s_[150:190, left + 2 : right - 2]
    assert np.isnan(result.depth[shadow]).all() and np.median(result.dense[shadow]) == pytest.approx(20, rel=0.02)


def test_a_pole_keeps_its_shape_and_has_thin_unbroken_contours(lidar):
    scene, pose = [GROUND, WALL, Shape((6, 0.3, 3), (0.12, 0.12, 6))], optical_at(0, 0, HEIGHT_M)
    result = lidar.complete_scan(scan(scene, HEIGHT_M, 32, 1080).T).render(K, camera_from_lidar(pose), CAMERA.shape)
    band = np.s_[110:220]
    pole, found = sensors.render(scene, CAMERA, pose)[1][band] == 2, result.dense[band] < 8
    assert (pole & found).sum() / (pole | found).sum() > 0.75 and (result.depth[band] < 8).any(1).all()
    drawn = np.isfinite(result.contour[band])
    assert set(drawn.sum(1)) <= {2, 3, 4} and result.contour[band][drawn] == pytest.approx(5.95, abs=0.2)


def test_the_highest_ring_draws_no_contour_on_a_wall_that_goes_on(lidar):
    points = points_of(YARD, rays_at(np.linspace(-20, 2, 56)))
    # As de-skewing does, a few returns behind the LiDAR lie well above their ring.
    ring, raised = np.arange(len(points)) // 900, slice(-900, -780)
    points[raised, 2] += 0.3
    result = lidar.complete_scan(points, ring).render(K, camera_from_lidar(optical_at(0, 0, HEIGHT_M)), CAMERA.shape)
    assert np.isfinite(result.depth[190]).all() and not np.isfinite(result.contour).any()


def test_the_cloud_has_the_returns_unchanged_and_more_points_on_the_surfaces(lidar):
    points = points_of(YARD, rays_at(np.linspace(-21, 15, 16))).astype(np.float32)
    completed = lidar.complete_scan(points)
    every, thinned = completed.cloud(), completed.cloud(voxel_m=0.1)
    assert every.dtype == np.float32 and np.array_equal(every[: len(points)], points)
    assert 3.3 * len(points) < len(every) < 4 * len(points) and len(completed.cloud(2)) < 2 * len(points)
    filled = thinned[len(points) :]
    distance = np.linalg.norm(filled, axis=1)
    assert np.quantile(np.abs(distance / ranges_of(YARD, (filled / distance[:, None]).T) - 1), 0.99) < 0.03
    voxels, occupied = ({*map(tuple, np.floor(part * np.float32(10)))} for part in (filled, points))
    assert len(voxels) == len(filled) and not voxels & occupied


def test_a_dense_scanners_cloud_stays_small_by_default(lidar):
    points = points_of(YARD, rays_at(np.linspace(-22, 22, 64), 1024))
    completed = lidar.complete_scan(points)
    assert len(points) < len(completed.cloud()) <= len(points) + 150_000 < len(completed.cloud(voxel_m=0.001))


@pytest.mark.parametrize("voxel_m", [0.05, 0.2])
def test_a_thinned_cloud_leaves_no_surface_out(lidar, voxel_m):
    points = points_of([*YARD, BOX, Shape((6, -3, 3), (0.1, 0.1, 6))], rays_at(np.linspace(-22, 22, 32), 1800))
    every, thinned = (lidar.complete_scan(points).cloud(voxel_m=size_m) for size_m in (0.001, voxel_m))
    distance = KDTree(thinned).query(every)[0]
    assert np.quantile(distance, 0.999) < 3**0.5 * voxel_m and len(thinned) < len(every)


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 2, 7, 25, 300]), st.sampled_from([1e-3, 1.0, 1e4]))
@settings(max_examples=40)
def test_any_points_at_all_give_a_result(lidar, seed, count, scale):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, 3)) * scale * (rng.random(3) < 0.8) + rng.normal(size=3) * (seed % 2)
    completed = lidar.complete_scan(np.vstack([points, [[np.nan, 0, 0], [0, 0, 0], [np.inf, 1, 1]]]))
    result = completed.render([[30, 0, 20], [0, 30, 15], [0, 0, 1]], camera_from_lidar(optical_at(0, 0, 1)), (30, 40))
    images = result.depth, result.dense, result.contour, result.uncertainty
    assert all(image.shape == (30, 40) and image.dtype == np.float32 and not (image <= 0).any() for image in images)
    assert np.isfinite(completed.cloud()).all() and completed.along(np.eye(3)).depth.shape == (3,)


POINT, POSE = np.ones((1, 3)), np.eye(4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda lidar: lidar.complete_scan(np.ones((9, 4))), r"\[N, 3\]"),
        (lambda lidar: lidar.complete_scan(POINT, [1, 2]), "one number for each"),
        (lambda lidar: lidar.complete_scan(np.broadcast_to(1.0, (10**7 + 1, 3))), "over the limit"),
        (lambda lidar: lidar.complete_scan(POINT).along([[0, 0, 0]]), "must be a direction"),
        (lambda lidar: lidar.complete_scan(POINT).render(np.zeros((3, 3)), POSE, (9, 9)), "positive focal"),
        (lambda lidar: lidar.complete_scan(POINT).render(np.transpose(K), POSE, (9, 9)), "K must be"),
        (lambda lidar: lidar.complete_scan(POINT).render(K, 2 * POSE, (9, 9)), "must be a rotation"),
        (lambda lidar: lidar.complete_scan(POINT).render(K, POSE, (9000, 9000)), "over the limit"),
        (lambda lidar: lidar.complete_scan(POINT).cloud(density=-1), "whole number from 0"),
        (lambda _: Completer("rgbd", "cpu").complete_scan(POINT), "completes images"),
        (lambda _: Completer("lidar_scan", "cpu").complete(np.ones((9, 9))), "this is an image"),
    ],
)
def test_bad_input_is_refused_with_its_cause(lidar, call, cause):
    with pytest.raises(DepthCompletionError, match=cause):
        call(lidar)


def test_the_shipped_weights_are_as_accurate_as_they_were(lidar):
    """From a dozen places, because from one a few edges decide the figure."""
    errors, asked = [], scattered_rays(20_000, high_deg=8)
    patterns = rays_at(np.linspace(-22, 10, 16)), rays_at(UNEVEN_DEG), scattered_rays(15_000, -22, 10, seed=1)
    for x, y in product((0, 3, 6, -4), (0, 0.7, -0.9)):
        place = LIDAR + np.array([[x], [y], [0]])
        truth = shapes.cast(STREET, place, asked)[0]
        for rays in patterns:
            dense = lidar.complete_scan(sensors.scan(STREET, place, rays).T).along(asked.T).dense
            errors.append(100 * np.abs(np.log(dense[truth < 60] / truth[truth < 60])).mean())
    assert np.mean(errors) < 1.03 * 0.477


def test_between_real_rings_the_uncertainty_is_about_the_error(lidar, real_data):
    ratios, paths = [], sorted((real_data.parent / "sweeps").glob("*/0.npz"))
    if not paths:
        pytest.skip("the real sweeps cannot be redistributed; they belong in sweeps/, beside the recordings' folder")
    for path in paths:
        if "ring" in (sweep := np.load(path)):
            points, ring, hidden = sweep["points"], sweep["ring"], sweep["ring"] % 2 == 1
            found = lidar.complete_scan(points[~hidden], ring[~hidden] // 2).along(points[hidden])
            error = abs(np.log(found.dense / np.linalg.norm(points[hidden], axis=1)))
            ratios.append(error[found.uncertainty < 1].mean() / found.uncertainty[found.uncertainty < 1].mean())
    assert np.median(ratios) == pytest.approx(1, abs=0.25)
