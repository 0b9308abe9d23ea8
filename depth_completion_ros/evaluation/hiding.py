"""Making a trial without ground truth, by hiding part of a frame."""

import numpy as np

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.evaluation.trial import CloudInput, Trial
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.pipeline.frame import Frame, LidarFrame
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.recordings.datasets.holes import ragged_patches
from depth_completion_ros.scans.rings import find_rings

HIDDEN_RING_STEP, FEWEST_RINGS = 4, 8
HIDDEN_POINT_SHARE = 0.2
HIDDEN_PATCH_SHARE = 0.1
RANDOM_RETURNS = "a random fifth of the returns, hidden from the input"


def ring_numbers(cloud: Cloud) -> Array | None:
    """For each point, its ring counted from the lowest; None without enough rings to hide some."""
    rings = find_rings(spherical(cloud.points), cloud.beam_labels())
    return rings.number if rings and len(rings.elevations) >= FEWEST_RINGS else None


def whole_cloud(frame: LidarFrame) -> CloudInput:
    return CloudInput(frame, np.ones(frame.scan.cloud.points.shape[1], bool), ring_numbers(frame.scan.cloud))


def hide_pixels(name: str, protocol: str, depth_m: Array, hidden: Array, rgb: Array | None = None) -> Trial:
    depth_m = zero_holes(depth_m)
    return Trial(name, protocol, depth_m * ~hidden, depth_m * hidden, rgb)


def hide_patches(name: str, depth_m: Array, rgb: Array | None, rng: np.random.Generator) -> Trial:
    hidden = ragged_patches(depth_m.shape, HIDDEN_PATCH_SHARE, max(depth_m.shape) / 14, rng)
    return hide_pixels(name, "ragged patches over a tenth of the image, hidden from the input", depth_m, hidden, rgb)


def hide_rings(name: str, frame: LidarFrame, rng: np.random.Generator) -> Trial:
    """Whole rings, because a point hidden from a ring has neighbours on it that give it away."""
    cloud = whole_cloud(frame)
    if cloud.ring is None:
        protocol, hidden = RANDOM_RETURNS, rng.random(len(cloud.kept)) < HIDDEN_POINT_SHARE
    else:
        # Odd rings, so that every thinner scan of the sweep lacks them too; never the outermost.
        protocol = "every fourth ring, hidden from the input"
        hidden = (cloud.ring % HIDDEN_RING_STEP == rng.choice([1, 3])) & (cloud.ring < cloud.ring.max())
    cloud = cloud.only(~hidden)
    measured = cloud.image()
    # A return that the camera cannot see is no truth for its pixel.
    visible = frame.network_input() == frame.measured
    truth = frame.returns.image(measured.shape, hidden[frame.returns.point]) * (measured == 0) * visible
    return Trial(name, protocol, measured, truth, cloud=cloud)


def hold_out(name: str, frame: Frame, from_lidar: bool, rng: np.random.Generator) -> Trial:
    if isinstance(frame, LidarFrame):
        return hide_rings(name, frame, rng)
    if from_lidar:  # a recorded image of its returns
        return hide_pixels(name, RANDOM_RETURNS, frame.measured, rng.random(frame.measured.shape) < HIDDEN_POINT_SHARE)
    return hide_patches(name, frame.measured, frame.rgb, rng)
