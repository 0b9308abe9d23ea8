"""Things that leave only a hole: obstacles inside the minimum range, black or glass objects, and ditches.

Nothing measured says how far they are, so the right answer is a high uncertainty.
"""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.cells import grown
from depth_completion_ros.simulation.exposure import Exposure, moved

# Their true depth is set to this share of the nearest surface's, by which the loss knows them.
UNSEEN_DEPTH = 0.25


def bars(frame: Exposure, wide: bool = False) -> Array:
    """Posts, legs, rails and wires, which mostly run out of the image."""
    rng, mask = frame.rng, np.zeros(frame.shape, np.uint8)
    angle = rng.choice([math.pi / 2, 0, rng.uniform(0, math.pi)], p=[0.55, 0.25, 0.2]) + rng.normal(0, 0.05) * (
        frame.chance(0.7)
    )
    along, across = np.array([math.cos(angle), math.sin(angle)]), np.array([-math.sin(angle), math.cos(angle)])
    width = rng.uniform(60, 250) if wide else frame.log_uniform(4, 55)
    for _ in range(rng.integers(1, 4) if width < 20 else 1):
        centre, back = np.array(frame.place()), 2000 if frame.chance(0.65) else rng.uniform(20, 120)
        ends = centre + 2000 * along * (side := rng.choice([-1, 1])), centre - back * along * side
        corners = [ends[0], ends[0] + width * across, ends[1] + width * across, ends[1]]
        cv2.fillConvexPoly(mask, np.rint(np.array(corners) - width / 2 * across).astype(np.int32), 1)
    return mask


def at_the_border(frame: Exposure, width: float) -> Array:
    """Something that reaches in from one side, and so leaves a hole like an empty margin."""
    rng, mask = frame.rng, np.zeros(frame.shape, np.uint8)
    turned = np.rot90(mask, int(rng.integers(4)))
    rows, columns = np.indices(turned.shape, sparse=True)
    turned[columns < width + rng.normal(0, 0.15) * frame.chance(0.6) * (rows - rng.integers(len(turned)))] = 1
    return mask


def body(frame: Exposure) -> Array:
    """A few rounded and angular parts that hang together."""
    rng, mask = frame.rng, np.zeros(frame.shape, np.uint8)
    centre, size = np.array(frame.place(), float), frame.log_uniform(18, 75)
    for _ in range(rng.integers(1, 4)):
        box = (tuple(centre), (size * rng.uniform(0.4, 1), size * rng.uniform(0.7, 2)), rng.normal(0, 40))
        if frame.chance(0.5):
            cv2.ellipse(mask, box, 1, -1)  # type: ignore[call-overload]
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), 1)  # type: ignore[arg-type]
        centre = centre + rng.normal(0, size / 3, 2)
    return mask


def lose(frame: Exposure, hole: Array, thing: Array) -> None:
    seen = frame.truth[frame.truth > 0]
    frame.truth[thing] = UNSEEN_DEPTH * (np.quantile(seen[::7], 0.01) if len(seen) else 1.0)
    frame.measured[hole] = 0


def add_obstacle(frame: Exposure) -> None:
    """Too near, too dark or too deep. The colour camera stands aside, and sees a near thing in another place."""
    rng, wide = frame.rng, frame.chance(0.07)
    kind, width = rng.choice(["bars", "border", "body"], p=[0.5, 0.33, 0.17]), rng.uniform(10, 90)
    mask = bars(frame, wide) if kind == "bars" else body(frame) if kind == "body" else at_the_border(frame, width)
    hole = frame.frayed(mask, rng.uniform(1, 3) * frame.chance(0.45))
    parallax_px = {"bars": 45, "border": width / 2, "body": 16}[kind]
    aside = rng.choice([-1, 1]) * frame.log_uniform(2, parallax_px) * frame.chance(0.6)
    opacity = cv2.blur(moved(mask, aside, rng.normal(0, 0.1) * aside).astype(np.float32), (rng.integers(1, 8),) * 2)
    grey = rng.uniform(0, 50) if frame.chance(0.3) else rng.uniform(0, 255)
    colour = (grey + rng.uniform(-1, 1, 3) * grey * rng.random()).clip(0, 255)
    if frame.chance(0.5):
        colour = colour * (1 + 0.25 * rng.random() * frame.noise(frame.log_uniform(4, 80)))[..., None]
    if kind != "bars" or frame.chance(0.8):  # else it has the background's colour, and only its shape tells
        frame.paint(colour, opacity)
    frame.contour[hole] = 0
    lose(frame, hole, hole)
    if frame.chance(0.3):  # its shadow, beside it
        frame.measured[moved(hole.view(np.uint8), rng.uniform(-40, 40), 0) > 0] = 0
    if frame.chance(0.9 if wide else 0.25):
        add_false_matches(frame, hole, frame.log_uniform(3e-4, 8e-3))


def add_glass(frame: Exposure) -> None:
    """A bottle or a tumbler shows by its rim and highlights. Parts of it return nothing, the rest what lies behind."""
    rng, mask = frame.rng, body(frame)
    rim = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((rng.integers(2, 5),) * 2, np.uint8))
    glints = np.abs(frame.noise(frame.log_uniform(5, 20))) < 0.15
    frame.paint(np.full(3, rng.uniform(120, 255)), mask * (rng.uniform(0.05, 0.3) + 0.4 * glints).astype(np.float32))
    frame.paint(np.full(3, rng.uniform(0, 255)), rim * (0.4 + 0.2 * frame.noise(8)).clip(0, 1))
    hole = frame.frayed(grown(mask, 2).view(np.uint8), 4) & (frame.noise(16) > rng.uniform(-2, 0))
    lose(frame, hole, hole & (mask > 0))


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
