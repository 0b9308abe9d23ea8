"""Which fills a depth camera's earlier frames veto, and which they must not."""

import numpy as np
import pytest

from depth_completion_ros import Completer
from depth_completion_ros.recordings.datasets.holes import ragged_patches

K = np.array([[200.0, 0, 159.5], [0, 200, 119.5], [0, 0, 1]])
ROWS, COLUMNS = np.indices((240, 320))
WALL = (1 / (0.3 + COLUMNS / 3000)).astype(np.float32)
GREY, PATCH = np.full((240, 320, 3), 170, np.uint8), np.s_[80:122, 140:200]


def aside(x_m):
    return np.array([[1, 0, 0, x_m], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


def run(completer, frames, poses=None, colours=None):
    sequence, poses = completer.sequence(), poses or [None] * len(frames)
    steps = enumerate(zip(frames, colours or [GREY] * len(frames), poses, strict=True))
    depths = [sequence.complete(one, rgb, time_s=step / 15, K=K, pose=pose).depth for step, (one, rgb, pose) in steps]
    return depths, sequence


def holed(where, depth=WALL):
    image = depth.copy()
    image[where] = 0
    return image


def blinking(count, patch=PATCH):
    rng, frames = np.random.default_rng(0), [holed(patch) for _ in range(count)]
    for frame in frames:
        is_measured = np.kron(rng.random((80, 107)) < 0.08, np.ones((3, 3)))[:, :320]
        frame[patch] = (WALL * is_measured)[patch]
    return frames


def painted(where, colour, photo=GREY):
    image = photo.copy()
    image[where] = colour
    return image


def test_memory_never_adds_a_fill(rgbd):
    frames, photo = blinking(12), painted(PATCH, 25)
    depths, sequence = run(rgbd, frames, colours=[photo] * 12)
    assert sequence.status == "in use"
    assert not (np.isfinite(depths[-1]) & np.isnan(rgbd.complete(frames[-1], photo).depth)).any()


@pytest.mark.parametrize(("setting", "most_likely"), [({"max_uncertainty": 0.001}, 0.5), ({"max_hole_fraction": 0}, 0)])
def test_the_settings_bind_every_fill_of_a_sequence(setting, most_likely):
    sequence, rng = Completer("rgbd", "cpu", **setting).sequence(), np.random.default_rng(0)
    for step, frame in enumerate(blinking(6)):
        frame *= rng.normal(1, 0.005, frame.shape).astype(np.float32)
        result = sequence.complete(frame, GREY, time_s=step / 15)
    assert np.isnan(result.depth[frame == 0]).all() and np.isfinite(result.likely[frame == 0]).mean() <= most_likely
    assert np.isfinite(result.depth[frame > 0]).all()


def test_holes_that_move_about_are_filled_as_without_memory(rgbd):
    frames = [holed(ragged_patches(WALL.shape, 0.1, 8, np.random.default_rng(seed))) for seed in range(6)]
    depths = run(rgbd, frames)[0][-1], rgbd.complete(frames[-1], GREY).depth
    remembering, alone = (np.isfinite(depth[frames[-1] == 0]).mean() for depth in depths)
    assert alone > 0.5 and remembering > 0.9 * alone


STEPS = np.arange(20)
PATHS = {"still": 0 * STEPS, "passing": 3 * STEPS, "waving": 20 * np.sin(1.3 * STEPS), "trembling": 6 * np.sin(STEPS)}


@pytest.mark.parametrize("path", PATHS)
def test_a_hand_before_a_measured_wall_never_turns_into_it(rgbd, path):
    rng, distances = np.random.default_rng(0), [np.hypot(ROWS - 100, COLUMNS - 120 - x) for x in PATHS[path]]
    hands, boundaries = ([distance < radius for distance in distances] for radius in (22, 25))
    frames = [
        holed(hand | (boundary & (rng.random(boundary.shape) < 0.6)))
        for hand, boundary in zip(hands, boundaries, strict=True)
    ]
    depths, _ = run(rgbd, [WALL] * 4 + frames)
    assert max(np.isfinite(depth[hand]).mean() for depth, hand in zip(depths[4:], hands, strict=True)) < 0.03


@pytest.mark.parametrize(("width", "swing"), [(18, 10), (12, 30), (40, 16)])
def test_nor_does_an_arm_that_has_waved_for_as_long_as_the_memory(rgbd, width, swing):
    arms = [np.abs(COLUMNS - 0.3 * ROWS - 120 - swing * np.sin(2.1 * step)) < width / 2 for step in range(10)]
    depths, _ = run(rgbd, [holed(arm) for arm in arms])
    assert max(np.isfinite(depth[arm]).mean() for depth, arm in zip(depths, arms, strict=True)) < 0.03


def test_a_small_object_that_has_just_come_is_no_drop_out(rgbd):
    obstacle = np.s_[100:104, 100:104]
    assert np.isfinite(rgbd.complete(holed(obstacle), GREY).depth[obstacle]).all()
    assert np.isnan(run(rgbd, [WALL, WALL, holed(obstacle)])[0][-1][obstacle]).all()


@pytest.mark.parametrize("step_m", [0, 0.02])
def test_a_twig_that_was_measured_is_not_filled_over(rgbd, step_m):
    wall = np.full_like(WALL, 3)
    twigs = [np.s_[100:130, 200 - shift : 202 - shift] for shift in (round(200 * step_m * step) for step in range(8))]
    frames = [holed(twig, wall) for twig in twigs]
    for frame, twig in zip(frames[:2], twigs, strict=False):
        frame[twig] = 1
    depths, _ = run(rgbd, frames, [aside(step_m * step) for step in range(8)] if step_m else None)
    assert np.isfinite(rgbd.complete(frames[-1], GREY).depth[twigs[-1]]).all()
    assert all(np.isnan(depth[twig]).all() for depth, twig in zip(depths[2:], twigs[2:], strict=True))


def test_a_lattice_of_dots_may_come_and_go(rgbd):
    whole, dots = holed(np.s_[200:204, 240:280]), holed((ROWS % 4 > 0) | (COLUMNS % 4 > 0))
    dots[200:208, 240:260] = 0
    depths, _ = run(rgbd, [dots, whole, dots, whole])
    assert all(np.nanmax(np.abs(depth / WALL - 1)) < 0.02 for depth in depths)


def test_what_has_gone_leaves_no_ghost(rgbd):
    person, drop_out = WALL.copy(), np.s_[90:92, 145:165]
    person[PATCH] = 1
    depths, _ = run(rgbd, [person, person, WALL, holed(drop_out)])
    assert np.array_equal(depths[2], WALL) and depths[3] == pytest.approx(WALL, rel=0.01)


@pytest.mark.parametrize("posed", [False, True])
def test_frames_that_do_not_fit_gain_and_lose_nothing(rgbd, posed):
    frames = blinking(5)
    if posed:
        depths, sequence = run(rgbd, frames, [aside(0)] * 4 + [aside(1.5)])
    else:
        depths, sequence = run(rgbd, [frame * 0.6 for frame in frames[:-1]] + frames[-1:])
    assert np.array_equal(depths[-1], rgbd.complete(frames[-1], GREY).depth, equal_nan=True)
    assert ("contradict" if posed else "no poses") in sequence.status
