"""Making a trial without ground truth, by hiding part of a frame."""

from dataclasses import replace

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.evaluation.trial import CloudInput, Trial
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.images.measurements import checked_image
from depth_completion_ros.pipeline.frame import Frame, ImageFrame, LidarFrame
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.recordings.datasets.holes import (
    ragged_patches,
    some_surfaces,
    surface_labels,
    with_their_edges,
)
from depth_completion_ros.scans.rings import find_rings

HIDDEN_RING_STEP, FEWEST_RINGS = 4, 8
HIDDEN_POINT_SHARE = 0.2
HIDDEN_PATCH_SHARE = 0.1
HIDDEN_SURFACES = 8
BORROWED_HOLES = "another frame's holes, cut into the input"
RANDOM_RETURNS = "a random fifth of the returns, hidden from the input"


def ring_numbers(cloud: Cloud) -> Array | None:
    """For each point, its ring counted from the lowest; None without enough rings to hide some."""
    rings = find_rings(spherical(cloud.points), cloud.beam_labels())
    return rings.number if rings and len(rings.elevations) >= FEWEST_RINGS else None


def whole_frame(name: str, protocol: str, frame: Frame) -> Trial:
    """With nothing hidden yet, and its own input for truth."""
    if isinstance(frame, LidarFrame):
        scan, measured = frame.scan, frame.network_input()
        cloud = CloudInput(frame, np.ones(scan.cloud.points.shape[1], bool), ring_numbers(scan.cloud))
        return Trial(name, protocol, measured, measured, cloud=cloud, make_past=lambda: scan.past)
    measured, past = zero_holes(frame.measured), frame.past
    coarse = whole_frame(name, protocol, frame.coarse) if frame.coarse else None
    return Trial(
        name, protocol, measured, measured, frame.rgb, camera=frame.camera, make_past=lambda: past, coarse=coarse
    )


def hide_pixels(name: str, protocol: str, frame: ImageFrame, hidden: Array) -> Trial:
    whole = whole_frame(name, protocol, frame)
    return replace(whole.without_pixels(hidden), truth=whole.measured * hidden)


def hide_patches(name: str, frame: ImageFrame, rng: np.random.Generator) -> Trial:
    hidden = ragged_patches(frame.measured.shape, HIDDEN_PATCH_SHARE, max(frame.measured.shape) / 14, rng)
    return hide_pixels(name, "ragged patches over a tenth of the image, hidden from the input", frame, hidden)


def hide_surfaces(name: str, frame: ImageFrame, rng: np.random.Generator) -> Trial:
    """As a camera loses dark and shiny ones. A bare wall has no surface that is small enough, and loses patches."""
    given = checked_image(frame.measured, frame.rgb)
    surfaces = some_surfaces(surface_labels(given.depth_m, given.rgb), HIDDEN_SURFACES, rng)
    if not surfaces.any():
        return replace(hide_patches(name, frame, rng), protocol="ragged patches, in frames with no surface to hide")
    return hide_pixels(name, "whole surfaces, hidden from the input", frame, with_their_edges(surfaces))


# What a depth camera's frame may hide by itself, by the name that `--holes` takes.
CAMERA_HOLES = {"surfaces": hide_surfaces, "patches": hide_patches}
DEFAULT_HOLES = "surfaces"


def hide_holes_of(lender_m: Array, name: str, frame: ImageFrame, protocol: str = BORROWED_HOLES) -> Trial:
    """Real holes, turned by 180 degrees so that a like frame's do not fall on this one's own."""
    holes = cv2.resize(zero_holes(lender_m), frame.measured.shape[::-1], interpolation=cv2.INTER_NEAREST) == 0
    return hide_pixels(name, protocol, frame, holes[::-1, ::-1])


def hide_rings(name: str, frame: LidarFrame, rng: np.random.Generator) -> Trial:
    """Whole rings, because a point hidden from a ring has neighbours on it that give it away."""
    whole = whole_frame(name, "every fourth ring, hidden from the input", frame)
    assert whole.cloud
    if whole.cloud.ring is None:
        trial = replace(whole.thinned(HIDDEN_POINT_SHARE, rng), protocol=RANDOM_RETURNS)
    else:
        # Odd rings, so that every thinner scan of the sweep lacks them too; never the outermost.
        phase, highest = rng.choice([1, 3]), whole.cloud.ring.max()
        trial = whole.without_rings(lambda ring: (ring % HIDDEN_RING_STEP == phase) & (ring < highest))
    assert trial.cloud
    hidden = frame.returns.image(frame.measured.shape, ~trial.cloud.kept[frame.returns.point])
    # A return that the camera cannot see is no truth for its pixel.
    return replace(trial, truth=hidden * (trial.measured == 0) * (whole.measured == frame.measured))


def hold_out(name: str, frame: Frame, holes: str | None, rng: np.random.Generator) -> Trial:
    """`holes` is one of `CAMERA_HOLES`, or None for a LiDAR."""
    if isinstance(frame, LidarFrame):
        return hide_rings(name, frame, rng)
    frame = frame.coarse or frame  # enlarged pixels are no truth
    if holes is None:  # a recorded image of its returns
        return hide_pixels(name, RANDOM_RETURNS, frame, rng.random(frame.measured.shape) < HIDDEN_POINT_SHARE)
    return CAMERA_HOLES[holes](name, frame, rng)
