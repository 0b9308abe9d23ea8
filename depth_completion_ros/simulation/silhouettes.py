"""Outlines of objects, as uint8 masks. Harmless holes get the same ones, so that a shape alone clears no hole."""

import math

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.recordings.datasets.holes import ragged_patches
from depth_completion_ros.simulation.exposure import Exposure


def own_axes(frame: Exposure) -> tuple[Array, Array]:
    """Each pixel's place across and along an object that lies anywhere, and often upright or level."""
    rng, (column, row) = frame.rng, frame.place()
    angle = rng.integers(4) * math.pi / 2 + rng.choice([0, 0.05, 1], p=[0.3, 0.25, 0.45]) * rng.normal()
    y, x = np.indices(frame.shape, np.float32, sparse=True)
    x, y, cos, sin = x - column, y - row, math.cos(angle), math.sin(angle)
    return x * cos + y * sin, y * cos - x * sin


def body(frame: Exposure, sizes_px: tuple[float, float] = (8, 70)) -> Array:
    """A few rounded and angular parts that hang together."""
    rng, mask = frame.rng, np.zeros(frame.shape, np.uint8)
    centre, size = np.array(frame.place(), float), frame.log_uniform(*sizes_px)
    for _ in range(rng.integers(1, 4)):
        box = (tuple(centre), (size * rng.uniform(0.4, 1), size * rng.uniform(0.7, 2)), rng.normal(0, 40))
        if frame.chance(0.5):
            cv2.ellipse(mask, box, 1, -1)  # type: ignore[call-overload]
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), 1)  # type: ignore[arg-type]
        centre = centre + rng.normal(0, size / 3, 2)
    return mask


def block(frame: Exposure) -> Array:
    """A box or an oval, mostly a small one."""
    (across, along), half = own_axes(frame), 2.3 * 20 ** (frame.rng.random() ** 1.7)
    distance = np.maximum if frame.chance(0.6) else np.hypot
    return np.asarray(distance(np.abs(across), np.abs(along) / frame.log_uniform(1, 3)) < half).view(np.uint8)


def bar(frame: Exposure) -> Array:
    """A post, a leg, a wire or a bent cable, which runs out of the image at one end or both."""
    (across, along), half = own_axes(frame), frame.log_uniform(0.55, 18)
    if frame.chance(0.2):
        across = across + frame.rng.uniform(3, 25) * np.sin(along / frame.log_uniform(25, 80))
    return np.asarray((np.abs(across) < half) & ((along > 0) | frame.chance(0.5))).view(np.uint8)


def hand(frame: Exposure) -> Array:
    """A palm with fingers, a fork or a rake."""
    rng, (across, along), pitch, count = frame.rng, own_axes(frame), frame.log_uniform(4, 30), frame.rng.integers(2, 8)
    half, length = pitch * count / 2, pitch * rng.uniform(1.5, 6)
    fanned = across / (1 + along.clip(0) / length * rng.uniform(0, 0.6) * frame.chance(0.5))
    fingers = (np.abs(fanned) < half) & (along > 0) & (along < length) & (fanned / pitch % 1 < rng.uniform(0.35, 0.8))
    palm = (np.abs(across) < half) & (along <= 0) & (along > -half * rng.uniform(0.2, 2))
    if frame.chance(0.5):
        palm = np.hypot(across, along) < half
    arm = (np.abs(across) < half * rng.uniform(0.3, 0.8)) & (along < 0) & frame.chance(0.4)
    return np.asarray(fingers | palm | arm).view(np.uint8)


def hoop(frame: Exposure) -> Array:
    """A ring or a frame, or a part of one."""
    (across, along), radius = own_axes(frame), frame.log_uniform(8, 70)
    distance = (np.maximum if frame.chance(0.5) else np.hypot)(np.abs(across), np.abs(along))
    ring = np.abs(distance - radius) < frame.log_uniform(2, max(radius / 2, 3))
    return np.asarray(ring & ((across + along < 0) | frame.chance(0.6))).view(np.uint8)


def margin(frame: Exposure) -> Array:
    """Something that reaches in from one side or corner."""
    rng, mask = frame.rng, np.zeros(frame.shape, np.uint8)
    turned = np.rot90(mask, int(rng.integers(4)))
    rows, columns = np.indices(turned.shape, sparse=True)
    rows = rows - rng.integers(len(turned))
    slope = rng.choice([0, 0.1, 0.7], p=[0.35, 0.35, 0.3]) * rng.normal()
    length = frame.log_uniform(6, 70) if frame.chance(0.3) else np.inf
    turned[(columns < frame.log_uniform(1.3, 55) + slope * rows) & (np.abs(rows) < length)] = 1
    return mask


def blotches(frame: Exposure) -> Array:
    size_px = frame.log_uniform(22, 90)
    return ragged_patches(frame.shape, frame.log_uniform(0.015, 0.2), size_px, frame.rng).view(np.uint8)
