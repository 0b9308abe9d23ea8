"""The shipped weights on seeded scenes with exact depth. These fail when the weights get worse."""

from functools import cache

import numpy as np
import pytest
from making import optical_at

from depth_completion_ros import Completer
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.simulation.demo import scenes, sensors
from depth_completion_ros.simulation.demo.recording import placed

STREET_CAMERA, ROOM_CAMERA = Camera(608, 192, 360.0, 360.0, 303.5, 70.0), Camera(320, 240, 262.0, 262.0, 159.5, 119.5)
SCENES, MARGIN = 8, 1.03
# The mean relative error, in per cent, where nothing was measured. `pytest -s` prints it; lower it for better weights.
ERRORS = {"lidar": 0.94, "lidar_points": 2.95, "siunet": 2.31, "rgbd": 1.84, "den": 1.85}


@cache
def street(seed):
    rng, shapes = np.random.default_rng(seed), scenes.STREET[:5]
    for make in (scenes.car, scenes.person, scenes.tree, scenes.sign) * 3:
        shapes = [*shapes, *make(rng.uniform(7, 35), rng.uniform(-8, 8))]
    return sensors.render(shapes, STREET_CAMERA, optical_at(0, 0, rng.uniform(0.8, 2)))[0]


def rings(seed):
    """Cones of equal elevation, 0.5 to 1.2 degrees apart."""
    truth, measured, camera = street(seed), np.zeros(STREET_CAMERA.shape, np.float32), STREET_CAMERA
    elevation, azimuth = np.radians(np.meshgrid(np.arange(-18, 10, 0.5 + seed / 10), np.arange(-40, 40, 0.3)))
    rays = np.stack([np.tan(azimuth), -np.tan(elevation) / np.cos(azimuth), np.ones_like(azimuth)])
    columns, rows = np.rint(camera.project(rays.reshape(3, -1))).astype(int)
    seen = np.flatnonzero((rows >= 0) & (rows < camera.height))
    measured[rows[seen], columns[seen]] = truth[rows[seen], columns[seen]]
    return measured * np.random.default_rng(seed).normal(1, 0.001, truth.shape).astype(np.float32), None, truth


def few_points(seed):
    truth = street(seed)
    return truth * (np.random.default_rng(seed).random(truth.shape) < 0.005), None, truth


@cache
def room(seed):
    rng, shapes = np.random.default_rng(seed), scenes.ROOM
    for _ in range(3):
        shapes = [*shapes, *scenes.chair(*rng.uniform([1.8, -1.5], [4, 2]), tuple(rng.uniform(30, 220, 3)))]
    pose = placed(*rng.uniform([-0.3, -0.5, 0.8, 5], [0.5, 0.5, 1.6, 20])) @ BODY_FROM_OPTICAL
    return (*sensors.photograph(shapes, ROOM_CAMERA, pose, rng), sensors.render(shapes, ROOM_CAMERA, pose)[0])


INPUTS = {"lidar": rings, "lidar_points": few_points, "siunet": rings, "rgbd": room, "den": room}


def error_percent(completer, make):
    errors = []
    for measured, rgb, truth in map(make, range(SCENES)):
        scored = (measured == 0) & (truth > 0) & (truth < 80)
        errors.append(np.mean(np.abs(completer.complete(measured, rgb).dense[scored] / truth[scored] - 1)))
    return 100 * np.mean(errors)


@pytest.mark.parametrize(
    ("model", "engine"),
    [*((model, "torch") for model in ERRORS), *((model, "onnxruntime") for model in ("lidar", "lidar_points", "rgbd"))],
)
def test_the_shipped_weights_are_as_accurate_as_they_were(model, engine):
    if engine == "torch":
        pytest.importorskip("torch")
    error = error_percent(Completer(model, "cpu", engine=engine), INPUTS[model])
    print(f"{model} on {engine}: {error:.3f} %")
    assert error < MARGIN * ERRORS[model]
