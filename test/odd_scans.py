"""Run by `test_compiled.py`: odd scans through every output. Prints each loop that `warm_up` had not compiled."""

import sys

import numpy as np
from making import BOX, GROUND, WALL, optical_at, scan
from numba.core.dispatcher import Dispatcher
from scipy.spatial.transform import Rotation

from depth_completion_ros import Completer
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.lens import Lens


def variants():
    modules = [module for name, module in sys.modules.items() if name.startswith("depth_completion_ros")]
    loops = {loop for module in modules for loop in vars(module).values() if isinstance(loop, Dispatcher)}
    return {(loop.__name__, signature) for loop in loops for signature in loop.signatures}


def clouds(rng):
    street = scan([GROUND, WALL, BOX], 1.5, 16, 300).T
    yield street, None
    yield np.asfortranarray(street, np.float64), rng.integers(0, 9, len(street)).astype(np.uint8)
    yield street[::-1], (np.arange(len(street)) // 300).astype(np.float32)
    yield np.frombuffer(street.T.tobytes(), street.dtype).reshape(3, -1).T, np.arange(len(street)) // 300
    yield np.array([[0, 0, 1], [0, 0, -1], [-1, 0, 0], [-1, -0.0, 0]] * 9), np.zeros(36)
    for pole in ([[0, 0, 2.0]], [[0, 0, -2.0]], [[0, 1e-4, 2.0], [1e-4, 0, 2.0]] * 20):
        yield np.array(pole), None
    for _ in range(25):  # parts of a street, turned any way, thinned, and with rings that are none
        part = street[rng.random(len(street)) < rng.choice([0.01, 0.2, 1])]
        part = part[part @ rng.normal(size=3) > rng.choice([-99, 0, 3])]
        turn = Rotation.from_rotvec(rng.normal(size=3) * rng.choice([0, 0.05, 2]))
        yield turn.apply(part), rng.choice([None, 1]) and np.arange(len(part)) % rng.integers(1, 40)
    for count in (1, 2, 7, 25, 300, 3000):
        for scale in (1e-3, 1, 3e5):
            yield rng.normal(size=(count, 3)) * scale * (rng.random(3) < 0.8) + rng.normal(size=3) * (count % 2), None


CAMERAS = [
    Camera(1, 1, 1.0, 1.0, 0.0, 0.0),
    Camera(3, 57, 40, 40, 1, 28),
    Camera(333, 1, 90.0, 90.0, 166.0, 0.0),
    Camera(401, 303, 2000.0, 2000.0, 200.0, 151.0),
    Camera(65, 47, 20.0, 20.0, 32.0, 23.0, Lens("equidistant", (0.1, 0.0, 0.0, 0.0))),
    Camera(65, 47, 30.0, 30.0, 32.0, 23.0, Lens("plumb_bob", (-0.4, 0.0, 0.01, 0.0, 0.0))),
]

if __name__ == "__main__":
    completer, rng = Completer("lidar", "cpu"), np.random.default_rng(0)
    completer.warm_up()
    rehearsed = variants()
    for points, ring in clouds(rng):
        sequence, pose = completer.sequence(), rng.choice([None, 1]) and optical_at(*rng.normal(size=3))
        sequence.complete_scan(points[::-1] * rng.normal(1, 0.002, (len(points), 1)), time_s=0, pose=pose)
        completed = sequence.complete_scan(points, ring, time_s=0.1, pose=pose)
        for camera in CAMERAS:
            result = completed.seen_by(camera, np.linalg.inv(optical_at(*rng.normal(size=3) * 0.3)))
            assert not any(
                (image <= 0).any() for image in (result.depth, result.dense, result.contour, result.uncertainty)
            )
        assert np.isfinite(completed.cloud(int(rng.integers(1, 9)), rng.choice([0, 0.002, 5]))).all()
        assert (
            completed.range_image(3).size and np.isfinite(completed.along([*np.eye(3), *-np.eye(3)]).uncertainty).all()
        )
    print(*variants() - rehearsed, sep="\n", end="")
