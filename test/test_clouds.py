from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import T0, cloud

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.messages.clouds import Cloud

POINTS = np.random.default_rng(0).uniform(1, 50, (3, 12)).astype(np.float32)


def layout(names, formats, offsets, size):
    return {"names": names, "formats": formats, "offsets": offsets, "itemsize": size}


LAYOUTS = {
    "ouster": layout([*"xyz", "t"], ["f4"] * 3 + ["u4"], [0, 4, 8, 20], 48),
    "livox": layout([*"xyz", "tag", "timestamp"], ["f4"] * 3 + ["u1", "f8"], [0, 4, 8, 16, 18], 26),
    "unaligned and shuffled": layout(["tag", *"zxy"], ["u1"] + ["f4"] * 3, [0, 1, 5, 9], 13),
    "float64": [(name, "f8") for name in "xyz"],
    "big-endian": [(name, ">f4") for name in "xyz"],
}


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize(("height", "row_padding"), [(1, 0), (3, 0), (3, 7)])
def test_every_layout_gives_the_same_points(name, height, row_padding):
    assert np.array_equal(
        Cloud(cloud(POINTS, dtype=LAYOUTS[name], height=height, row_padding=row_padding)).points, POINTS
    )


def test_row_step_of_zero():
    message = cloud(POINTS)
    message.row_step = 0
    assert np.array_equal(Cloud(message).points, POINTS)


def test_short_data_is_refused_with_both_sizes():
    message = cloud(POINTS)
    message.data = message.data[:100]
    with pytest.raises(BadInputError, match=r"144 bytes, but it holds 100"):
        Cloud(message)


def test_missing_coordinates_are_refused_with_the_fields_found():
    with pytest.raises(BadInputError, match="has: range, x"):
        Cloud(cloud(POINTS, dtype=[("range", "f4"), ("x", "f4")]))


def test_a_claim_past_the_limit_is_refused():
    message = cloud(POINTS)
    message.width = message.height = 2**31
    with pytest.raises(BadInputError, match="over the limit of 10,000,000"):
        Cloud(message)


def test_no_return_markers_are_dropped():
    points = POINTS.copy()
    points[0, 1], points[2, 4], points[:, 7] = np.nan, np.inf, 0
    assert np.array_equal(Cloud(cloud(points, height=3)).points, np.delete(POINTS, [1, 4, 7], 1))


OFFSETS_S = np.linspace(0, 0.1, 12)


@pytest.mark.parametrize(
    "fields",
    [
        {"t": (OFFSETS_S * 1e9).astype("u4")},
        {"time": OFFSETS_S.astype("f4")},
        {"timestamp": T0 / 1e9 + OFFSETS_S},
        {"timestamp": T0 + OFFSETS_S * 1e9},
        {"time_sec": np.full(12, T0 // 10**9, "u4"), "time_nsec": (OFFSETS_S * 1e9).astype("u4")},
    ],
)
def test_every_kind_of_point_time_gives_the_same_offsets(fields):
    assert Cloud(cloud(POINTS, **fields)).time_offsets_s() == pytest.approx(OFFSETS_S, abs=1e-6)


@pytest.mark.parametrize("times", [np.zeros(12), OFFSETS_S * 40, OFFSETS_S + 500, OFFSETS_S * np.nan])
def test_useless_point_times_are_not_used(times):
    assert Cloud(cloud(POINTS, time=times)).time_offsets_s() is None


@given(st.lists(st.integers(0, 40), min_size=7, max_size=7), st.binary(max_size=400), st.booleans())
def test_any_header_gives_finite_points_or_a_refusal(numbers, data, big_endian):
    message = cloud(POINTS)
    message.height, message.width = numbers[0] % 4, numbers[1] % 6
    message.point_step, message.row_step, message.fields[0].offset = numbers[2], numbers[3] * numbers[4], numbers[5]
    message.fields[1].datatype, message.is_bigendian, message.data = (
        numbers[6] % 12,
        big_endian,
        np.frombuffer(data, np.uint8),
    )
    with suppress(BadInputError):
        points = Cloud(message).points
        assert np.isfinite(points).all() and points.shape[1] <= message.height * message.width
