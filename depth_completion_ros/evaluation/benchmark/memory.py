"""What a second of memory costs, on built-in sensors, from a frame's measurements to its images."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.completer import Completer, Sequence
from depth_completion_ros.evaluation.benchmark.stages import UNTIMED, lap_times
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import ROOM_CAMERA, STREET_CAMERA, in_room, placed
from depth_completion_ros.simulation.demo.scenes import HARD_ROOM, ROOM, STREET
from depth_completion_ros.simulation.scan_patterns import even_rings, even_scatter

# The second is how many frames it takes to fill the memory.
FRAMES, FILLING = 12, 36
WIDE_CAMERA = Camera(1280, 720, 640.0, 640.0, 639.5, 359.5)

# Completes one frame, as this step of a sequence.
Step = Callable[[Sequence, int], object]


def sweep(points: Array, pose: Array, camera: Camera, sequence: Sequence, step: int) -> object:
    return sequence.complete_scan(points, time_s=step / 10, pose=pose).seen_by(camera, BODY_FROM_OPTICAL.T).contour


def depth_image(depth_m: Array, rgb: Array, pose: Array, sequence: Sequence, step: int) -> object:
    result = sequence.complete(depth_m, rgb, time_s=step / 30, K=ROOM_CAMERA.matrix, pose=pose)
    return result.likely, result.contour


def runs_for(completer: Completer) -> dict[str, list[Step]]:
    rng, rings = np.random.default_rng(0), even_rings(64, 1875)
    if completer.sensor == "depth camera":
        views = (
            (*sensors.stereo_frame(HARD_ROOM, ROOM_CAMERA, pose, rng), pose) for pose in map(in_room, range(FRAMES))
        )
        return {"640x480 on the move": [partial(depth_image, *view) for view in views]}
    driving = [(STREET, rings, placed(0.25 * step, 0, 1.75)) for step in range(FRAMES)]
    still = [(ROOM, even_scatter(20_000, rng), placed(0.3, 0, 0.6)) for _ in range(FRAMES)]
    runs = {"64x1875 on the move": (driving, STREET_CAMERA), "20,000 without rings into 1280x720": (still, WIDE_CAMERA)}
    return {
        name: [partial(sweep, sensors.scan(scene, pose[:3, 3:], rays).T, pose, camera) for scene, rays, pose in sweeps]
        for name, (sweeps, camera) in runs.items()
        if completer.takes_scans
    }


def time_memory(completer: Completer, repeats: int) -> dict[str, Array]:
    """Each run is played to and fro. Frames alone take turns with those in a sequence."""

    def laps() -> Iterator[str]:
        for run, frames in runs_for(completer).items():
            sequence = completer.sequence()
            for step in range(FILLING + repeats):
                for name, own in (("alone", completer.sequence()), ("with memory", sequence)):
                    yield UNTIMED
                    frames[abs(step % (2 * FRAMES - 2) - FRAMES + 1)](own, step)
                    yield f"{run}, {name}"

    return lap_times(laps(), FILLING)
