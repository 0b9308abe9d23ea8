"""Why a depth camera's image has holes and ghosts, and how its colour fails.

These work on images, so that each use of a rendered view, or of a real frame, gets faults of its own.
"""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import grown
from depth_completion_ros.recordings.datasets.holes import ragged_patches
from depth_completion_ros.simulation import silhouettes
from depth_completion_ros.simulation.exposure import Exposure, moved


def typical_m(frame: Exposure) -> float:
    seen = frame.truth[::4, ::4]
    return float(np.median(seen[seen > 0])) if seen.any() else 1.0


def hang_poster(frame: Exposure) -> None:
    """Most of the view becomes a flat photograph of itself, in front of the rest."""
    rng, (height, width) = frame.rng, frame.shape
    x, y = np.linspace(-0.5, 0.5, width, dtype=np.float32), np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None]
    angle = rng.uniform(0, 2 * np.pi)
    poster = x * np.cos(angle) + y * np.sin(angle) < rng.uniform(0.1, 0.45)
    plane = typical_m(frame) * 0.4 / (1 + x * rng.uniform(-0.5, 0.5) + y * rng.uniform(-0.5, 0.5))
    noisy = plane * (1 + frame.log_uniform(3e-4, 4e-3) * frame.noise(frame.log_uniform(1, 5)))
    for image, flat in ((frame.truth, plane), (frame.measured, noisy), (frame.rgb, cv2.flip(frame.rgb, 1))):
        cv2.copyTo(flat, poster.view(np.uint8), image)
    frame.contour[poster] = 0
    frame.contour[grown(poster, 1) & grown(~poster, 1)] = 1


def reshape(frame: Exposure) -> None:
    """Flatten the scene, in a way that keeps planes, and make its surfaces uneven."""
    flattening = frame.log_uniform(0.3, 4) / typical_m(frame) * frame.chance(0.3)
    uneven = 1 + frame.log_uniform(1e-4, 3e-3) * frame.noise(frame.log_uniform(8, 50))
    for depth in (frame.truth, frame.measured):
        depth *= uneven / (1 + flattening * depth)


def roughen(frame: Exposure) -> None:
    """Near the end of its range, a camera sees blotches in place of planes. A hole's truth is then its blotch's."""
    remoteness, size_px = (frame.truth / typical_m(frame)).clip(0, 3), frame.log_uniform(8, 70)
    field = frame.noise(size_px) + frame.rng.uniform(0.1, 0.6) * frame.noise(size_px / 3)
    blotches = np.exp(frame.log_uniform(0.002, 0.07) * remoteness * field)
    for depth in (frame.truth, frame.measured):
        depth *= blotches


def add_flying_pixels(frame: Exposure) -> None:
    """A time-of-flight pixel on an edge averages both surfaces, each by the light that it returns."""
    measured, known, blur_px = frame.measured, frame.measured > 0, frame.log_uniform(0.4, 1.3)
    light = known * (measured + 1e-3) ** -frame.rng.uniform(0, 2) * np.exp(frame.rng.uniform(0, 1) * frame.noise(4))
    total, weight = (cv2.GaussianBlur(image, (0, 0), blur_px) for image in (light * measured, light))
    mixed = total / (weight + 1e-20)
    np.copyto(measured, mixed, where=known & (np.abs(mixed - measured) > 0.01 * measured))


def shadows(depth: Array, disparity_px_m: float) -> Array:
    """The pixels that nearer ones hide from a projector to the right."""
    known = depth > 0
    place = np.where(known, np.arange(depth.shape[1], dtype=np.float32) - disparity_px_m / (depth + 1e-6), np.inf)
    return np.asarray(np.minimum.accumulate(place[:, ::-1], 1)[:, ::-1] < place - 1) & known


