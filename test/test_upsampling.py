"""Coarse depth at the size of a larger colour image."""

import cv2
import numpy as np
import pytest

from depth_completion_ros import DepthCompletionError

ROWS, COLUMNS = np.indices((240, 320))
PLANE = (1 / (0.25 + ROWS / 900 + COLUMNS / 2000)).astype(np.float32)
BALL = np.hypot(ROWS - 110, COLUMNS - 150) < 57
TRUTH = np.where(BALL, np.float32(1.2), PLANE)
COLOUR_IMAGE = np.where(BALL[..., None], np.uint8([200, 60, 40]), np.uint8([140, 150, 160]))
INSIDE = np.s_[8:-8, 8:-8]


def sampled(factor):
    size = round(320 / factor), round(240 / factor)
    # OpenCV's releases differ in which pixel they take where a sample lies between two.
    columns, rows = (((np.arange(count) + 0.5) * factor).astype(int) for count in size)
    ball = BALL[np.ix_(rows, columns)]
    return np.where(ball, np.float32(1.2), 1 / cv2.resize(1 / PLANE, size))


def wrong(depth):
    return np.count_nonzero(np.abs(depth / TRUTH - 1) > 0.05)


@pytest.mark.parametrize("factor", [2, 2.5, 5, 8])
def test_planes_are_exact_and_edges_are_the_images(rgbd, factor):
    coarse = sampled(factor)
    result, blocks = (
        rgbd.complete(coarse, COLOUR_IMAGE),
        cv2.resize(coarse, (320, 240), interpolation=cv2.INTER_NEAREST_EXACT),
    )
    assert np.array_equal(result.depth, result.dense) and wrong(result.depth) <= wrong(blocks) / 10
    assert np.quantile(np.abs(result.depth / TRUTH - 1)[INSIDE], 0.95) < 1e-4
    rows, columns = np.nonzero(np.isfinite(result.contour))
    assert len(rows) > 300 and np.quantile(np.abs(np.hypot(rows - 110, columns - 150) - 57), 0.98) < 3
    assert result.uncertainty.shape == TRUTH.shape


def test_without_light_nothing_lies_between_the_surfaces(rgbd):
    depth = rgbd.complete(sampled(4), COLOUR_IMAGE * 0).depth
    assert not ((depth > 1.21) & (depth < PLANE * 0.97)).any() and wrong(depth) < 400


def test_withheld_holes_flags_and_a_single_near_sample_are_carried_over(rgbd):
    coarse = sampled(4)
    coarse[4:18, 4:18], coarse[50:54, 60:64], coarse[10, 70] = 0, -np.inf, 0.9
    result = rgbd.complete(coarse, COLOUR_IMAGE)
    assert np.isnan(result.depth[16:72, 16:72]).all() and np.isfinite(result.dense).all()
    assert (result.depth[200:216, 240:256] == -np.inf).all() and result.depth[42, 282] == np.float32(0.9)
    assert np.isnan(rgbd.complete(np.zeros_like(coarse), COLOUR_IMAGE).depth).all()


@pytest.mark.parametrize(("pitch", "first", "slant"), [(5, 2, 0), (4, 0, 0), (8, 7, 0), (2, 1, 0), (3.4, 1, 0.02)])
def test_dots_that_a_driver_registered_become_a_whole_image(rgbd, pitch, first, slant):
    y, x = np.mgrid[first - 5 * pitch : 260 : pitch, first - 5 * pitch : 340 : pitch]
    rows, columns = np.rint([y + slant * x, x - slant * y]).astype(int)
    inside = (rows >= 0) & (rows < 240) & (columns >= 0) & (columns < 320)
    dots, at = np.zeros_like(TRUTH), (rows[inside], columns[inside])
    dots[at] = TRUTH[at]
    result = rgbd.complete(dots, COLOUR_IMAGE)
    assert np.isfinite(result.depth).mean() > 0.92 and np.mean(result.depth[at] == dots[at]) > 0.97
    assert wrong(result.depth) < 60 and np.median(np.abs(result.dense / TRUTH - 1)) < 1e-3
    assert result.contour.shape == result.uncertainty.shape == TRUTH.shape


def test_a_lidars_model_refuses_a_larger_image(lidar):
    with pytest.raises(DepthCompletionError, match="use the model rgbd"):
        lidar.complete(sampled(2), COLOUR_IMAGE)
