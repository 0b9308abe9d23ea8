"""A guess for `dense` beyond the scan: the floor goes on below it, walls go on upwards, and the sky is far away."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.geometry.spherical import cartesian
from depth_completion_ros.scans.gate import UNCERTAIN, UNSUPPORTED
from depth_completion_ros.scans.layout import Layout
from depth_completion_ros.scans.rays import RangeImage, Rays

COLUMNS = 720
AZIMUTHS = np.linspace(-math.pi, math.pi, COLUMNS, endpoint=False, dtype=f32)
AZIMUTH_STEP = math.tau / COLUMNS
# Closest near the horizon, where a floor's range changes the fastest.
ELEVATIONS = np.radians(np.sinh(np.linspace(-1, 1, 120) * 2) * 89 / math.sinh(2)).astype(f32)
# A guess stands for the columns within this share of its angle from the scan, in these steps, and is blurred a little.
FADE, WIDTHS, BLUR = 0.4, (1, 3, 7, 15), 0.25
# A return is on a level surface if the height changes by under this share of what it would on a wall. Near the
# horizon, the two look alike.
LEVEL_WITHIN, FLATTEST = 0.7, math.radians(2)
# A floor or a ceiling is no steeper than this, its returns lie this close to it, so many of the columns end on it,
# and at most so many for each of those end beyond it.
STEEPEST_FLOOR, ON_THE_FLOOR_M, LEAST_FLOOR_SHARE, BEYOND = 0.35, 0.12, 0.1, 0.6
# Where no floor shows, it is this many times as far down as the lowest returns.
UNSEEN_FLOOR = 1.1
# The sky is this many times as far as the farthest returns. It takes an empty band this high to show it, and it fades
# in over this angle, because far or dark objects return only here and there.
SKY_DISTANCE, LEAST_SKY, SKY_FADE, SKY_STEPS = 2.0, math.radians(1.5), math.radians(8), 4
TAKEOVER, PATTERNS_SWELL = math.radians(3), math.radians(30)
# Returns that are nearer than this, and than this share of the usual range, are taken for the robot itself.
# Less of it lies above the scanner.
OWN_BODY_M, OWN_BODY_SHARE, ABOVE_THE_BODY = 2.5, 0.3, 0.4
PLANE_SAMPLES = np.random.default_rng(0).random((40, 3))


class Edge(NamedTuple):
    """For each column: whether it has a return, its outermost as [3, W], and whether that is on a level surface."""

    is_seen: Array
    points: Array
    elevation: Array
    is_level: Array


def edge_of(layout: Layout, outwards: int, nearest_m: float = 0.0) -> Edge:
    """`outwards` is -1 for the scan's lower edge, and 1 for its upper. Nearer returns are left out."""
    grid, (height, width) = layout.grid, layout.grid.shape
    x = np.rint(grid.place(AZIMUTHS, np.zeros_like(AZIMUTHS))[0]).astype(np.intp)
    columns = x % width if grid.wraps else x.clip(0, width - 1)
    held = (layout.has_return & ~layout.is_void & (layout.cells[0] > nearest_m))[:, columns]
    row = held.argmax(0) if outwards < 0 else height - 1 - held[::-1].argmax(0)
    # A few degrees further in, so that noise is no slope.
    step = max(1, round(math.radians(2) / quantile(layout.rows[2], 0.5)))
    outer, inner = (layout.cells[:, rows.clip(0, height - 1), columns] for rows in (row, row - outwards * step))
    points, further_in = (cartesian(AZIMUTHS, cells[3], cells[0]) for cells in (outer, inner))
    # On a wall the height would change by this much, and on a floor not at all.
    on_a_wall = np.hypot(*points[:2]) * np.abs(np.tan(outer[3]) - np.tan(inner[3]))
    is_level = (np.abs(further_in[2] - points[2]) < LEVEL_WITHIN * on_a_wall) & (inner[3] * outwards > FLATTEST)
    is_seen = held.any(0) & (grid.wraps | (x == columns))
    return Edge(is_seen, points, outer[3], is_level & is_seen)


