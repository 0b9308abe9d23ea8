"""Random holes shaped like a depth camera's, for training and for scoring without ground truth."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array


def smooth_noise(shape: tuple[int, ...], cell_px: float, rng: np.random.Generator) -> Array:
    """Roughly unit noise with blobs of the given size."""
    height, width = shape
    coarse = rng.standard_normal((int(height / cell_px) + 2, int(width / cell_px) + 2), dtype=np.float32)
    return cv2.resize(coarse * 1.5, (width, height), interpolation=cv2.INTER_LINEAR)


def ragged_patches(shape: tuple[int, ...], share: float, size_px: float, rng: np.random.Generator) -> Array:
    """A mask over `share` of the image: blobs about `size_px` across, with frayed boundaries and specks."""
    field = sum(
        smooth_noise(shape, max(size_px * scale, 2), rng) * weight
        for scale, weight in ((1, 1), (0.3, 0.4), (0.08, 0.2))
    )
    return np.asarray(field > np.quantile(np.asarray(field)[::2, ::2], 1 - share))
