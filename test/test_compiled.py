"""The compiled loops: that they stay within their arrays, and agree with NumPy, SciPy and geometry."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_edt

from depth_completion_ros.base import arithmetic
from depth_completion_ros.base.arrays import quantile
from depth_completion_ros.base.compiled import compiled
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.scans.grid import Grid
from depth_completion_ros.scans.nearest import closest_held
from depth_completion_ros.scans.voxels import first_in_free_voxels

RANDOM = st.integers(0, 10_000).map(np.random.default_rng)


def test_odd_scans_stay_within_bounds_and_need_no_loop_that_the_warm_up_left_out(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("odd_scans.py")
    done = subprocess.run([sys.executable, script], env=checked, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_a_loop_runs_where_it_cannot_be_kept():
    assert compiled(eval("lambda value: 2 * value"))(21) == 42


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc", "a full disk"])
def test_a_damaged_cache_costs_only_time(tmp_path, damaged):
    def run(first=""):
        code = f"{first}from depth_completion_ros.base.compiled import clamped; print(clamped(7, 0, 5))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()

    if damaged == "a full disk":
        assert run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10));") == "5"
        return
    run()
    (file,) = tmp_path.rglob(damaged)
    file.write_bytes(b"")
    assert run() == "5" and file.stat().st_size


def test_a_depth_cameras_node_does_without_numba():
    code = (
        "import sys, numpy, depth_completion_ros.pipeline.publishing, depth_completion_ros.pipeline.rgbd;"
        "import depth_completion_ros.pipeline.scans.assembler;"
        "c = depth_completion_ros.Completer('rgbd', 'cpu'); c.warm_up(); c.complete(numpy.ones((9, 9)));"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@given(RANDOM, st.floats(0, 1))
def test_quantiles_are_numpys(rng, share):
    values = rng.normal(size=rng.integers(1, 40))
    assert quantile(values, share) == pytest.approx(np.quantile(values, share))


@given(RANDOM)
def test_rows_are_linear_between_uneven_rings(rng):
    heights = np.cumsum(rng.uniform(1e-3, 0.1, 20) ** rng.choice([1, 2])) - 0.6
    elevation = rng.uniform(heights[0], heights[-1], 200).astype(np.float32)
    _, y = Grid(heights, 0, 0.01, 100, None).place(np.zeros_like(elevation), elevation)
    assert y == pytest.approx(np.interp(elevation, heights, np.arange(20)), abs=1e-3)


@given(RANDOM)
def test_an_empty_pixel_takes_about_the_closest(rng):
    held = rng.random((17, 23)) < 0.05
    held[8, 3] = True
    row, column = np.divmod(closest_held(np.where(held, np.arange(held.size).reshape(17, 23), -1).astype("i4")), 23)
    distance = np.hypot(*(np.indices(held.shape) - [row, column]))
    assert held[row, column].all() and np.all(distance <= 1.1 * distance_transform_edt(~held))


@given(RANDOM, st.sampled_from([0.03, 0.3, 3]))
def test_each_free_voxel_keeps_its_first_point(rng, voxel_m):
    points = rng.normal(size=(3, 400)).astype(np.float32)
    first = np.unique(np.floor(points * np.float32(1 / voxel_m)), axis=1, return_index=True)[1]
    assert first_in_free_voxels(points[:, 50:], points[:, :50], voxel_m).tolist() == sorted(first[first >= 50] - 50)


@given(RANDOM)
def test_angles_are_numpys(rng):
    points = np.float32(rng.normal(size=(3, 200)) * 10.0 ** rng.integers(-3, 4, (3, 1)) * (rng.random((3, 200)) < 0.9))
    (x, y, z), (azimuth, elevation, _) = points.astype(float), spherical(points)
    assert np.exp(1j * azimuth)[(x != 0) | (y != 0)] == pytest.approx(
        np.exp(1j * np.arctan2(y, x))[(x != 0) | (y != 0)], abs=1e-6
    )
    assert elevation == pytest.approx(np.arctan2(z, np.hypot(x, y)), abs=1e-6)


def test_the_loops_exponential_and_logarithm_are_numpys():
    both = compiled(eval("lambda value: (exp(value), log(exp(value)))", vars(arithmetic)))
    for value in np.linspace(-30, 30, 501, dtype=np.float32):
        power, back = both(value)
        assert power == pytest.approx(np.exp(float(value)), rel=3e-6) and back == pytest.approx(value, abs=4e-6)


def test_a_ray_opposite_to_the_only_return_has_no_depth(lidar):
    assert np.isnan(lidar.complete_scan([[0, 0, 2.0]]).along([[0, 0, -1.0]]).depth).all()
