"""One input with what it is scored on, and making one by hiding part of a frame."""

from dataclasses import dataclass, field, replace

import numpy as np

from depth_completion_ros.arrays import Array, zero_holes
from depth_completion_ros.datasets.holes import ragged_patches
from depth_completion_ros.messages.clouds import Cloud
from depth_completion_ros.pipeline.frame import Frame
from depth_completion_ros.scans.rings import find_rings
from depth_completion_ros.scans.spherical import spherical

HIDDEN_RING_STEP = 4
HIDDEN_POINT_SHARE = 0.2
HIDDEN_PATCH_SHARE = 0.1
SWEPT_RING_COUNTS = (64, 32, 16, 8)


@dataclass(frozen=True)
class Trial:
    """Depths are float32 metres with 0 for none. `regions` are further masks that are scored apart."""

    name: str
    protocol: str
    measured: Array
    truth: Array
    rgb: Array | None = None
    contour: Array | None = None
    recorded: Array | None = None
    regions: dict[str, Array] = field(default_factory=dict)
    fewer_rings: dict[int, Array] = field(default_factory=dict)


def ring_numbers(cloud: Cloud) -> Array | None:
    """For each point, its ring counted from the lowest; None without enough rings to hide some."""
    rings = find_rings(spherical(cloud.points), cloud.beam_labels())
    return rings.number if rings and len(rings.elevations) >= SWEPT_RING_COUNTS[-1] else None


def hide_pixels(name: str, protocol: str, depth_m: Array, hidden: Array, rgb: Array | None = None) -> Trial:
    depth_m = zero_holes(depth_m)
    return Trial(name, protocol, depth_m * ~hidden, depth_m * hidden, rgb)


def hide_patches(name: str, depth_m: Array, rgb: Array | None, rng: np.random.Generator) -> Trial:
    hidden = ragged_patches(depth_m.shape, HIDDEN_PATCH_SHARE, max(depth_m.shape) / 14, rng)
    return hide_pixels(name, "ragged patches over a tenth of the image, hidden from the input", depth_m, hidden, rgb)


def hide_points(name: str, depth_m: Array, rng: np.random.Generator) -> Trial:
    hidden = rng.random(depth_m.shape) < HIDDEN_POINT_SHARE
    return hide_pixels(name, "a random fifth of the returns, hidden from the input", depth_m, hidden)


def thinned_scans(frame: Frame, ring: Array, count: int, kept: Array) -> dict[int, Array]:
    """The frame as scanners of fewer rings would see it, for each swept count that divides this one's."""
    assert frame.returns
    steps = {wanted: round(count / wanted) for wanted in SWEPT_RING_COUNTS}
    return {
        wanted: frame.network_input(frame.returns.image(frame.measured.shape, kept & (ring % step == 0)))
        for wanted, step in steps.items()
        if step and abs(count / step / wanted - 1) < 0.2
    }


def hide_rings(name: str, frame: Frame, rng: np.random.Generator) -> Trial:
    """Whole rings, because a point hidden from a ring has neighbours on it that give it away."""
    rings = ring_numbers(frame.cloud) if frame.cloud else None
    if rings is None or frame.returns is None:
        trial = hide_points(name, frame.measured, rng)
        return replace(trial, measured=frame.network_input(trial.measured))
    ring, count, shape = rings[frame.returns.point], int(rings.max()) + 1, frame.measured.shape
    # Odd rings, so that every thinner scan of the sweep lacks them too; never the outermost.
    hidden = (ring % HIDDEN_RING_STEP == rng.choice([1, 3])) & (ring < count - 1)
    measured = frame.returns.image(shape, ~hidden)
    # A return that the camera cannot see is no truth for its pixel.
    visible = frame.network_input() == frame.measured
    truth = frame.returns.image(shape, hidden) * (measured == 0) * visible
    thinned = thinned_scans(frame, ring, count, ~hidden)
    return Trial(
        name, "every fourth ring, hidden from the input", frame.network_input(measured), truth, fewer_rings=thinned
    )


def hold_out(name: str, frame: Frame, from_lidar: bool, rng: np.random.Generator) -> Trial:
    return hide_rings(name, frame, rng) if from_lidar else hide_patches(name, frame.measured, frame.rgb, rng)
