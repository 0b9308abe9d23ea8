"""What a second of memory costs, on built-in LiDARs, from a sweep's points to depth and contour."""

import time
from collections import defaultdict

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import STREET_CAMERA, placed
from depth_completion_ros.simulation.demo.scenes import ROOM, STREET

SWEEPS = 12
WIDE_CAMERA = Camera(1280, 720, 640.0, 640.0, 639.5, 359.5)


def time_run(
    completer: Completer, sweeps: list[tuple[Array, Array]], camera: Camera, repeats: int
) -> dict[str, list[float]]:
    """`sweeps` are points and poses, played to and fro. Frames alone take turns with those in a sequence."""
    sequence, seconds = completer.sequence(), defaultdict(list)
    for step in range(SWEEPS + repeats):
        points, pose = sweeps[abs(step % (2 * SWEEPS - 2) - SWEEPS + 1)]
        for name, own in (("alone", completer.sequence()), ("with memory", sequence)):
            began = time.perf_counter()
            _ = own.complete_scan(points, time_s=step / 10, pose=pose).seen_by(camera, BODY_FROM_OPTICAL.T).contour
            seconds[name].append(time.perf_counter() - began)
    return {name: values[SWEEPS:] for name, values in seconds.items()}


def time_memory(completer: Completer, repeats: int) -> dict[str, list[float]]:
    rng, rings = np.random.default_rng(0), sensors.lidar_rays(64, 1875)
    driving = [(STREET, rings, placed(0.25 * step, 0, 1.75)) for step in range(SWEEPS)]
    still = [(ROOM, sensors.scattered_rays(20_000, rng), placed(0.3, 0, 0.6)) for _ in range(SWEEPS)]
    runs = {"64x1875 on the move": (driving, STREET_CAMERA), "20,000 without rings into 1280x720": (still, WIDE_CAMERA)}
    seconds: dict[str, list[float]] = {}
    for scanner, (views, camera) in runs.items():
        sweeps = [(sensors.scan(scene, pose[:3, 3:], rays).T, pose) for scene, rays, pose in views]
        seconds |= {f"{scanner}, {how}": times for how, times in time_run(completer, sweeps, camera, repeats).items()}
    return seconds
