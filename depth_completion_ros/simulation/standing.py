"""Objects that are painted into a frame where they can stand, so that any floor or table, real or not, has some."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.masks import grown, square
from depth_completion_ros.simulation.exposure import Exposure

# A usual focal length, in image widths.
FOCAL = 0.7


def foothold(frame: Exposure) -> tuple[int, int, float] | None:
    """The column and row of a place on a level surface, and the camera's pitch down, which its horizon gives."""
    height, width = frame.shape
    rows, columns = frame.rng.integers((height // 3, 0), (height - 6, width), (40, 2)).T
    above, own, below = (1 / (frame.truth[rows + step, columns] + 1e-9) for step in (-5, 0, 5))
    rise = below - above
    is_level = (own < 1e6) & (rise > 5 * own / height) & (np.abs(above + below - 2 * own) < 0.3 * rise)
    if not is_level.any():
        return None
    first = int(is_level.argmax())
    horizon = rows[first] - 10 * own[first] / rise[first]
    return int(columns[first]), int(rows[first]), math.atan((height / 2 - horizon) / (FOCAL * width))


def outline(frame: Exposure, column: int, row: int) -> tuple[Array, Array]:
    """A box, a post, a figure or a board on legs, and its largest part alone. Both are uint8 masks."""
    rng, (whole, body) = frame.rng, np.zeros((2, *frame.shape), np.uint8)
    tall = frame.log_uniform(0.1, 0.85) * frame.shape[0]
    half = np.clip(tall * frame.log_uniform(0.02, 0.8), 2, 0.17 * frame.shape[1])
    legs, lean = tall * rng.uniform(0.2, 0.6) * frame.chance(0.4), rng.normal(0, 3)

    def part(mask: Array, across: float, bottom: float, top: float, half_width: float, is_round: bool) -> None:
        box = (column + across, row - (bottom + top) / 2), (2 * half_width, top - bottom), lean
        if is_round:
            cv2.ellipse(mask, box, 1, -1)  # type: ignore[call-overload]
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).round().astype(np.int32), 1)  # type: ignore[arg-type]

    part(body, 0.0, legs, tall, float(half), frame.chance(0.15))
    leg = max(half * frame.log_uniform(0.06, 0.4), 1.5)
    for across in ([0.0] if frame.chance(0.5) else [leg - half, half - leg]) * (legs > 0):
        part(whole, float(across), 0, (legs + tall) / 2, float(leg), False)
    if frame.chance(0.25):  # a head, or a bottle's neck
        part(
            whole, 0.0, 0.9 * tall, tall * rng.uniform(1.1, 1.3), float(half) * rng.uniform(0.3, 0.6), frame.chance(0.5)
        )
    return whole | body, body


def paint_plain(frame: Exposure, mask: Array) -> None:
    rng = frame.rng
    colour = rng.uniform(15, 235) * (1 + rng.uniform(-0.5, 0.5, 3) * rng.random()).astype(np.float32)
    shading = 1 + frame.log_uniform(0.003, 0.15) * frame.noise(frame.log_uniform(10, 100))
    frame.paint(colour * shading[..., None] + 2 * frame.grain(3), frame.softened(mask))


def add_panel(frame: Exposure) -> Array:
    """It lies flat on the background, as a door does, and only seems to stand on the object that hides its foot."""
    truth = frame.truth
    tops = np.flatnonzero((truth[:-3] > 1.15 * truth[3:]) & (truth[3:] > 0))
    if not len(tops):
        return np.zeros(frame.shape, bool)
    row, column = divmod(int(frame.rng.choice(tops)), frame.shape[1])
    mask = (outline(frame, column, row + 15)[0] > 0) & (truth > 1.12 * truth[row + 3, column])
    if frame.chance(0.6):
        paint_plain(frame, mask)
    return np.asarray(mask)


def add_standing_object(frame: Exposure) -> tuple[Array, Array]:
    """It is measured. Gives its mask, and that of a part which may be lost alone: a leg, or a screen in its frame."""
    rng, (height, width) = frame.rng, frame.shape
    if not (place := foothold(frame)):
        return np.zeros(frame.shape, bool), np.zeros(frame.shape, bool)
    column, row, pitch = place
    whole, body = outline(frame, column, row)
    y, x = np.indices(frame.shape, np.float32, sparse=True)
    # Inverse depth is linear across an upright plane.
    upright = 1 - math.tan(min(pitch, 0.8)) * (y - height / 2) / (FOCAL * width)
    turned = 1 + rng.normal(0, 0.3) * (x - column) / (FOCAL * width)
    depth_m = frame.truth[row, column] * upright[row] / (upright * turned).clip(0.2).astype(np.float32)
    mask = (whole > 0) & ((depth_m < 1.03 * frame.truth) | (frame.truth == 0))
    part = mask & (cv2.erode(body, square(2 * int(rng.integers(2, 9)) + 1)) > 0 if frame.chance(0.65) else body == 0)
    for painted in (mask, part)[: 1 + frame.chance(0.5)]:
        paint_plain(frame, painted)
    frame.truth[mask] = frame.measured[mask] = depth_m[mask]
    if frame.contour.any():
        frame.contour[mask] = 0
        frame.contour[grown(mask, 1) & grown(~mask, 1)] = 1
    return mask, part
