"""What is filled, withheld and cleaned in a depth camera's image."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from making import CAMERA, optical_at

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.evaluation.baselines import nearest_fill
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.scenes import ROOM

ROWS, COLUMNS = np.indices((480, 640))
DROP_OUT = np.s_[60:64, 500:540]
RED = (190, 40, 40)


@pytest.fixture(scope="module")
def room():
    pose = optical_at(0.3, 0, 1.2)
    return *sensors.photograph(ROOM, CAMERA, pose, np.random.default_rng(0)), sensors.render(ROOM, CAMERA, pose)[0]


@pytest.fixture(scope="module")
def earlier_network():
    """Like any that a user tuned from the first release."""
    return Completer(Path(__file__).parent / "format_1/anchored_colour.onnx", "cpu")


def hall():
    """A wall at 4 m and the floor, seen from 0.6 m with a focal length of 420: truth, depth and colour."""
    truth = np.minimum(0.6 * 420 / np.maximum(ROWS - 239.5, 1e-3), 4).astype(np.float32)
    depth = truth * np.random.default_rng(1).normal(1, 0.002, truth.shape).astype(np.float32)
    depth[DROP_OUT] = 0
    return truth, depth, np.where((truth < 4)[..., None], (110.0, 105, 100), (180.0, 190, 170))


def exposed(colour, gain=1.0):
    return (colour * gain + np.random.default_rng(2).normal(0, 2, colour.shape)).clip(0, 255).astype(np.uint8)


def hall_with_post(width, shift=0, tint=RED, gain=1.0, left=211):
    """The post is inside the minimum range. A gain of None is no colour at all."""
    (_, depth, colour), post = hall(), (left <= COLUMNS) & (left + width > COLUMNS)
    depth[post], colour[np.roll(post, shift, 1)] = 0, tint
    return depth, None if gain is None else exposed(colour, gain), post


def test_holes_are_filled_and_measurements_stay(rgbd, room):
    depth, rgb, truth = room
    result, holes = rgbd.complete(depth, rgb), depth == 0
    assert np.mean(result.depth[~holes] == depth[~holes]) > 0.999
    filled = holes & np.isfinite(result.depth)
    assert filled.sum() > 1000 and np.mean(np.abs(result.depth / truth - 1)[filled] > 0.1) < 0.02
    ours, nearest = (np.abs(dense / truth - 1)[holes].mean() for dense in (result.dense, nearest_fill(depth)))
    assert ours < 0.8 * nearest


def box(top, left, height, width):
    return (top <= ROWS) & (top + height > ROWS) & (left <= COLUMNS) & (left + width > COLUMNS)


FRAYING = cv2.resize(np.random.default_rng(3).normal(0, 2, (120, 160)), (640, 480))
PALE_OBJECTS = {
    "small": box(101, 301, 13, 13),
    "small and round": np.hypot(ROWS - 150, COLUMNS - 201) < 7,
    "large": box(150, 250, 150, 130),
    "round and frayed": np.hypot(ROWS - 150, COLUMNS - 200) + FRAYING < 22,
    "a slanted rod": np.abs(ROWS - COLUMNS * 0.6) < 9,
    "a slanted wire": np.abs(ROWS - COLUMNS * 0.6) < 3,
    "a hanging wire": box(0, 401, 200, 4),
    "from the left": box(200, 0, 30, 70),
    "just entering": box(200, 635, 90, 5),
    "overhanging": box(0, 0, 12, 640),
    "fingers": box(420, 200, 60, 150) & (COLUMNS % 40 < 26),
    "a ring": np.abs(np.hypot(ROWS - 150, COLUMNS - 200) - 30) < 8,
    "a fork": box(100, 200, 120, 150) & ((COLUMNS % 26 < 16) | (ROWS < 130)),
    "a fine fork": box(100, 200, 70, 100) & ((COLUMNS % 20 < 8) | (ROWS < 130)),
    "in a corner": ROWS + COLUMNS < 60,
}


@pytest.mark.parametrize("obstacle", PALE_OBJECTS)
@pytest.mark.parametrize("has_colour", [True, False])
def test_a_near_object_of_the_backgrounds_colour_is_not_filled_over(rgbd, obstacle, has_colour):
    (truth, depth, colour), hole = hall(), PALE_OBJECTS[obstacle]
    depth[hole | (np.random.default_rng(0).random(hole.shape) < 0.03)] = 0
    result = rgbd.complete(depth, exposed(colour) if has_colour else None)
    assert np.isfinite(result.depth[hole]).mean() < 0.03 and np.isfinite(result.depth[~hole]).mean() > 0.99
    assert result.depth[DROP_OUT] == pytest.approx(4, rel=0.02)
    assert np.median(np.abs(result.dense / truth - 1)[hole]) < 0.03


def hand(row, column, finger_px, angle):
    x, y = COLUMNS - column, ROWS - row
    across, along = (
        (x * np.cos(angle) + y * np.sin(angle)) / finger_px,
        (y * np.cos(angle) - x * np.sin(angle)) / finger_px,
    )
    return (np.hypot(across, along) < 2) | ((np.abs(across) < 2) & (along > 0) & (along < 5) & (across % 1 < 0.7))


@pytest.mark.parametrize("seed", range(12))
def test_nor_are_a_hands_fingers(rgbd, seed):
    rng, (_, depth, colour) = np.random.default_rng(seed), hall()
    hole = hand(rng.uniform(60, 420), rng.uniform(60, 580), rng.uniform(8, 30), rng.uniform(0, 6.3))
    depth[hole], colour[np.roll(hole, rng.integers(-20, 20), 1)] = 0, colour[0, 0] if seed % 3 else RED
    assert np.isfinite(rgbd.complete(depth, exposed(colour)).depth[hole]).mean() < 0.03


@pytest.mark.parametrize(("shadow_px", "left"), [(0, 282), (0, 385), (8, 385), (8, 270)])
def test_a_pale_object_before_an_edge_is_no_shadow_of_it(rgbd, shadow_px, left):
    (_, depth, colour), hole = hall(), box(150, left, 36, 36)
    depth[60:280, 300:400], depth[60:280, 300 - shadow_px : 300], depth[hole] = 1, 0, 0
    assert np.mean(rgbd.complete(depth, exposed(colour)).depth[hole] > 1.1) < 0.03


@pytest.mark.parametrize(("shrink", "top"), [(2, 20), (4, 4), (8, 4)])
def test_one_hole_near_a_small_images_corner_is_not_one_of_many_speckles(rgbd, shrink, top):
    _, depth, colour = hall()
    depth, rgb = depth[::shrink, ::shrink].copy(), exposed(colour)[::shrink, ::shrink]
    obstacle = np.s_[top : top + 14, top : top + 14]
    depth[obstacle] = 0
    assert np.isnan(rgbd.complete(depth, rgb).depth[obstacle]).all()


def speckled_wall():
    _, depth, colour = hall()
    speckles = (
        cv2.resize(np.random.default_rng(4).normal(size=(40, 54)), (640, 480), interpolation=cv2.INTER_CUBIC) > 0.5
    )
    depth[speckles & box(20, 20, 260, 600)] = 0
    return depth, colour


def test_a_walls_speckles_are_filled_but_not_a_glass_among_them(rgbd):
    (depth, colour), glass = speckled_wall(), box(100, 300, 70, 26)
    depth[glass] = 0
    colour[glass & (COLUMNS % 12 < 2)] += 20
    published = np.isfinite(rgbd.complete(depth, exposed(colour)).depth)
    assert published[glass].mean() < 0.03 and published[(depth == 0) & ~glass].mean() > 0.7


def test_nor_a_pale_object_that_is_far_larger_than_they_are(rgbd):
    (_, depth, colour), obstacle = hall(), box(110, 290, 34, 34)
    speckles = (ROWS % 40 < 8) & (COLUMNS % 40 < 8) & box(40, 40, 200, 560)
    depth[speckles | obstacle] = 0
    published = np.isfinite(rgbd.complete(depth, exposed(colour)).depth)
    assert published[obstacle].mean() < 0.03 and published[speckles].mean() > 0.9


def test_a_hole_is_filled_where_the_floors_edge_goes_on_through_it(rgbd):
    (truth, depth, colour), hole = hall(), box(285, 200, 40, 40)
    depth[hole] = 0
    assert np.mean(np.abs(rgbd.complete(depth, exposed(colour)).depth[hole] / truth[hole] - 1) < 0.05) > 0.9
    for own_colour in (colour[0, 0], colour[-1, 0]):
        result = rgbd.complete(depth, exposed(np.where(hole[..., None], own_colour, colour)))
        assert np.isnan(result.depth[hole]).all() and np.median(result.uncertainty[hole]) > 0.2


def trellis():
    _, depth, colour = hall()
    colour[(ROWS < 280) & (((2 * ROWS + COLUMNS) % 44 < 12) | ((2 * COLUMNS - ROWS) % 60 < 12))] *= 0.5
    return depth, colour


@pytest.mark.parametrize("hole", [box(100, 280, 50, 60), np.hypot(ROWS - 120, COLUMNS - 200) < 30])
def test_an_object_before_a_patterned_wall_is_not_filled_over(rgbd, hole):
    depth, colour = trellis()
    depth[hole] = 0
    stripes = np.where((ROWS + COLUMNS) % 16 < 8, 40, 110)[..., None]
    for shift, look in [((0, 0), (180, 190, 170)), ((0, 20), 180), ((8, 0), 180), ((0, -14), stripes)]:
        rgb = exposed(np.where(np.roll(hole, shift, (0, 1))[..., None], look, colour))
        assert np.isfinite(rgbd.complete(depth, rgb).depth[hole]).mean() < 0.03


@pytest.mark.parametrize("noise", [4, 12])
def test_a_dim_images_noise_is_no_pattern(rgbd, noise):
    (_, depth, colour), hole = hall(), box(120, 300, 30, 30)
    depth[hole] = 0
    rgb = exposed(colour + np.random.default_rng(6).normal(0, noise / 0.2, (480, 640, 1)), 0.2)
    assert np.isnan(rgbd.complete(depth, rgb).depth[hole]).all()


@pytest.mark.parametrize("blur_px", [2, 3, 5])
@pytest.mark.parametrize("near_m", [0.6, 2.5])
def test_flying_pixels_go_and_thin_objects_stay(rgbd, blur_px, near_m):
    truth, _, colour = hall()
    truth[(np.hypot(ROWS - 150, COLUMNS - 200) < 60) | box(50, 400, 150, 80)] = near_m
    depth = cv2.blur(truth, (blur_px, blur_px))
    in_the_air = (depth > 1.1 * near_m) & (depth < 4 / 1.1) & (ROWS < 250)
    wires = box(20, 560, 40, 1) | (box(230, 20, 30, 30) & (ROWS - COLUMNS == 210))
    depth[wires] = 2
    result = rgbd.complete(depth, exposed(colour))
    assert (
        np.isfinite(result.depth[in_the_air]).mean() < (0.05 if blur_px <= 3 else 0.2)
        and (result.depth[wires] == 2).all()
    )
    assert np.isfinite(result.depth).mean() > 0.985
    if blur_px <= 3:
        assert np.mean(result.dense[in_the_air] == depth[in_the_air]) < 0.3


@pytest.mark.parametrize("scale", [0.75, 1.5])
def test_a_boundary_that_resizing_blended_with_its_hole_is_flying_pixels(rgbd, scale):
    (truth, depth, colour), hole = hall(), np.hypot(ROWS - 150, COLUMNS - 200) < 40
    depth[hole] = 0
    truth, depth, rgb = (cv2.resize(image, None, fx=scale, fy=scale) for image in (truth, depth, exposed(colour)))
    result = rgbd.complete(depth, rgb)
    assert np.mean((depth > 0) & (depth < 0.8 * truth)) > 5e-4
    assert np.abs(result.dense / truth - 1).max() < 0.15 and not (result.likely < 0.9 * truth).any()


def test_but_a_wire_beside_its_shadow_is_not(rgbd):
    _, depth, colour = hall()
    depth[:280, 300], depth[:280, 290:300] = 1, 0
    assert (rgbd.complete(depth, exposed(colour)).depth[:280, 300] == 1).all()


def test_no_fill_is_published_among_crowded_edges(rgbd):
    """Even a tiny hole in foliage may be another leaf than its boundary."""
    (_, depth, colour), bush = hall(), box(60, 100, 200, 300)
    leaves = np.kron(np.random.default_rng(0).uniform(1, 2, (40, 54)), np.ones((12, 12)))[:, :640]
    holes = (np.abs(ROWS % 12 - 5.5) < 1) & (np.abs(COLUMNS % 12 - 5.5) < 1) & (ROWS % 24 < 12) & (COLUMNS % 24 < 12)
    depth[bush], depth[holes] = leaves[bush], 0
    published = np.isfinite(rgbd.complete(depth, exposed(colour)).depth)
    assert published[holes & box(80, 120, 160, 260)].mean() < 0.02 and published[holes & (COLUMNS > 460)].mean() > 0.9


def test_a_floor_at_a_grazing_angle_is_no_flying_pixels(rgbd):
    floor = np.minimum(0.2 * 150 / np.maximum(ROWS[:120, :160] - 59.5, 1e-3), 9).astype(np.float32)
    assert np.array_equal(rgbd.complete(floor).depth, floor)


@pytest.mark.parametrize("width", [10, 24, 45])
@pytest.mark.parametrize(
    "colour",
    [{}, {"shift": 9}, {"shift": -25}, {"gain": 0.1}, {"gain": 0.01}, {"gain": None}, {"tint": (150, 150, 150)}],
    ids=str,
)
def test_a_post_inside_the_minimum_range_is_not_published_as_the_wall(rgbd, width, colour):
    depth, rgb, post = hall_with_post(width, **colour)
    published = rgbd.complete(depth, rgb).depth
    assert np.isfinite(published[post]).mean() < 0.03 and published[DROP_OUT] == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("colour", [{}, {"shift": 12}, {"gain": 0.15}, {"gain": None}], ids=str)
def test_nor_by_any_other_depth_network(earlier_network, colour):
    depth, rgb, post = hall_with_post(36, **colour)
    published = earlier_network.complete(depth, rgb).depth
    assert np.isfinite(published[post]).mean() < 0.03 and np.isfinite(published[DROP_OUT]).mean() > 0.9


@pytest.mark.parametrize("width", [25, 65])
@pytest.mark.parametrize("colour", [{}, {"shift": 10}, {"gain": 0.15}, {"gain": None}], ids=str)
def test_an_obstacle_at_the_images_border_is_no_empty_margin(rgbd, width, colour):
    depth, rgb, post = hall_with_post(width, left=0, **colour)
    assert np.isfinite(rgbd.complete(depth, rgb).depth[post]).mean() < 0.03


def test_a_ditch_is_not_published_as_floor(rgbd):
    _, depth, colour = hall()
    depth[350:380], colour[350:380] = 0, (35, 40, 45)
    assert np.isfinite(rgbd.complete(depth, exposed(colour)).depth[350:380]).mean() < 0.01


def test_false_matches_on_a_near_obstacle_are_no_support_and_go(rgbd):
    (depth, rgb, obstacle), rng = hall_with_post(240), np.random.default_rng(0)
    for row, column in rng.integers((0, 215), (477, 444), (300, 2)):
        depth[row : row + 3, column : column + 3] = rng.uniform(2.5, 5)
    published = np.isfinite(rgbd.complete(depth, rgb).depth)
    assert published[obstacle & (depth == 0)].mean() < 0.005 and published[obstacle & (depth > 0)].mean() < 0.2


def test_without_usable_colour_less_is_filled(rgbd, room):
    depth, rgb, _ = room
    seeing, dark, blind = (np.isfinite(rgbd.complete(depth, colour).depth).sum() for colour in (rgb, rgb // 40, None))
    assert np.count_nonzero(depth) < min(dark, blind) and max(dark, blind) < seeing


def test_a_projectors_shadow_is_the_surface_behind(rgbd):
    truth, depth, colour = hall()
    depth[100:280, 300:400], colour[100:280, 300:400], depth[100:280, 280:300] = 1.5, RED, 0
    result, shadow = rgbd.complete(depth, exposed(colour)), np.s_[104:276, 280:298]
    assert result.dense[shadow] == pytest.approx(truth[shadow], rel=0.03)
    assert np.isfinite(result.depth[shadow]).mean() > 0.8


@pytest.mark.parametrize("radius", [8, 18])
def test_a_glare_ghost_in_the_floor_goes_but_a_near_patch_stays(rgbd, radius):
    (truth, depth, colour), from_lamp = hall(), np.hypot(ROWS - 420, COLUMNS - 400)
    colour += 255 * np.exp(-((from_lamp / radius) ** 2))[..., None]
    patch, depth[from_lamp < radius + 3] = from_lamp < radius, 0
    depth[patch] = 5
    published = rgbd.complete(depth, exposed(colour)).depth
    assert np.isnan(published[patch]).all() and not (published > 1.1 * truth).any()
    depth[patch] = 0.7
    assert (rgbd.complete(depth, exposed(colour)).depth[patch] == np.float32(0.7)).all()


def test_the_room_seen_through_a_hatch_stays(rgbd):
    (_, depth, colour), hatch = hall(), np.s_[100:190, 200:300]
    depth[hatch], colour[hatch] = 7, (70, 60, 90)
    assert (rgbd.complete(depth, exposed(colour)).depth[hatch] == 7).all()


def test_a_fill_meets_the_measurements_without_a_seam(rgbd):
    ripples, crack = (2 + 0.02 * np.sin(COLUMNS / 1.2)).astype(np.float32), box(100, 100, 1, 400)
    dense = rgbd.complete(np.where(crack, 0, ripples)).dense
    assert np.abs(dense - ripples)[crack].mean() < 0.005


def hall_with_a_disc(depth_m):
    """Also gives each pixel's distance from the disc's edge, which is negative inside it."""
    (truth, _, colour), outside_px = hall(), np.hypot(ROWS - 150, COLUMNS - 200) - 60
    truth[outside_px < 0] = depth_m
    return truth, exposed(colour), outside_px


def test_a_fill_that_touches_only_an_object_is_not_behind_it(rgbd):
    truth, rgb, outside_px = hall_with_a_disc(3)
    depth = truth * ~((outside_px < 0) & (outside_px > -3))
    touching = (depth == 0) & (cv2.dilate(depth, np.ones((3, 3))) == 3)
    assert touching.sum() > 300 and (rgbd.complete(depth, rgb).dense[touching] < 3.1).all()


@pytest.mark.parametrize(("near_m", "hole_px"), [(1, 1), (1, 4), (2.5, 6)])
def test_no_likely_fill_lies_between_an_object_and_the_wall(rgbd, near_m, hole_px):
    truth, _, outside_px = hall_with_a_disc(near_m)
    likely = rgbd.complete(truth * (abs(outside_px) > hole_px)).likely[:250]
    assert np.count_nonzero((likely > 1.1 * near_m) & (likely < 4 / 1.1)) < 5


def test_dense_keeps_a_narrow_step_in_a_camera_whose_other_edges_are_sharp(rgbd):
    truth, _, colour = hall()
    truth[100:200, 100:200], truth[100:200, 200], truth[50:150, 400:500] = 2, 3, 2
    assert (rgbd.complete(truth, exposed(colour)).dense[100:200, 200] == 3).all()


def test_colour_that_is_nearly_black_counts_as_none(rgbd, room):
    depth, rgb, _ = room
    assert np.array_equal(rgbd.complete(depth, exposed(rgb, 0.02)).dense, rgbd.complete(depth).dense)


def test_the_steps_in_which_a_far_wall_is_measured_are_no_contours(rgbd, room):
    disparity = 350 / np.linspace(5, 7, 640) + cv2.resize(np.random.default_rng(0).normal(0, 0.7, (40, 54)), (640, 480))
    assert np.isfinite(rgbd.complete(350 / np.rint(disparity), cv2.resize(room[1], (640, 480))).contour).mean() < 0.001


def test_a_speck_goes_but_a_wire_does_not(rgbd):
    wall = np.full((240, 320), 3, np.float32)
    wall[100, 100], wall[20:220, 200] = 9, 1
    depth = rgbd.complete(wall).depth
    assert not depth[100, 100] > 3.3 and (depth[20:220, 200] == 1).all()


def test_a_poster_on_a_wall_has_no_contours(rgbd, room):
    wall = np.linspace(2, 2.4, 640) + np.random.default_rng(0).normal(0, 0.003, (480, 640))
    assert np.isfinite(rgbd.complete(wall, cv2.resize(room[1], (640, 480))).contour).mean() < 0.001


def test_walls_and_floors_go_on_as_planes_in_large_holes(rgbd):
    for plane in (1 / (0.25 + COLUMNS / 1600), 1 / (0.2 + ROWS / 800)):
        depth = plane.astype(np.float32)
        depth[120:330, 150:380] = depth[:, 560:] = 0
        dense = rgbd.complete(depth, exposed(np.full((480, 640, 3), 150.0))).dense
        assert np.quantile(np.abs(dense / plane - 1)[depth == 0], 0.95) < 0.02


def test_pixels_out_of_range_are_withheld_and_never_filled_with_the_background():
    truth, depth, colour = hall()
    depth[100:110, 100:110] = 0.3
    result = Completer("rgbd", "cpu", min_range_m=1.3, max_range_m=5).complete(depth, exposed(colour))
    assert np.isnan(result.depth[100:110, 100:110]).all() and np.isnan(result.depth[truth < 1.28]).all()
    assert np.nanmin(result.contour) >= 1.3 and np.isfinite(result.depth[200:400]).all()
    published = np.isfinite(Completer("rgbd", "cpu", max_range_m=3).complete(depth, exposed(colour)).depth)
    assert not published[120:][truth[120:] > 3.05].any() and published[truth < 2.95].all()
    with pytest.raises(DepthCompletionError, match="below max_range_m"):
        Completer("rgbd", "cpu", min_range_m=2, max_range_m=1)


def test_smoothing_lowers_the_noise_and_keeps_a_step():
    step = np.where(COLUMNS < 320, 2.0, 2.3)
    noisy = (step * np.random.default_rng(0).normal(1, 0.005, step.shape)).astype(np.float32)
    error = Completer("rgbd", "cpu", smoothing=0.01).complete(noisy).depth / step - 1
    assert error.std() < 0.0025 and np.abs(error[:, 318:322]).max() < 0.02


def test_infinities_pass_through_and_harm_nothing(rgbd, room):
    flagged, holed = room[0].copy(), room[0].copy()
    flagged[50:60, 50:60], flagged[90:95, 200:260] = -np.inf, np.inf
    holed[np.isinf(flagged)] = 0
    result, reference, other = rgbd.complete(flagged, room[1]), rgbd.complete(holed, room[1]), np.isfinite(flagged)
    assert np.array_equal(result.depth[~other], flagged[~other]) and np.isnan(result.contour[~other]).all()
    assert np.array_equal(result.depth[other], reference.depth[other], equal_nan=True)
