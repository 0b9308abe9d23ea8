"""Scenes in which invented depth would hurt a robot, through the scan and through an image of its returns."""

import cv2
import numpy as np
import pytest
from making import GROUND, optical_at
from test_scan import rays_at, scattered_rays, share_wrong

from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.projection import project, transformed
from depth_completion_ros.simulation.demo import sensors, shapes
from depth_completion_ros.simulation.demo.shapes import Shape

CAMERA, HEIGHT_M = Camera(800, 400, 450.0, 450.0, 399.5, 199.5), 0.7
WALL = Shape((14.5, 0, 5), (1, 80, 20))
SCANNERS = {
    "16 rings": rays_at(np.linspace(-15, 15, 16), 1800),
    "64 rings": rays_at(np.linspace(-22, 22, 64), 1024),
    "no rings": scattered_rays(50_000, -22, 22),
}


@pytest.fixture(params=["scan", "image"])
def look(request, lidar):
    """Gives the published depth, the returns' own image, the truth and the shape at each pixel."""

    def look_at(scene, rays, absorbing=(), drops=0.0):
        rng = np.random.default_rng(0)
        range_m, shape = shapes.cast(scene, np.array([[0], [0], [HEIGHT_M]]), rays)
        range_m = np.where((rng.random(len(shape)) < drops) & (range_m > 3), rng.uniform(0.7, 2.5, len(shape)), range_m)
        kept = (range_m < 90) & ~np.isin(shape, absorbing)
        points = np.float32(rays[:, kept] * (range_m[kept] + rng.normal(0, 0.01, kept.sum())))
        sparse = project(transformed(BODY_FROM_OPTICAL.T, points), CAMERA).image(CAMERA.shape)
        if request.param == "scan":
            result = lidar.complete_scan(points.T).seen_by(CAMERA, BODY_FROM_OPTICAL.T)
        else:
            result = lidar.complete(sparse)
        assert np.all((result.depth == sparse) | np.isnan(result.depth), where=sparse > 0)
        return np.where(sparse > 0, np.nan, result.depth), *sensors.render(scene, CAMERA, optical_at(0, 0, HEIGHT_M))

    return look_at


def filled(depth, where):
    """Within the 16-ring scanner's field, and leaving out the returns' own pixels."""
    return np.isfinite(depth[100:300][where[100:300]]).mean()


@pytest.mark.parametrize("scanner", SCANNERS)
def test_the_lane_under_a_boom_is_free(look, scanner):
    depth, truth, shape = look([GROUND, WALL, Shape((5, 0, 1.2), (0.1, 6, 0.2))], SCANNERS[scanner])
    lane = np.s_[180:, 200:600]
    assert not np.any(depth[lane] < 0.8 * truth[lane]) and filled(depth, shape < 2) > 0.7


@pytest.mark.parametrize("scanner", SCANNERS)
@pytest.mark.parametrize(
    "obstacle",
    [Shape((5, 0.4, 0.9), (0.2, 0.5, 1.8)), Shape((2, 0, 0.9), (0.05, 6, 0.17)), Shape((3.6, 0, 0), (1.4, 60, 0.01))],
    ids=["figure", "bar", "ditch"],
)
def test_an_object_that_returns_nothing_is_not_painted_over(look, scanner, obstacle):
    depth, _, shape = look([GROUND, WALL, obstacle], SCANNERS[scanner], absorbing=[2])
    inside = cv2.erode((shape == 2).view(np.uint8), np.ones((7, 7), np.uint8)) > 0
    assert (
        np.isfinite(depth[inside]).mean() < (0.15 if scanner == "no rings" else 0.03)
        and filled(depth, shape < 2) > 0.65
    )


@pytest.mark.parametrize("scanner", SCANNERS)
def test_nothing_joins_poles_against_the_sky(look, scanner):
    poles = [Shape((5, y, 2.5), (0.12, 0.12, 5)) for y in np.arange(-1, 1.1, 0.45)]
    depth, truth, shape = look([GROUND, *poles], SCANNERS[scanner])
    assert share_wrong(depth, truth) < 0.01 and filled(depth, shape > 0) > 0.4


def test_a_2d_scanners_line_gets_no_height(look):
    depth, _, _ = look([GROUND, WALL], rays_at([0], 1440))
    assert np.isfinite(depth).any(1).sum() <= 4  # a step of 2 pixels, and those that it touches


@pytest.mark.parametrize("scanner", SCANNERS)
def test_rain_stays_points_and_the_wall_behind_it_is_filled(look, scanner):
    depth, truth, _ = look([GROUND, WALL], SCANNERS[scanner], drops=0.04)
    assert share_wrong(depth, truth) < 0.003 and filled(depth, truth > 0) > 0.6
