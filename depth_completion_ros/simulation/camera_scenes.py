"""What a depth camera meets besides rooms: foliage, and objects on a table, seen from close by and from above."""

import math
from functools import lru_cache

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.rooms import furnish, table
from depth_completion_ros.simulation.solids import BALL, BOX, OBJECT, POST, SOFT, Scene
from depth_completion_ros.simulation.view import View


def leafy_plant(scene: Scene, x: float, z: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(x, z, loss=0.0)
    height, spread, leaf = between(0.5, 1.8), between(0.25, 0.7), rng.log_uniform(0.08, 0.45)
    scene.add((0, height / 2, 0), (0.025, height, 0.025), POST)
    if rng.chance(0.65):
        scene.add((0, height, 0), (2 * spread,) * 3, BALL, fill=between(0.04, 0.3), grain=rng.log_uniform(0.008, 0.05))
        return
    for _ in range(rng.randint(10, 30)):
        centre = (rng.either_way(spread), height + rng.either_way(spread), rng.either_way(spread))
        tilt = (between(0, math.tau), rng.either_way(1.5), rng.either_way(1.5))
        scene.add(centre, (leaf * between(0.15, 0.6), leaf * between(0.7, 1.5), 0.01), BALL, tilt)


def crate(scene: Scene, x: float, z: float) -> None:
    rng = scene.rng
    scene.begin(x, z, rng.uniform(0, math.tau), loss=0.0)
    half, height, lean = rng.uniform(0.25, 0.7), rng.uniform(0.15, 0.6), rng.uniform(0, 0.4)
    for side in (-1, 1):
        scene.add((0, height / 2, side * half), (2 * half, height, 0.02), BOX, (0, side * lean, 0))
        scene.add((side * half, height / 2, 0), (0.02, height, 2 * half), BOX, (0, 0, -side * lean))


def small_objects(scene: Scene, x: float, z: float) -> None:
    rng = scene.rng
    for _ in range(rng.randint(3, 14)):
        scene.begin(x + rng.gauss(0, 0.35), z + rng.gauss(0, 0.35))
        size = rng.log_uniform(0.06, 0.4)
        if rng.chance(0.75):
            scene.add_any((0, size * rng.uniform(0.1, 0.6), 0), size)
        else:  # a bottle
            width = size * rng.uniform(0.25, 0.6)
            scene.add((0, size / 2, 0), (width, size, width), (1, 0.55, 1))
            scene.add((0, size, 0), (width / 3, size * rng.uniform(0, 0.7) + 0.01, width / 3), POST)


def obstacle(scene: Scene, x: float, z: float) -> None:
    """What stands in a robot's way: a box, a bin or a post, a board on its stand, or furniture."""
    rng, between = scene.rng, scene.rng.uniform
    yaw, kind = math.atan2(x, z) + rng.gauss(0, 0.5), rng.random()
    scene.begin(x, z, yaw, loss=0.0)
    width, height, depth = rng.log_uniform(0.06, 1), rng.log_uniform(0.2, 1.8), rng.log_uniform(0.06, 0.7)
    if kind < 0.45:
        scene.add((0, height / 2, 0), (width, height, depth), rng.choice([BOX, BOX, POST, SOFT]))
    elif kind < 0.6:
        width, height, middle, frame = between(0.4, 1.3), between(0.3, 0.8), between(0.7, 1.4), between(0.01, 0.12)
        scene.add((0, middle / 2, 0.05), (between(0.04, 0.2), middle, 0.05))
        scene.add((0, middle, 0), (width + frame, height + frame, 0.04))
        scene.add((0, middle, -0.02), (width, height, 0.01))
    elif kind < 0.75:
        table(scene)
    else:
        furnish(scene, x, z, yaw)


def bare_room(rng: Rng) -> Array:
    """A hall or a corridor with a few obstacles, where little but the floor tells how far they are."""
    scene, reach = Scene(rng), [rng.log_uniform(2.5, 8) for _ in range(4)]
    if rng.chance(0.3):
        reach = [rng.uniform(6, 25), rng.uniform(0.7, 2), rng.uniform(6, 25), rng.uniform(0.7, 2)]
    for height in (-0.5, rng.uniform(2.8, 5)):
        scene.begin(loss=0.0)
        scene.add((0, height, 0), (60, 1, 60))
    for index, distance in enumerate(reach):
        scene.begin(yaw=index * math.pi / 2, loss=0.0)
        scene.add((0, 2, distance + 0.07), (60, 6, 0.14))
    for _ in range(rng.randint(5, 18)):
        angle, distance = rng.uniform(0, math.tau), rng.log_uniform(1.2, 5)
        obstacle(scene, distance * math.sin(angle), distance * math.cos(angle))
    return scene.table()


@lru_cache(maxsize=8192)
def near_objects(seed: str) -> Array:
    scene = Scene(Rng(seed))
    rng = scene.rng
    for make in (small_objects, small_objects, *rng.choices([leafy_plant, small_objects, crate], [3, 2, 1], k=5)):
        angle, distance = rng.uniform(0, math.tau), rng.uniform(1.1 if make is leafy_plant else 0.3, 2.2)
        make(scene, distance * math.sin(angle), distance * math.cos(angle))
    return scene.table()


def with_near_objects(solids: Array, seed: str) -> Array:
    added = near_objects(seed).copy()
    added[:, OBJECT] += solids[:, OBJECT].max()
    return np.vstack([solids, added])


class BareView(View):
    """From a robot, which looks ahead, and often straight along the room."""

    fewest_solids = 3

    def _place_camera(self) -> None:
        super()._place_camera()
        rng = self.rng
        yaw = rng.randrange(4) * math.pi / 2 + rng.gauss(0, rng.choice([0.05, 0.6]))
        self.focal *= rng.uniform(0.65, 1)
        self.pose = self.turn((yaw, rng.uniform(-0.1, 0.35), rng.gauss(0, 0.02)))


class CameraView(View):
    """Indoors, a depth camera may look anywhere from level to straight down."""

    def _place_camera(self) -> None:
        super()._place_camera()
        rng = self.rng
        if not self.outdoor and rng.chance(0.3):
            self.pose = self.turn((rng.uniform(0, math.tau), rng.uniform(0.5, 1.5), rng.either_way(0.5)))