def level_plane(edge: Edge) -> Array | None:
    """The plane that most level returns lie on, as a vector whose product with a ray is its inverse range."""
    points = edge.points[:, edge.is_level].T.astype(float)
    if len(points) < max(LEAST_FLOOR_SHARE * np.count_nonzero(edge.is_seen), 6):
        return None
    design = np.column_stack([points[:, :2], np.ones(len(points))])
    # The ridge levels a plane whose returns lie along one line.
    ridge = np.diag([1.0, 1.0, 0.0])
    samples = (PLANE_SAMPLES * len(points)).astype(np.intp)
    normal_matrices = design[samples].transpose(0, 2, 1) @ design[samples] + 0.1 * ridge
    planes = np.linalg.solve(normal_matrices, design[samples].transpose(0, 2, 1) @ points[samples, 2:])[..., 0]
    fits = np.abs(planes @ design.T - points[:, 2]) < ON_THE_FLOOR_M
    on_it = fits[fits.sum(1).argmax()]
    if not on_it.any():
        return None
    *slopes, height = np.linalg.solve(design[on_it].T @ design[on_it] + 10 * ridge, design[on_it].T @ points[on_it, 2])
    is_likely = math.hypot(*slopes) < STEEPEST_FLOOR and height * points[0, 2] > 0
    plane = np.array([-slopes[0], -slopes[1], 1], f32) / f32(height)
    # A table is level too, but much lies beyond it.
    beyond_it = np.count_nonzero(plane @ edge.points[:, edge.is_seen] > 1.25)
    return plane if is_likely and beyond_it < BEYOND * np.count_nonzero(on_it) else None


