"""What a depth camera's earlier frames add to a frame, and what they must not."""

import numpy as np
import pytest

from depth_completion_ros import Completer

K = np.array([[200.0, 0, 159.5], [0, 200, 119.5], [0, 0, 1]])
ROWS, COLUMNS = np.indices((240, 320))
WALL = (1 / (0.3 + COLUMNS / 3000)).astype(np.float32)
GREY, PATCH = np.full((240, 320, 3), 170, np.uint8), np.s_[80:122, 140:200]


def aside(x_m):
    return np.array([[1, 0, 0, x_m], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


def run(completer, frames, poses=None, pictures=None):
    sequence, poses = completer.sequence(), poses or [None] * len(frames)
    steps = enumerate(zip(frames, pictures or [GREY] * len(frames), poses, strict=True))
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


def painted(where, colour, picture=GREY):
    image = picture.copy()
    image[where] = colour
    return image


BLACK_PATCH = painted(PATCH, 25)


def test_a_black_surface_that_comes_and_goes_is_filled_and_stays_so(rgbd):
    frames, pictures = blinking(16), [BLACK_PATCH] * 16
    depths, sequence = run(rgbd, frames, pictures=pictures)
    assert np.isfinite(rgbd.complete(frames[-1], BLACK_PATCH).depth[PATCH]).mean() < 0.3 and sequence.status == "in use"
    assert all(np.mean(np.abs(depth / WALL - 1)[PATCH] < 0.02) > 0.9 for depth in depths[-4:])
    forgetful = Completer("rgbd", "cpu", memory_s=0)
    assert np.isfinite(run(forgetful, frames, pictures=pictures)[0][-1][PATCH]).mean() < 0.3


@pytest.mark.parametrize(("colour", "aside_px"), [((200, 150, 130), 0), ((70, 60, 60), 0), ((200, 150, 130), 12)])
def test_but_not_where_a_thing_comes_before_it(rgbd, colour, aside_px):
    thing = np.hypot(ROWS - 100, COLUMNS - 165) < 11
    frames = [holed(thing & (step >= 12), frame) for step, frame in enumerate(blinking(18))]
    pictures = [BLACK_PATCH] * 12 + [painted(np.roll(thing, aside_px, 1), colour, BLACK_PATCH)] * 6
    depths, _ = run(rgbd, frames, pictures=pictures)
    assert np.isfinite(depths[11][thing]).mean() > 0.9 and all(np.isnan(depth[thing]).all() for depth in depths[12:])


def test_nor_where_its_speckles_stop_for_a_thing_of_its_own_colour(rgbd):
    rng, thing, patch = np.random.default_rng(1), np.hypot(ROWS - 100, COLUMNS - 165) < 25, np.s_[50:150, 100:240]
    speckles = [np.kron(rng.random((80, 107)) < 0.3, np.ones((3, 3)))[:, :320] > 0 for _ in range(14)]
    dark = painted(patch, 25)[..., 0] == 25
    frames = [holed((dark & ~measured) | (thing & (step >= 10))) for step, measured in enumerate(speckles)]
    depths, _ = run(rgbd, frames, pictures=[painted(patch, 25)] * 14)
    assert np.isfinite(depths[9][thing]).mean() > 0.9
    assert all(np.isfinite(depth[thing]).mean() < 0.03 for depth in depths[10:])


def test_without_a_picture_memory_fills_nothing_more(rgbd):
    frames = blinking(12)
    remembered, alone = run(rgbd, frames, pictures=[None] * 12)[0][-1], rgbd.complete(frames[-1]).depth
    assert np.isfinite(remembered[PATCH]).mean() <= np.isfinite(alone[PATCH]).mean() + 0.02


STEPS = np.arange(20)
PATHS = {"still": 0 * STEPS, "passing": 3 * STEPS, "waving": 20 * np.sin(1.3 * STEPS), "trembling": 6 * np.sin(STEPS)}


@pytest.mark.parametrize("path", PATHS)
def test_a_hand_before_a_measured_wall_never_turns_into_it(rgbd, path):
    rng, distances = np.random.default_rng(0), [np.hypot(ROWS - 100, COLUMNS - 120 - x) for x in PATHS[path]]
    hands, rims = ([distance < radius for distance in distances] for radius in (22, 25))
    frames = [holed(hand | (rim & (rng.random(rim.shape) < 0.6))) for hand, rim in zip(hands, rims, strict=True)]
    depths, _ = run(rgbd, [WALL] * 4 + frames)
    assert max(np.isfinite(depth[hand]).mean() for depth, hand in zip(depths[4:], hands, strict=True)) < 0.03


@pytest.mark.parametrize(("width", "swing"), [(18, 10), (12, 30), (40, 16)])
def test_nor_does_an_arm_that_has_waved_for_as_long_as_the_memory(rgbd, width, swing):
    arms = [np.abs(COLUMNS - 0.3 * ROWS - 120 - swing * np.sin(2.1 * step)) < width / 2 for step in range(10)]
    depths, _ = run(rgbd, [holed(arm) for arm in arms])
    assert max(np.isfinite(depth[arm]).mean() for depth, arm in zip(depths, arms, strict=True)) < 0.03


def test_a_small_thing_that_has_just_come_is_no_drop_out(rgbd):
    thing = np.s_[100:108, 100:108]
    assert np.isfinite(rgbd.complete(holed(thing), GREY).depth[thing]).all()
    assert np.isnan(run(rgbd, [WALL, WALL, holed(thing)])[0][-1][thing]).all()


@pytest.mark.parametrize("step_m", [0, 0.02])
def test_a_twig_that_was_measured_is_not_filled_over(rgbd, step_m):
    wall = np.full_like(WALL, 3)
    twigs = [np.s_[100:130, 200 - shift : 203 - shift] for shift in (round(200 * step_m * step) for step in range(8))]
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
    person, drop_out = WALL.copy(), np.s_[90:94, 145:165]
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
