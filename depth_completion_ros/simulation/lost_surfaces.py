"""Holes that are not empty: objects and surfaces that are too dark, shiny, clear, far or near for a depth camera."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import grown, square
from depth_completion_ros.recordings.datasets.holes import some_surfaces, with_their_edges
from depth_completion_ros.simulation import silhouettes
from depth_completion_ros.simulation.camera_faults import add_false_blobs, in_dots
from depth_completion_ros.simulation.exposure import Exposure
from depth_completion_ros.simulation.standing import add_panel, add_standing_object


def darken(frame: Exposure, mask: Array) -> None:
    """Its shading stays, but little of its pattern."""
    dark = frame.rgb * np.float32(frame.log_uniform(0.04, 0.35)) + np.float32(frame.rng.uniform(0, 25))
    frame.paint(dark + frame.grain(3) * np.float32(frame.rng.uniform(0, 2.5)), frame.softened(mask))


def behind(image: Array, mask: Array) -> Array:
    """What lies beside the mask, carried on through it. Along the rows, in which a floor's depth stays the same."""
    outside = (~grown(mask, 2)).astype(np.float32).reshape(*mask.shape, *[1] * (image.ndim - 2))
    total, weight = (cv2.blur(one, (101, 3)).reshape(one.shape) for one in (image * outside, outside))
    return np.asarray(np.where(weight > 0.01, total / np.maximum(weight, 0.01), image))


def make_transparent(frame: Exposure, mask: Array) -> Array:
    """Glass shows by its outline and its glints. Gives the part that returns nothing: the rest gives the background."""
    rng, outline = frame.rng, cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, square(2))
    frame.paint(behind(frame.rgb, mask), frame.softened(mask) * np.float32(rng.uniform(0.7, 1)))
    glints = np.abs(frame.noise(frame.log_uniform(3, 14))) < 0.15
    frame.paint(np.full(3, rng.uniform(120, 255)), (mask & glints) * np.float32(rng.uniform(0.05, 0.5)))
    frame.paint(np.full(3, rng.uniform(0, 255)), outline * (rng.uniform(0.1, 0.5) + 0.15 * frame.noise(6)).clip(0, 1))
    if frame.chance(0.6):
        np.copyto(frame.measured, behind(frame.truth, mask), where=mask & (frame.measured > 0))
    return np.asarray(grown(mask, 1) & (frame.noise(frame.log_uniform(8, 30)) > rng.uniform(-2.5, 0)))


def lose(frame: Exposure, hole: Array) -> None:
    if frame.chance(0.3):
        hole = frame.frayed(hole.view(np.uint8), frame.rng.uniform(1, 3))
    if frame.chance(0.15):
        hole = hole & ~in_dots(frame)
    frame.measured[hole] = 0


def lose_surfaces(frame: Exposure, mask: Array) -> None:
    if frame.chance(0.12):
        darken(frame, grown(mask, 1))
    lose(frame, with_their_edges(mask, frame.rng.uniform(0.005, 0.022)))


def lose_objects(frame: Exposure, mask: Array) -> None:
    if not mask.any():
        return
    if frame.chance(0.25) and mask.mean() < 0.06:
        frame.measured[make_transparent(frame, mask)] = 0
        return
    if frame.chance(0.65):
        darken(frame, mask)
    lose(frame, grown(mask, int(frame.rng.choice(3, p=[0.5, 0.3, 0.2]))))


def lose_what_is_out_of_range(frame: Exposure) -> None:
    seen_m = frame.truth[::4, ::4][frame.truth[::4, ::4] > 0]
    if not len(seen_m):
        return
    ragged_m = frame.truth * (1 + frame.log_uniform(0.001, 0.05) * frame.noise(frame.log_uniform(3, 20)))
    if frame.chance(0.75):
        frame.measured[ragged_m > np.quantile(seen_m, frame.rng.uniform(0.55, 0.97))] = 0
    else:
        too_near = (ragged_m < np.quantile(seen_m, frame.rng.uniform(0.04, 0.35))) & (frame.truth > 0)
        frame.measured[too_near] = 0
        if frame.chance(0.5):
            add_false_blobs(frame, too_near)


def reach_in(frame: Exposure) -> None:
    """Something comes too near, and stands on nothing that is in view. Its depth cannot be known."""
    rng = frame.rng
    mask = (silhouettes.hand, silhouettes.margin, silhouettes.bar)[rng.integers(3)](frame)
    if mask[-1].any() or mask[:, [0, -1]].any():
        colour = rng.uniform(20, 230) * (1 + rng.uniform(-0.5, 0.5, 3).astype(np.float32) * rng.random())
        frame.paint(colour * (1 + 0.1 * frame.noise(60))[..., None], frame.softened(mask))
        frame.measured[mask > 0] = frame.truth[mask > 0] = 0


def add_lost_surfaces(frame: Exposure, regions: Array, panels_chance: float) -> None:
    """`regions` is [H, W, N]: the colour's surfaces, and in a rendered view also the solids and the objects."""
    rng = frame.rng
    standing = [add_standing_object(frame) for _ in range(rng.integers(1, 4) * frame.chance(0.45))]
    in_sight = ~np.any([np.zeros(frame.shape, bool), *(whole for whole, _ in standing)], 0)
    for _ in range(rng.integers(1, 3) if panels_chance and frame.chance(panels_chance) else 0):
        lose_surfaces(frame, add_panel(frame) & in_sight)
    for whole, part in standing:
        lose_objects(frame, part if part.any() and frame.chance(0.5) else whole)
    for _ in range(frame.chance(0.5) if standing else 1 + frame.chance(0.3)):
        kind = rng.choice(3, p=[0.55, 0.2, 0.25]) % regions.shape[2]
        mask = some_surfaces(regions[..., kind].astype(np.int32) * in_sight, int(rng.integers(1, 12)), rng)
        (lose_objects if kind else lose_surfaces)(frame, mask)
    if frame.chance(0.15):
        lose_what_is_out_of_range(frame)
    if frame.contour.any() and frame.chance(0.08):  # a real frame's unknown depth is not learned from
        reach_in(frame)
