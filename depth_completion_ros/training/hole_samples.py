"""What the hole network trains on, and what it minimises."""

from typing import NamedTuple

import cv2
import numpy as np
import torch.nn.functional as F
from torch import Tensor, from_numpy

from depth_completion_ros.base.masks import grown, share_around
from depth_completion_ros.images.measurements import NO_COLOUR
from depth_completion_ros.networks.holes import HoleNet
from depth_completion_ros.recordings.datasets.example import Example
from depth_completion_ros.simulation.exposure import Exposure
from depth_completion_ros.simulation.unseen import add_holes_and_objects
from depth_completion_ros.training.config import Augmentation, Loss


class HoleSample(NamedTuple):
    """Images of [C, H, W]. `rgb` is in bytes. The last two have half the size, and a channel for each output."""

    measured: Tensor
    rgb: Tensor
    hidden: Tensor
    weight: Tensor


def make_hole_sample(example: Example, settings: Augmentation, rng: np.random.Generator) -> HoleSample:
    assert example.measured is not None and example.rgb is not None
    contour = np.zeros(example.truth.shape) if example.contour is None else example.contour
    images = [image.astype(np.float32) for image in (example.measured, example.truth, contour, example.rgb)]
    if settings.flip and rng.random() < 0.5:
        images = [cv2.flip(image, 1) for image in images]
    frame = Exposure(*images, rng)  # type: ignore[call-arg, arg-type]
    hidden, known, false = add_holes_and_objects(frame)
    if rng.random() < settings.no_colour_chance:
        frame.rgb[:] = NO_COLOUR
    # A weight that only the input decides keeps the answer a probability. Large holes would drown the small ones.
    empty = frame.measured == 0
    holes_around = share_around(empty, 21)
    hole_weight = known * np.where(empty, 1 / (0.25 + holes_around), np.float32(0.05))
    match_weight = ~empty * (0.05 + 4 * holes_around**2)
    false_share, *weights = (
        cv2.resize(image.astype(np.float32), None, fx=0.5, fy=0.5)
        for image in (false * match_weight, hole_weight, match_weight)
    )
    labels = np.stack([grown(hidden, 1)[::2, ::2], false_share / (weights[1] + 1e-6)], dtype=np.float32)
    return HoleSample._make(
        map(from_numpy, (frame.measured[None], frame.rgb.transpose(2, 0, 1), labels, np.stack(weights)))
    )


def hole_loss(network: HoleNet, batch: HoleSample, _settings: Loss) -> tuple[Tensor, Tensor]:
    logit = network.logit(batch.measured, batch.rgb / 255)
    outputs = logit.shape[1]
    cost = F.binary_cross_entropy_with_logits(logit, batch.hidden[:, :outputs], batch.weight[:, :outputs])
    return 10 * outputs * cost, logit.sigmoid()
