"""Textures for surfaces: prints, labels, tiles and boards, with edges as strong as any object's."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.recordings.datasets.holes import smooth_noise
from depth_completion_ros.simulation.rng import Rng

SIDE = 256


def any_colour(rng: Rng) -> tuple[float, ...]:
    grey, saturation = rng.uniform(10, 245), 200 * rng.random() ** 2
    return tuple(grey + rng.either_way(saturation) for _ in range(3))


def texture(rng: Rng) -> Array:
    """uint8 [SIDE, SIDE, 3]. Shapes of all sizes that cover each other have the statistics of a photograph."""
    image = np.empty((SIDE, SIDE, 3), np.uint8)
    image[:] = np.clip(any_colour(rng), 0, 255)
    if rng.chance(0.35):  # tiles or boards, with their joints
        joint, width = any_colour(rng), rng.randint(1, 3)
        for turned in (image, image.transpose(1, 0, 2)):
            turned[np.arange(SIDE) % rng.choice([16, 32, 64, 128, 256]) < width] = np.clip(joint, 0, 255)
    else:
        for size in sorted((rng.log_uniform(2, 90) for _ in range(round(rng.log_uniform(6, 120)))), reverse=True):
            x, y, kind, colour = rng.randrange(SIDE), rng.randrange(SIDE), rng.random(), any_colour(rng)
            far = (x + round(rng.either_way(2 * size)), y + round(rng.either_way(2 * size)))
            if kind < 0.3:
                axes = (round(size), round(size * rng.random()))
                cv2.ellipse(image, (x, y), axes, rng.uniform(0, 180), 0, 360, colour, -1)
            elif kind < 0.6:
                cv2.rectangle(image, (x, y), far, colour, -1)
            elif kind < 0.8:
                cv2.line(image, (x, y), far, colour, rng.randint(1, 4))
            else:
                cv2.putText(image, f"{rng.getrandbits(24):X}", (x, y), rng.randrange(8), size / 40 + 0.3, colour, 2)
    grain = smooth_noise(image.shape[:2], rng.log_uniform(1.5, 30), np.random.default_rng(rng.getrandbits(32)))
    return (image * (1 + grain[..., None] * np.float32(rng.uniform(0, 0.15)))).clip(0, 255).astype(np.uint8)