def cast_shadows(frame: Exposure, disparities_px: tuple[float, float]) -> None:
    """From a projector on any side, mostly left or right, at any baseline."""
    turns = frame.rng.choice(4, p=[0.47, 0.03, 0.47, 0.03])
    surface = np.where(np.abs(frame.measured - frame.truth) > 0.05 * frame.truth, frame.measured, frame.truth)
    surface = np.where(frame.measured > 0, surface, frame.truth)
    hidden = shadows(np.rot90(surface, turns), frame.log_uniform(*disparities_px) * typical_m(frame))
    frame.measured[np.rot90(hidden, -turns)] = 0


def add_ghosts(frame: Exposure) -> None:
    """A camera takes a lamp's reflection for a surface far behind the one that shines."""
    rng, mask = frame.rng, np.zeros(frame.shape, np.uint8)
    for _ in range(rng.integers(1, 4)):
        size = frame.log_uniform(6, 60)
        box = (frame.place(), (size, size * rng.uniform(0.5, 2)), rng.normal(0, 30))
        cv2.ellipse(mask, box, 1, -1)  # type: ignore[call-overload]
    ghost = frame.frayed(mask, rng.uniform(1, 5))
    if frame.chance(0.8):
        glare = cv2.blur(mask.astype(np.float32), (rng.integers(3, 30),) * 2) * rng.uniform(0.5, 2)
        frame.paint(rng.uniform(215, 255, 3), (glare * (1 + rng.uniform(0, 0.5) * frame.noise(2))).clip(0, 1))
    behind = frame.truth * frame.log_uniform(1.25, 6) * np.exp(rng.uniform(0, 0.1) * frame.noise(20))
    if frame.chance(0.8):
        frame.measured[frame.frayed(grown(ghost, int(rng.integers(1, 9))).view(np.uint8), 3)] = 0
    frame.measured[ghost] = behind[ghost]


def add_false_matches(frame: Exposure, within: Array, share: float) -> None:
    """Specks of any depth, as stereo matching finds where it should find nothing."""
    rng, seen = frame.rng, frame.measured[frame.measured > 0]
    pixels = np.flatnonzero(within)
    if not len(seen) or not len(pixels):
        return
    size, spread = rng.integers(1, 7), frame.log_uniform(0.1, 1)
    typical = np.quantile(seen[::7], rng.uniform(0.3, 1))
    for pixel in rng.choice(pixels, min(math.ceil(share * len(pixels) * min(1, 3 / size)), 150)):
        row, column = divmod(pixel, frame.shape[1])
        frame.measured[row : row + size, column : column + size] = typical * math.exp(rng.normal(0, spread))


def add_false_blobs(frame: Exposure, within: Array) -> None:
    """Inside its minimum range, a stereo camera matches patches wrongly, each at a depth of its own."""
    rng, pixels = frame.rng, np.flatnonzero(within)
    if not len(pixels):
        return
    blobs, size_px = np.zeros(frame.shape, np.float32), frame.log_uniform(2, 8)
    nearest_m, span = typical_m(frame) * frame.log_uniform(0.25, 1.2), frame.log_uniform(3, 15)
    for pixel in rng.choice(pixels, min(math.ceil(frame.log_uniform(0.03, 0.6) * len(pixels) / size_px**2 / 3), 400)):
        axes = (size_px * np.exp(rng.normal(0, 0.45) + rng.normal(0, 0.25, 2)) * (1.2, 0.8)).round().astype(int)
        row, column = divmod(int(pixel), frame.shape[1])
        cv2.ellipse(blobs, (column, row), axes.tolist(), 0, 0, 360, (nearest_m / rng.uniform(1 / span, 1),), -1)
    if frame.chance(0.6):  # on a regular texture, neighbours make the same mistake
        smooth = nearest_m * span ** (0.5 + 0.25 * frame.noise(frame.log_uniform(12, 40)))
        blobs = np.where(blobs > 0, blobs * (smooth / (blobs + 1e-6)) ** rng.uniform(0.3, 1), 0)
    np.copyto(frame.measured, blobs, where=within & frame.frayed((blobs > 0).view(np.uint8), rng.uniform(0, 2)))


