import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import LinearNDInterpolator

from depth_completion_ros.evaluation.baselines import linear_fills, nearest_fill


@given(st.integers(0, 1000), st.sampled_from([0.01, 0.1]))
def test_the_linear_fills_are_scipys(seed, density):
    rng = np.random.default_rng(seed)
    measured = np.float32(rng.uniform(1, 9, (40, 50)) * (rng.random((40, 50)) < density))
    known, hole = measured > 0, measured == 0
    for fill, form in zip(
        linear_fills(measured, nearest_fill(measured))[:2], (np.positive, np.reciprocal), strict=True
    ):
        expected = form(LinearNDInterpolator(np.argwhere(known), form(measured[known]))(np.argwhere(hole)))
        assert fill[hole] == pytest.approx(
            np.where(np.isnan(expected), nearest_fill(measured)[hole], expected), rel=1e-5
        )
