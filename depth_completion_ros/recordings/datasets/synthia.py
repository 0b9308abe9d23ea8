"""SYNTHIA (Ros et al. 2016): the 640x480 SYNTHIA-AL that SIUNet used, and the video sequences."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.recordings.datasets.example import Example, Splits, read_colour, read_image, visible

LAYOUT = """\
  train|test/SCENARIO/RUN/Depth/*.png, with SemSeg/ and RGB/ beside it (SYNTHIA-AL)
  or SEQUENCE/Depth/Stereo_Left/Omni_F/*.png, with the same below GT/COLOR/ and RGB/"""
SKY_BEYOND_M = 300.0
# Focal length over image width.
FOCAL_RATIOS = {"SemSeg": 895.69 / 640, "GT/COLOR": 532.74 / 1280}


def contour_from_segmentation(segmentation: Array) -> Array:
    """Where a Sobel filter responds. On each channel, because two classes can share a grey."""
    gradients = [cv2.Sobel(segmentation, cv2.CV_16S, *order) for order in ((1, 0), (0, 1))]
    return np.asarray(np.atleast_3d((gradients[0] != 0) | (gradients[1] != 0)).any(-1))


def read_metres(path: Path) -> Array:
    image = np.atleast_3d(read_image(path))
    if image.dtype == np.uint16:
        metres = image[..., 0] / 100
    else:  # 24 bits over 5 km, with red the lowest byte
        metres = image[..., :3] @ np.array([256.0**2, 256, 1]) * (5000 / (256**3 - 1))
    return np.where(metres < SKY_BEYOND_M, metres, 0).astype(np.float32)


def load(run: Path, below: Path, labels: str) -> Example:
    truth = read_metres(run / "Depth" / below)
    contour = contour_from_segmentation(read_colour(run / labels / below))
    rgb = read_colour(run / "RGB" / below) if (run / "RGB").is_dir() else None
    return Example(f"{run.name}_{below.stem}", truth, None, rgb, contour, FOCAL_RATIOS[labels] * truth.shape[1])


def find(root: Path) -> Splits:
    splits: Splits = {}
    for above in ("", "*/", "*/*/", "*/*/*/", "*/*/*/*/"):
        for depths in visible(root, f"{above}Depth"):
            run = depths.parent
            labels = next((name for name in FOCAL_RATIOS if (run / name).is_dir()), None)
            parts = run.relative_to(root).parts
            split = "train" if "train" in parts else "val" if "test" in parts else ""
            for path in visible(depths, "**/*.png") if labels else ():
                splits.setdefault(split, []).append(partial(load, run, path.relative_to(depths), str(labels)))
    return splits
