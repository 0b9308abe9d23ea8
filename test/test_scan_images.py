"""What a camera's image of a scan keeps of its rays, and what `dense` shows beyond them."""

import cv2
import numpy as np
import pytest
from making import GROUND, optical_at
from test_scan import CAMERA, HEIGHT_M, UNEVEN_DEG, YARD, camera_from_lidar, points_of, rays_at

from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.lens import Lens
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import placed
from depth_completion_ros.simulation.demo.shapes import Shape

RINGS = rays_at(np.linspace(-15, 15, 16), 1800)
ROLLED = np.array([[0.8, -0.6, 0, 0], [0.6, 0.8, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
POSES = {
    "level": optical_at(0, 0, HEIGHT_M),
    "pitched and aside": placed(0.4, 0.3, 1.0, pitch_deg=20) @ BODY_FROM_OPTICAL,
    "rolled": optical_at(0, -0.2, 1.9) @ ROLLED,
}
FISHEYE = Camera(640, 400, 300.0, 300.0, 319.5, 199.5, Lens("equidistant", (0.02, 0.0, 0.0, 0.0)))


def look(lidar, scene, rays, pose, camera=CAMERA):
    result = lidar.complete_scan(points_of(scene, rays)).seen_by(camera, camera_from_lidar(pose))
    return result, *sensors.render(scene, camera, pose)


@pytest.mark.parametrize("camera", [CAMERA, FISHEYE], ids=["pinhole", "fisheye"])
@pytest.mark.parametrize("pose", POSES)
def test_a_floor_is_flat_and_has_no_crack_under_uneven_rings(lidar, pose, camera):
    result, truth, shape = look(lidar, YARD, rays_at(UNEVEN_DEG), POSES[pose], camera)
    world = np.einsum("ij,jhw->ihw", POSES[pose][:3, :3], camera.back_project(truth)) + POSES[pose][:3, 3:, None]
    floor = (shape == 0) & (np.hypot(*world[:2]) > 3.5) & (np.hypot(*world[:2]) < 9)
    assert np.isfinite(result.depth[floor]).all() and np.quantile(abs(result.depth / truth - 1)[floor], 0.99) < 0.012


def test_an_edge_stands_where_it_is_to_within_a_column(lidar):
    result, _, shape = look(lidar, [*YARD, Shape((4, 0, 1.5), (0.2, 1, 3))], RINGS, POSES["level"])
    band = np.s_[130:270]
    assert np.abs((result.dense[band] < 5).sum(1) - (shape[band] == 5).sum(1)).max() <= 3


@pytest.mark.parametrize("pose", POSES)
def test_the_returns_of_a_thin_object_are_in_depth(lidar, pose):
    scene = [*YARD, Shape((5, 0.2, 1.5), (0.02, 0.02, 3))]
    points = points_of(scene, RINGS)
    on_it = points[np.hypot(points[:, 0] - 5, points[:, 1] - 0.2) < 0.03].T
    seen = (camera_from_lidar(POSES[pose]) @ np.vstack([on_it, np.ones(on_it.shape[1])]))[:3]
    column, row = np.rint(CAMERA.project(seen)).astype(int)
    inside = (row >= 0) & (row < CAMERA.height)
    depth = look(lidar, scene, RINGS, POSES[pose])[0].depth
    assert inside.sum() > 8 and depth[row[inside], column[inside]] == pytest.approx(seen[2, inside], rel=0.02)


@pytest.mark.parametrize("pose", POSES)
def test_in_dense_the_floor_goes_on_below_the_scan_and_walls_above_it(lidar, pose):
    result, truth, _ = look(lidar, YARD, RINGS, POSES[pose])
    beyond = cv2.erode((result.uncertainty == 1).view(np.uint8), np.ones((9, 9), np.uint8)) > 0
    assert beyond.mean() > 0.3 and np.isnan(result.depth[beyond]).all()
    assert np.quantile(abs(result.dense / truth - 1)[beyond], 0.95) < 0.04


def test_in_dense_the_sky_is_far_away_and_has_no_streaks(lidar):
    fence = [Shape((9, y, 0.8), (0.2, 0.4, 1.6)) for y in np.arange(-8, 8, 1.0)]
    sky = look(
        lidar, [GROUND, *fence, Shape((-9, 0, 5), (1, 1, 10))], rays_at(np.linspace(-15, 15, 32)), POSES["level"]
    )[0].dense[:110]
    assert sky.min() > 60 and np.abs(np.diff(np.log(sky), axis=1)).max() < 0.02


def test_in_dense_a_ceiling_goes_on_above_the_scan(lidar):
    result, truth, _ = look(lidar, [*YARD, Shape((0, 0, 4), (40, 40, 1))], RINGS, POSES["level"])
    assert np.quantile(abs(result.dense / truth - 1)[:80], 0.95) < 0.04


def test_in_dense_a_thin_post_ends_above_the_scan(lidar):
    result, truth, _ = look(lidar, [*YARD, Shape((3, 0, 1.2), (0.06, 0.06, 2.4))], RINGS, POSES["level"])
    assert (result.dense > 0.5 * truth)[:40].all()


def test_in_dense_the_robots_own_body_does_not_hide_the_floor_from_a_camera_ahead_of_it(lidar):
    body, pose = Shape((0.5, 0, 0.7), (1.2, 0.5, 1.3)), optical_at(1.2, 0, 1.3)
    result, truth, _ = look(lidar, [*YARD, body], rays_at(np.linspace(-25, 15, 32)), pose)
    assert np.quantile(abs(result.dense / truth - 1)[300:], 0.9) < 0.04


@pytest.mark.parametrize("seed", range(4))
def test_a_camera_that_is_mounted_apart_sees_no_background_on_a_posts_edge(lidar, seed):
    rng = np.random.default_rng(seed)
    places = zip(rng.uniform(4, 8, 7), np.linspace(-2.7, 2.7, 7), rng.uniform(0.04, 0.2, 7), strict=True)
    posts = [Shape((x, y, 1.5), (width, width, 3)) for x, y, width in places]
    result, truth, shape = look(lidar, [*YARD, *posts], RINGS, optical_at(0.1, 0.3, 1.3))
    assert np.mean((result.depth > 1.1 * truth)[130:260][shape[130:260] >= len(YARD)]) < 0.02


def test_rain_draws_no_contours(lidar):
    rng, points = np.random.default_rng(0), points_of(YARD, rays_at(np.linspace(-15, 15, 64), 1024))
    drops = rng.random(len(points)) < 0.01
    points[drops] *= rng.uniform(0.1, 0.8, (drops.sum(), 1))
    assert np.isnan(lidar.complete_scan(points).seen_by(CAMERA, camera_from_lidar(POSES["level"])).contour).all()
