"""NYU Depth v2 (Silberman et al. 2012), halved and cropped to 304x228 as the completion papers do."""

from functools import partial
from pathlib import Path

import cv2
import h5py
import numpy as np
from scipy.io import loadmat

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.recordings.datasets.example import Example, Splits, read_colour, read_depth, visible

LAYOUT = """\
  [nyudepthv2/]train|val/SCENE/*.h5, each with `rgb` and `depth`
  or nyu_depth_v2_labeled.mat, with splits.mat beside it for the official split
  or depth/*.png (16-bit millimetres) and color/*.jpg|png"""
LABELLED = "nyu_depth_v2_labeled.mat"
NYU_FOCAL_PX = 518.9 / 2
PROTOCOL_POINTS = 500


def sample_points(depth_m: Array, count: int, rng: np.random.Generator) -> Array:
    """Exactly `count` of the valid pixels, or all if there are fewer."""
    valid = np.flatnonzero(depth_m)
    chosen = rng.choice(valid, min(count, len(valid)), replace=False)
    sparse = np.zeros(depth_m.size, np.float32)
    sparse[chosen] = depth_m.ravel()[chosen]
    return sparse.reshape(depth_m.shape)


def example(name: str, depth_m: Array, rgb: Array) -> Example:
    if depth_m.shape == (480, 640):
        depth_m = depth_m[::2, ::2][6:-6, 8:-8]
        rgb = cv2.resize(np.ascontiguousarray(rgb), (320, 240), interpolation=cv2.INTER_AREA)[6:-6, 8:-8]
    return Example(name, zero_holes(depth_m), rgb=np.ascontiguousarray(rgb), focal_px=NYU_FOCAL_PX)


def load_h5(path: Path) -> Example:
    with h5py.File(path) as file:
        return example(f"{path.parent.name}_{path.stem}", file["depth"][()], file["rgb"][()].transpose(1, 2, 0))


def load_labelled(path: Path, index: int) -> Example:
    with h5py.File(path) as file:  # MATLAB stores its axes in reverse
        return example(f"{index + 1:04}", file["depths"][index].T, file["images"][index].T)


def load_pair(depth: Path, colour: Path) -> Example:
    return example(depth.stem, read_depth(depth, 1000), read_colour(colour))


def find(root: Path) -> Splits:
    labelled = root if root.suffix == ".mat" else root / LABELLED
    if labelled.is_file():
        with h5py.File(labelled) as file:
            indices = {"": np.arange(len(file["depths"]))}
        if (split_file := labelled.with_name("splits.mat")).is_file():
            official = loadmat(split_file)
            indices = {"train": official["trainNdxs"].ravel() - 1, "val": official["testNdxs"].ravel() - 1}
        return {
            split: [partial(load_labelled, labelled, int(index)) for index in part] for split, part in indices.items()
        }
    splits: Splits = {}
    for above in ("", "*/", "*/*/", "*/*/*/"):
        for path in visible(root, f"{above}*.h5"):
            split = next((part for part in path.relative_to(root).parts if part in ("train", "val")), "")
            splits.setdefault(split, []).append(partial(load_h5, path))
    colours = {path.stem: path for path in visible(root, "color/*")}
    pairs = [
        partial(load_pair, depth, colours[depth.stem])
        for depth in visible(root, "depth/*.png")
        if depth.stem in colours
    ]
    return splits or ({"": list(pairs)} if pairs else {})