def faded(values: Array, is_seen: Array, away: Array) -> Array:
    """A value for each column as an image. The farther `away` from the scan, the more columns it stands for."""
    values = np.interp(AZIMUTHS, AZIMUTHS[is_seen], values[is_seen], period=math.tau).astype(f32)
    profiles = [values]
    for width in WIDTHS:
        # Thin objects end, and wide ones keep their sides.
        values = median_filter(values, 2 * width + 1, mode="wrap")
        profiles.append(gaussian_filter1d(values, BLUR * width, mode="wrap"))
    level = np.log2(1 + np.maximum(away, 0) * f32(FADE / AZIMUTH_STEP))
    columns = np.tile(np.arange(COLUMNS, dtype=f32), (len(level), 1))
    return cv2.remap(np.stack(profiles), columns, level, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def beyond(edge: Edge, outwards: int, floor: Array | None) -> tuple[Array, Array]:
    """Inverse range all round, and how far beyond this edge each sample lies."""
    away = (ELEVATIONS[:, None] - edge.elevation) * f32(outwards)
    # Far from the scan, a column's own edge matters no more than its neighbours'.
    log_reach = faded(np.log(np.hypot(*edge.points[:2]) + 1e-6), edge.is_seen, away)
    inverse_range = np.cos(ELEVATIONS)[:, None] * np.exp(-log_reach)
    if floor is not None:
        level = floor[0] * np.cos(AZIMUTHS) + floor[1] * np.sin(AZIMUTHS)
        on_floor = np.cos(ELEVATIONS)[:, None] * level + np.sin(ELEVATIONS)[:, None] * floor[2]
        # Where the ground at the edge lies off the plane, it comes back to it slowly.
        share = np.maximum(floor @ edge.points, 0.1)
        off = np.where(edge.is_level | (share > 1), -np.log(share).clip(-0.5, 0.5), 0)
        inverse_range = np.maximum(inverse_range, on_floor * np.exp(faded(off, edge.is_seen, away)))
    return inverse_range, away


def share_of_sky(layout: Layout, upper: Edge) -> Array:
    """From 0 to 1. It grows with the distance from the returns, over those columns whose highest rays had none."""
    gap, grid = float(layout.rows[1, layout.grid.top_ring, 0]), layout.grid
    highest = np.where(upper.is_seen, upper.elevation, f32(-2))
    top = grid.elevations[grid.top_ring]
    if grid.ring_steps is None:  # the pattern's edge may rise and fall, but only slowly
        top, gap = -widened(-widened(highest, PATTERNS_SWELL), PATTERNS_SWELL), 4 * gap
    is_open = highest < top - max(1.5 * gap, LEAST_SKY)
    if not is_open.any():
        return np.zeros(1, f32)
    # An object that reaches the top goes on upwards.
    skyline = np.where(is_open, highest + gap, f32(2))
    sky = np.zeros((len(ELEVATIONS), COLUMNS), f32)
    for angle in np.linspace(SKY_FADE / SKY_STEPS, SKY_FADE, SKY_STEPS).tolist():
        sky += ELEVATIONS[:, None] > widened(skyline, angle) + angle
    return cv2.blur(sky / SKY_STEPS, (3, 3))


def widened(profile: Array, angle: float) -> Array:
    """The greatest of the columns within this angle."""
    return np.asarray(maximum_filter1d(profile, 2 * round(angle / AZIMUTH_STEP) + 1, mode="wrap"))


def takeover(edges: tuple[Edge, Edge], gap: float) -> Array:
    """From 0 near any return, where the network's guess is the better one, to 1."""
    reach = max(TAKEOVER, gap)
    lowest, highest = (
        sign * widened(np.where(edge.is_seen, sign * edge.elevation, f32(-9)), reach)
        for sign, edge in zip((-1, 1), edges, strict=True)
    )
    away = np.maximum(lowest - ELEVATIONS[:, None], ELEVATIONS[:, None] - highest)
    return np.asarray((away * f32(1 / reach) - 0.5).clip(0, 1), f32)


def extrapolate(layout: Layout) -> tuple[RangeImage, Array] | None:
    """The whole sphere, with a label of `UNSUPPORTED` within the scan, and its `takeover`. None without a surface."""
    body_m = min(OWN_BODY_M, OWN_BODY_SHARE * quantile(layout.cells[0, :, ::5], 0.5))
    lower, upper = edge_of(layout, -1, body_m), edge_of(layout, 1, body_m * ABOVE_THE_BODY)
    if not lower.is_seen.any():
        return None
    floor, lowest_m = level_plane(lower), quantile(lower.points[2, lower.is_seen], 0.02)
    if floor is None and lowest_m < -0.01:
        floor = np.array([0, 0, 1 / (UNSEEN_FLOOR * lowest_m)], f32)
    (below, under), (above, over) = beyond(lower, -1, floor), beyond(upper, 1, level_plane(upper))
    far = f32(1 / (SKY_DISTANCE * quantile(layout.cells[0, :, ::5], 0.99)))
    sky = share_of_sky(layout, upper)
    above = np.exp(np.log(np.maximum(above, far)) * (1 - sky) + np.log(far) * sky)
    if floor is not None:  # which goes on to the horizon
        above = np.maximum(above, np.minimum(below, np.sin(ELEVATIONS)[:, None] * floor[2]))
    is_below = np.where(lower.is_seen, under > over, ELEVATIONS[:, None] < 0)
    inverse_range = np.maximum(np.where(is_below, below, above), far).astype(f32)
    label = np.where((under > 0) | (over > 0) | ~lower.is_seen, UNCERTAIN, UNSUPPORTED).astype(np.int8)
    range_image = RangeImage(Rays(inverse_range, inverse_range, label), ELEVATIONS, ELEVATIONS, AZIMUTHS, AZIMUTHS)
    return range_image, takeover((edge_of(layout, -1), upper), quantile(layout.rows[2], 0.5))
