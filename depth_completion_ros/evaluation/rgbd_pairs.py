"""A folder of unrelated RGB-D frames: NAME_color.jpg, each with NAME_depth.png or NAME_truth.png in millimetres."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.evaluation.hiding import CAMERA_HOLES, hide_holes_of
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.geometry.camera import same_aspect
from depth_completion_ros.pipeline.frame import ImageFrame
from depth_completion_ros.recordings.datasets.example import read_colour, read_depth, visible

# Fewer holes say little, and more leave too little to fill them from.
LENDERS_HOLE_SHARES = 0.04, 0.3


def rgbd_pairs(folder: Path) -> dict[Path, Path]:
    """Each colour image with the best depth that it has."""
    return {
        colour: depth
        for colour in visible(folder, "*_color.*")
        for kind in ("depth", "truth")
        if (depth := colour.with_name(f"{colour.stem.removesuffix('color')}{kind}.png")).is_file()
    }


def read_frame(colour: Path, depth: Path) -> ImageFrame:
    depth_m, rgb = read_depth(depth, 1000), read_colour(colour)
    if not same_aspect(depth_m.shape, rgb.shape):
        raise BadInputError(f"{colour} has another shape than {depth.name}. Register the depth to its colour image.")
    return ImageFrame(0, "", None, depth_m, (), cv2.resize(rgb, depth_m.shape[::-1], interpolation=cv2.INTER_AREA))


def with_hidden_parts(pairs: dict[Path, Path], holes: str, seed: int) -> Iterator[Trial]:
    for index, (colour, depth) in enumerate(pairs.items()):
        yield CAMERA_HOLES[holes](depth.stem, read_frame(colour, depth), np.random.default_rng([seed, index]))


def with_borrowed_holes(pairs: dict[Path, Path], folders: list[Path], seed: int) -> Iterator[Trial]:
    """Each frame gets the holes of one of all these folders' frames, in turn."""
    depths = [depth for folder in folders for depth in rgbd_pairs(folder).values()]
    least, most = LENDERS_HOLE_SHARES
    lenders = [depth for depth in depths if least < np.mean(read_depth(depth, 1000) == 0) < most]
    if not lenders:
        raise BadInputError(f"No frame has from {least:.0%} to {most:.0%} of holes to lend. Leave out --holes.")
    for colour, depth in pairs.items():
        lender = lenders[(depths.index(depth) + seed) % len(lenders)]
        yield hide_holes_of(read_depth(lender, 1000), depth.stem, read_frame(colour, depth))