def in_dots(frame: Exposure) -> Array:
    """The dots or patches in which a dark surface is still measured."""
    return ragged_patches(frame.shape, frame.log_uniform(0.005, 0.4), frame.log_uniform(1, 12), frame.rng)


def drop_outs(frame: Exposure) -> None:
    """Holes that hide nothing."""
    rng, hole = frame.rng, np.zeros(frame.shape, np.uint8)
    if frame.chance(0.4):  # shaped by another scene, and bent
        other = np.ascontiguousarray((frame.measured == 0)[::-1, ::-1]).view(np.uint8)
        rows, columns = np.indices(frame.shape, np.float32)
        if other.mean() < 0.35:
            hole = cv2.remap(other, columns + 4 * frame.noise(24), rows + 4 * frame.noise(24), cv2.INTER_NEAREST)
    if frame.chance(0.15):
        hole |= ragged_patches(frame.shape, rng.uniform(0.03, 0.5), frame.log_uniform(4, 14), rng) & (
            frame.noise(150) > rng.uniform(-1, 1)
        )
    for _ in range(rng.integers(1, 4) * frame.chance(0.4)):
        hole |= frame.frayed(silhouettes.body(frame, (18, 110)), rng.uniform(0, 5))
    if frame.chance(0.3):  # a corner or a slanted margin, as registration and lenses leave
        corner = np.array([rng.choice([0, side]) for side in frame.shape[::-1]])
        legs = (np.array(frame.shape[::-1]) - 2 * corner) * rng.permutation(
            [rng.uniform(0.1, 0.5), rng.uniform(0.2, 2)]
        )
        cv2.fillConvexPoly(hole, np.array([corner, *(corner + np.diag(legs))], np.int32), 1)
    for _ in range(rng.integers(2, 10) * frame.chance(0.6)):
        start, size = np.array(frame.place()), rng.permutation([rng.integers(1, 9), rng.integers(2, 60)])
        if frame.chance(0.7):
            size = rng.integers(6, 24, 2) if frame.chance(0.15) else size
            cv2.rectangle(hole, start.tolist(), (start + size).tolist(), 1, -1)
        else:
            cv2.line(hole, start.tolist(), (start + rng.integers(-60, 60, 2)).tolist(), 1, int(size.min()))
    frame.measured[hole > 0] = 0
    if frame.chance(0.02):  # a sensor of dots
        frame.measured[rng.random(frame.shape) > frame.log_uniform(0.005, 0.3)] = 0


def spoil_colour(frame: Exposure, most_slip_px: float = 10) -> None:
    rng = frame.rng
    if frame.chance(0.5):
        slip_px = most_slip_px * (frame.log_uniform(0.05, 0.3) if frame.chance(0.8) else rng.uniform(0.3, 1))
        frame.rgb = moved(frame.rgb, rng.normal(0, slip_px), rng.normal(0, slip_px / 2))
    frame.rgb = cv2.transform(frame.rgb, rng.permutation(np.eye(3)))
    if frame.chance(0.1):
        grain = frame.grain(3) * rng.uniform(0.3, 3)
        frame.rgb = (frame.rgb * frame.log_uniform(0.02, 0.4) + grain).round()
    frame.rgb = frame.rgb.clip(0, 255)


def add_faults(frame: Exposure) -> None:
    if frame.contour.any() and frame.chance(0.09):  # real frames have no contours to go with its own
        hang_poster(frame)
    reshape(frame)
    if frame.chance(0.3):
        roughen(frame)
    if frame.chance(0.75):
        cast_shadows(frame, (6, 90))
    if frame.chance(0.2):
        add_flying_pixels(frame)
    drop_outs(frame)
    if frame.chance(0.2):
        add_ghosts(frame)
    if frame.chance(0.1):
        add_false_matches(frame, frame.measured == 0, frame.log_uniform(1e-4, 2e-3))
    spoil_colour(frame)
