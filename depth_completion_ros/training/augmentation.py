"""From a dataset's example to a training sample: sparsify, disturb, crop and flip."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, from_numpy

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.measurements import NO_COLOUR
from depth_completion_ros.recordings.datasets.example import Example
from depth_completion_ros.recordings.datasets.holes import ragged_patches, smooth_noise, surface_labels
from depth_completion_ros.recordings.datasets.nyu import sample_points
from depth_completion_ros.simulation.camera_faults import add_faults
from depth_completion_ros.simulation.exposure import Exposure
from depth_completion_ros.simulation.lost_surfaces import add_lost_surfaces
from depth_completion_ros.simulation.scan_patterns import rings_in_image
from depth_completion_ros.training.config import Augmentation

GRID_CHANCE = 0.15


class Sample(NamedTuple):
    """Tensors of [C, H, W], or [B, C, H, W] in a batch. `rgb` is in 0..1."""

    measured: Tensor
    truth: Tensor
    contour: Tensor
    rgb: Tensor
    focal_px: Tensor


def sparsify(example: Example, settings: Augmentation, rng: np.random.Generator) -> Array:
    truth = example.truth
    if settings.sparsify == "points":
        return sample_points(truth, settings.points, rng)
    if settings.sparsify == "bernoulli" or (settings.sparsify == "either" and rng.random() < 0.5):
        return np.asarray(truth * (rng.random(truth.shape) < rng.uniform(0.02, 0.1)))
    steps_deg = rng.choice([0.2, 0.4, 0.4, 0.7, 1.33, 2.0]), rng.uniform(0.1, 0.35)
    return np.asarray(truth * rings_in_image(truth.shape, example.focal_px, *steps_deg))


def thinned(measured: Array, spacing_px: tuple[float, float], rng: np.random.Generator) -> Array:
    """Points a random distance apart: scattered, or from a dense image now and then on a slanted grid."""
    spacing = math.exp(rng.uniform(*np.log(spacing_px)))
    pixels = np.flatnonzero(measured > 0)
    if 2 * len(pixels) > measured.size and rng.random() < GRID_CHANCE:
        stretch = rng.uniform(0.7, 1.6)
        row_step, column_step = max(1, round(spacing * stretch)), max(1, round(spacing / stretch))
        rows, columns = np.divmod(pixels, measured.shape[1])
        stagger = rows // row_step * rng.integers(column_step) * (rng.random() < 0.5)
        pixels = pixels[(rows % row_step == row_step // 2) & ((columns + stagger) % column_step == 0)]
    elif len(pixels):
        # At most a third, which breaks up scan lines.
        count = min(int((pixels[-1] - pixels[0]) / spacing**2), len(pixels) // 3)
        pixels = rng.choice(pixels, count, replace=False)
    sparse = np.zeros(measured.shape, np.float32)
    sparse.flat[pixels] = measured.flat[pixels]
    return sparse


def disturb(measured: Array, settings: Augmentation, rng: np.random.Generator) -> Array:
    """Drop-out, intensity drop-off and noise, on the measured pixels alone."""
    pixels = np.flatnonzero(measured > 0)
    depth = measured.ravel()[pixels]
    kept = np.ones(len(depth))
    if rng.random() < settings.dropout_chance:
        least = 1 - settings.dropout_max
        kept *= rng.uniform(least, 1) if settings.dropout_spread == "uniform" else least ** rng.random()
    if settings.intensity_drop_off:
        # CARLA's model: intensity fades by 0.004 a metre, and returns under 0.8 may be lost.
        kept *= 1 - settings.intensity_drop_off * np.maximum(1 - np.exp(-0.004 * depth) / 0.8, 0)
    if settings.depth_noise or settings.uniform_noise_m:
        depth = depth * (1 + settings.depth_noise * rng.standard_normal(len(depth)))
        depth = np.maximum(depth + settings.uniform_noise_m * rng.uniform(-1, 1, len(depth)), 0)
    disturbed = np.zeros(measured.size, np.float32)
    disturbed[pixels] = depth * (rng.random(len(depth)) < kept)
    return disturbed.reshape(measured.shape)


def random_holes(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Patches of all sizes, thin streaks, and the empty borders that registration leaves."""
    hole = ragged_patches(
        shape, rng.uniform(0.01, 0.3), math.exp(rng.uniform(math.log(12), math.log(0.6 * min(shape)))), rng
    )
    if rng.random() < 0.5:
        streaks = np.abs(smooth_noise(shape, rng.uniform(25, 70), rng) + 0.1 * smooth_noise(shape, 4, rng))
        hole |= streaks < rng.uniform(0.1, 0.3) * smooth_noise(shape, 40, rng)
    for turned in (hole, hole[::-1], hole.T, hole.T[::-1]):
        if rng.random() < 0.35:
            turned[: int(rng.uniform(0.15, 1) ** 2 * 0.45 * min(shape))] = True
    return hole


def make_sample(
    example: Example, crop: tuple[int, int], settings: Augmentation, rng: np.random.Generator, self_target: bool = False
) -> Sample:
    """With `self_target`, the undisturbed input stands in for the truth."""
    measured = sparsify(example, settings, rng) if example.measured is None else example.measured
    truth = measured if self_target else example.truth
    top, left = (int(rng.integers(max(have - want, 0) + 1)) for have, want in zip(truth.shape, crop, strict=True))
    is_mirrored = settings.flip and rng.random() < 0.5

    def cut(image: Array) -> Array:
        part = image[top : top + crop[0], left : left + crop[1]]
        if is_mirrored:
            part = cv2.flip(part.view(np.uint8) if part.dtype == bool else part, 1).reshape(part.shape)
        full = np.zeros((*crop, *image.shape[2:]), np.float32)
        full[: part.shape[0], : part.shape[1]] = part
        return full

    measured = cut(measured)
    if settings.spacing_px:
        measured = thinned(measured, settings.spacing_px, rng)
    measured = disturb(measured, settings, rng)
    truth, rgb = cut(truth), None if example.rgb is None else cut(example.rgb)
    contour = np.zeros(crop, np.float32) if example.contour is None else cut(example.contour)
    frame = Exposure(measured, truth, contour, np.zeros((*crop, 3), np.float32) if rgb is None else rgb, rng)
    if settings.lost_surfaces_chance and frame.chance(settings.lost_surfaces_chance):
        regions = surface_labels(example.truth, example.rgb)[..., None] if example.regions is None else example.regions
        add_lost_surfaces(frame, cut(regions), settings.panels_chance)
    if settings.camera_faults_chance and frame.chance(settings.camera_faults_chance):
        add_faults(frame)
    rgb = None if rgb is None else frame.rgb.clip(0, 255)
    if rng.random() < settings.holes_chance:
        measured[random_holes(crop, rng)] = 0
    if rgb is None or rng.random() < settings.no_colour_chance:
        colour = torch.tensor(NO_COLOUR / 255).expand(3, *crop)
    else:
        colour = from_numpy(rgb.transpose(2, 0, 1) / np.float32(255))
    planes = (from_numpy(plane[None]) for plane in (measured, truth, contour))
    return Sample._make((*planes, colour, torch.full((1, 1, 1), float(example.focal_px))))
