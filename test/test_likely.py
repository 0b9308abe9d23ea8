"""What a depth camera cannot measure is in `likely` where it stands, and nothing is invented."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from depth_completion_ros import Completer

FOCAL, SHAPE = 420, (480, 640)
ROWS, COLUMNS = np.indices(SHAPE)
FLOOR, WALL = (-50, 50, -50, 50, -1, 0), (4.5, 5, -9, 9, 0, 3)
BLACK, WOOD, PLASTER = (30, 28, 28), (140, 115, 90), (210, 205, 200)


def photograph(boxes, colours, height_m=0.7, down_deg=8):
    """Boxes are (x0, x1, y0, y1, z0, z1), with x ahead and z up. Gives the true depth, each pixel's box, and colour."""
    cos, sin = np.cos(np.radians(down_deg)), np.sin(np.radians(down_deg))
    left, up = (319.5 - COLUMNS) / FOCAL, (239.5 - ROWS) / FOCAL
    rays = np.stack([cos + up * sin, left, up * cos - sin]).astype(np.float32)
    truth, hit, shade = np.full(SHAPE, np.inf, np.float32), np.zeros(SHAPE, int), np.ones(SHAPE)
    for number, box in enumerate(boxes):
        ends = (np.reshape(box, (3, 2)).T - (0, 0, height_m)).astype(np.float32)[..., None, None] / rays
        enters = ends.min(0)
        enter = enters.max(0)
        first = (enter > 0) & (enter <= ends.max(0).min(0)) & (enter < truth)
        truth[first], hit[first], shade[first] = enter[first], number, np.take([0.8, 0.6, 1], enters.argmax(0)[first])
    rgb = np.array(colours)[hit] * shade[..., None] + np.random.default_rng(0).normal(0, 2, (*SHAPE, 3))
    return truth, hit, rgb.clip(0, 255).astype(np.uint8)


def noisy(truth, is_measured):
    return np.where(is_measured, truth * np.random.default_rng(1).normal(1, 0.002, SHAPE), 0).astype(np.float32)


# The first box of each returns nothing.
DARK_OBJECTS = {
    "a crate": [(2.2, 2.7, -0.8, -0.2, 0, 0.45)],
    "a person": [(2.6, 2.85, 0.3, 0.8, 0, 1.7)],
    "a post": [(2, 2.08, -0.5, -0.42, 0, 1.2)],
    "a table's leg": [(1.7, 1.76, -0.4, -0.34, 0, 0.72), (1.65, 2.4, -0.45, 0.7, 0.72, 0.76)],
    "a screen": [(1.79, 1.8, -0.3, 0.4, 0.7, 1.1), (1.8, 1.85, -0.35, 0.45, 0.65, 1.15), (1.85, 1.9, 0, 0.1, 0, 0.8)],
}


def with_a_dark(name):
    boxes = DARK_OBJECTS[name]
    truth, hit, rgb = photograph([*boxes, FLOOR, WALL], [BLACK, *[(100, 100, 105)] * (len(boxes) - 1), WOOD, PLASTER])
    return truth, hit == 0, rgb


@pytest.mark.parametrize("name", DARK_OBJECTS)
def test_an_object_that_returns_nothing_is_in_likely_where_it_stands(rgbd, name):
    truth, dark, rgb = with_a_dark(name)
    result = rgbd.complete(noisy(truth, ~dark), rgb)
    assert np.mean(np.abs(result.likely / truth - 1)[dark] < 0.1) > {"a post": 0.5, "a person": 0.6}.get(name, 0.8)
    assert np.mean((result.depth > 1.1 * truth)[dark]) < 0.03 and np.mean((result.likely < 0.9 * truth)[dark]) < 0.06
    for inner, outer in ((result.depth, result.likely), (result.likely, result.dense)):
        assert np.array_equal(inner[np.isfinite(inner)], outer[np.isfinite(inner)])


@pytest.mark.parametrize("form", ["coarse", "lattice"])
def test_so_it_is_in_depth_that_is_enlarged(rgbd, form):
    truth, dark, rgb = with_a_dark("a crate")
    depth = noisy(truth, ~dark)
    result = rgbd.complete(depth[1::4, 1::4] if form == "coarse" else depth * (ROWS % 4 == 1) * (COLUMNS % 4 == 1), rgb)
    assert np.mean(np.abs(result.likely / truth - 1)[dark] < 0.1) > 0.6 and np.isnan(result.depth[dark]).mean() > 0.9


@pytest.mark.parametrize("model", ["rgbd", "den", Path(__file__).parent / "format_1/anchored_colour.onnx"], ids=str)
def test_with_any_model_a_screen_is_likely_and_no_wall_ends_the_range(model):
    completer = Completer(model, "cpu")
    truth, dark, rgb = photograph([(4.49, 4.5, -0.3, 0.3, 1, 1.4), FLOOR, WALL], [BLACK, WOOD, PLASTER])
    assert np.mean(np.abs(completer.complete(noisy(truth, dark > 0), rgb).likely / truth - 1)[dark == 0] < 0.1) > 0.7
    corridor = [FLOOR, (-1, 20, 1.2, 9, 0, 3), (-1, 20, -9, -1.2, 0, 3), (-1, 20, -9, 9, 2.5, 3), (20, 21, -9, 9, 0, 3)]
    truth, _, rgb = photograph(corridor, [WOOD, *[PLASTER] * 4], down_deg=0)
    assert np.mean((completer.complete(noisy(truth, truth < 4.5), rgb).likely < 4.5)[truth > 6]) < 0.02


def test_what_the_sensor_does_not_look_at_is_in_dense_alone(rgbd):
    truth, _, rgb = photograph([FLOOR, WALL], [WOOD, PLASTER])
    result = rgbd.complete(noisy(truth, COLUMNS > 100), rgb)
    assert np.isnan(result.likely[:, :100]).all() and np.isfinite(result.dense).all()


def test_a_lidars_likely_is_its_depth(lidar):
    truth = photograph([FLOOR, WALL], [WOOD, PLASTER])[0]
    result = lidar.complete(noisy(truth, (ROWS % 12 == 0) & (COLUMNS % 3 == 0)))
    assert np.array_equal(result.likely, result.depth, equal_nan=True)


@pytest.mark.parametrize(("share", "dot_px"), [(0.01, 2), (0.03, 4), (0.15, 1)])
def test_the_dots_in_which_a_dark_person_is_measured_stay(rgbd, share, dot_px):
    truth, dark, rgb = with_a_dark("a person")
    dots = dark & (np.random.default_rng(2).random(SHAPE) < share)[ROWS // dot_px, COLUMNS // dot_px]
    assert np.isfinite(rgbd.complete(noisy(truth, ~dark | dots), rgb).depth[dots]).mean() > 0.95


def test_the_false_blobs_of_a_surface_that_is_too_near_go(rgbd):
    (truth, _, rgb), rng = photograph([FLOOR, WALL], [WOOD, PLASTER]), np.random.default_rng(3)
    depth, blobs = noisy(truth, COLUMNS > 150), np.zeros((480, 150), np.float32)
    for _ in range(150):
        centre, axes = rng.integers((150, 480)).tolist(), rng.integers(3, 10, 2).tolist()
        cv2.ellipse(blobs, centre, axes, 0, 0, 360, 1 / rng.uniform(0.15, 1), -1)
    depth[:, :150], rgb[:, :150] = blobs, (90, 110, 150)
    published = np.isfinite(rgbd.complete(depth, rgb).depth)
    assert published[:, :150].sum() < 0.2 * np.count_nonzero(blobs) and published[:, 151:].all()
