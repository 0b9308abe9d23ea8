"""Forests, yards and halls. As in a street, the way along z is free outdoors; as in a room, the origin is indoors."""

import math

from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.rooms import furnish, heap
from depth_completion_ros.simulation.solids import BALL, BOX, POST, SOFT, Scene
from depth_completion_ros.simulation.streets import QUARTER_TURN, barrier, building, car, foliage, person, pole


def beside_the_way(rng: Rng, nearest: float, farthest: float) -> tuple[float, float]:
    return rng.choice((-1, 1)) * rng.log_uniform(nearest, farthest), rng.uniform(-10, 100)


def rough_ground(scene: Scene) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.add((0, -5, 50), (600, 10, 600))
    for _ in range(rng.randint(10, 90)):  # hummocks, rocks, and farther out hills
        x, z = beside_the_way(rng, 1, 60)
        width = rng.log_uniform(0.3, 2 + abs(x))
        size = (width, width * rng.log_uniform(0.04, 0.4), width * between(0.5, 2))
        scene.add((x, 0, z), size, BALL, fill=0.9, grain=between(0.02, 0.1) * rng.chance(0.6))
    if rng.chance(0.75):  # grass
        size = (between(20, 200), rng.log_uniform(0.08, 1), 250.0)
        scene.add((rng.either_way(15), 0, 50), size, fill=between(0.1, 0.7), grain=rng.log_uniform(0.015, 0.08))


def forest_tree(scene: Scene, x: float, z: float, leafy: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(x, z, between(0, math.tau), loss=between(0, 0.1))
    trunk = rng.log_uniform(0.03, 0.6)
    height = min(between(25, 70) * trunk + 1.5, 22)
    scene.add((0, height / 2, 0), (trunk, height, trunk), POST, (0, rng.gauss(0, 0.08), rng.gauss(0, 0.08)))
    for _ in range(rng.randint(0, 3)):  # branches
        length, lean, turn = between(0.1, 0.4) * height, between(0.5, 1.6), between(0, math.tau)
        out = length / 2 * math.sin(lean)
        centre = (out * math.sin(turn), height * between(0.2, 0.9), out * math.cos(turn))
        scene.add(centre, (trunk / 3, length, trunk / 3), POST, (turn, lean, 0))
    if rng.chance(leafy):
        crown = height * between(0.25, 0.6)
        size = (crown, crown * between(0.7, 2), crown)
        fill, grain = rng.log_uniform(0.03, 0.4), rng.log_uniform(0.04, 0.3)
        scene.add((0, height * between(0.55, 0.9), 0), size, BALL, fill=fill, grain=grain)


def forest(rng: Rng) -> Scene:
    scene = Scene(rng)
    rough_ground(scene)
    leafy, clearing = rng.random() ** 0.5, rng.log_uniform(1.5, 10)
    for _ in range(int(rng.log_uniform(40, 350))):
        forest_tree(scene, *beside_the_way(rng, clearing, 50), leafy)
    for _ in range(int(rng.log_uniform(10, 120))):  # undergrowth
        scene.begin(*beside_the_way(rng, clearing, 30), loss=rng.uniform(0, 0.2))
        size = rng.log_uniform(0.4, 3.5)
        fill, grain = rng.log_uniform(0.04, 0.5), rng.log_uniform(0.02, 0.12)
        scene.add((0, size / 5, 0), (size, size * rng.uniform(0.6, 1.5), size), BALL, fill=fill, grain=grain)
    return scene


def overhang(scene: Scene, x: float, z: float) -> None:
    """A boom, a beam, a wire, a trailer or a roof, with free floor under it."""
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(x, z, rng.gauss(0, 0.4) if rng.chance(0.7) else between(0, math.tau))
    length, clearance, thickness = between(2, 14), rng.log_uniform(0.3, 4.5), rng.log_uniform(0.03, 0.5)
    depth, height = thickness, thickness * between(1, 2.5)
    if rng.chance(0.35):
        depth, height = between(1, 6), rng.log_uniform(0.1, 2.8)
    scene.add((0, clearance + height / 2, 0), (length, height, depth), BOX, (0, 0, rng.gauss(0, 0.04)))
    for side in (-1, 1)[: rng.randint(1, 2)]:
        width = between(0.08, 0.5)
        scene.add((side * length * 0.45, clearance / 2, 0), (width, clearance, width), rng.choice([BOX, POST]))


def yard(rng: Rng) -> Scene:
    scene, between = Scene(rng), rng.uniform
    scene.add((0, -5, 50), (600, 10, 600))
    for _ in range(rng.randint(0, 10)):  # puddles and ditches of water
        scene.begin(*beside_the_way(rng, 0.5, 15), rng.gauss(0, 0.5), loss=1.0)
        scene.add((0, 0, 0), (rng.log_uniform(1, 30), 0.01, rng.log_uniform(0.4, 4)), rng.choice([BOX, POST]))
    for _ in range(rng.randint(8, 30)):
        overhang(scene, rng.gauss(0, 6), between(0, 100))
    for _ in range(rng.randint(3, 14)):
        x, z = beside_the_way(rng, 5, 45)
        building(scene, x, z, between(6, 40), 1 if x > 0 else -1)
    for _ in range(rng.randint(0, 10)):
        barrier(scene, *beside_the_way(rng, 3, 25), between(3, 25))
    for make in (pole, person):
        for _ in range(rng.randint(2, 30)):
            make(scene, *beside_the_way(rng, 1.5, 20))
    for _ in range(rng.randint(0, 14)):
        car(scene, *beside_the_way(rng, 4, 30), between(0, math.tau))
    for _ in range(rng.randint(10, 70)):  # crates, drums and shrubs
        scene.begin(*beside_the_way(rng, 2, 30))
        size = rng.log_uniform(0.3, 3)
        if rng.chance(0.25):
            foliage(scene, (0, size / 3, 0), (size, size, size))
        else:
            scene.add_any((0, size / 4, 0), size)
    return scene


def rack(scene: Scene, length: float, height: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    depth, bay, pitch = between(0.5, 1.2), between(1, 2.8), between(0.5, 1.8)
    for side in (-1, 1):
        scene.add((side * depth / 2, height / 2, 0), (0.08, height, length), fill=0.08 / bay, grain=-bay)
    for level in range(min(int(height / pitch), 5)):
        scene.add((0, level * pitch + 0.1, 0), (depth, 0.1, length))
        for _ in range(rng.randint(0, 4)):
            size = (depth * between(0.5, 1), pitch * between(0.3, 0.85), rng.log_uniform(0.3, 3))
            scene.add(
                (0, level * pitch + 0.15 + size[1] / 2, rng.either_way(length / 2)), size, rng.choice([BOX, SOFT])
            )


def hall(rng: Rng) -> Scene:
    """A warehouse, a garage, an open office or a tunnel."""
    scene, between = Scene(rng), rng.uniform
    half_width, half_length, height = rng.log_uniform(1.5, 25), rng.log_uniform(6, 50), rng.log_uniform(2.4, 10)
    for level in (-0.5, height + 0.5):
        scene.begin(loss=between(0.3, 1) * rng.chance(0.1))
        scene.add((0, level, 0), (200, 1, 200))
    for index, distance in enumerate((half_length, half_width) * 2):
        scene.begin(yaw=index * QUARTER_TURN, loss=0.0)
        scene.add((0, 5, distance * between(0.5, 1) + 0.6), (200, 14, 0.2))

    def anywhere() -> tuple[float, float]:
        distance, turn = rng.log_uniform(1.5, half_length), between(0, math.tau)
        return distance * math.sin(turn), distance * math.cos(turn)

    span, width = between(3, 9), rng.log_uniform(0.15, 0.8)
    for column in range(-3, 3) if rng.chance(0.6) else ():
        for row in range(-4, 4):
            scene.begin((column + 0.5) * span, (row + 0.5) * span)
            scene.add((0, height / 2, 0), (width, height, width), BOX if span < 6 else POST)
    for _ in range(rng.randint(3, 30)):  # beams, ducts and lamps
        scene.begin(*anywhere(), rng.randrange(2) * QUARTER_TURN)
        size = (rng.log_uniform(1, 60), rng.log_uniform(0.05, 0.7), rng.log_uniform(0.05, 0.7))
        scene.add((0, height * between(0.75, 1), 0), size, rng.choice([BOX, (0, 1, 1)]))
    for aisle in range(-3, 3) if rng.chance(0.5) else ():
        scene.begin((aisle + 0.5) * span * 0.8, rng.either_way(half_length / 2))
        rack(scene, between(3, 25), height * between(0.5, 0.9))
    for _ in range(rng.randint(0, 4)):
        overhang(scene, *anywhere())
    for _ in range(rng.randint(8, 45)):
        furnish(scene, *anywhere(), rng.randrange(4) * QUARTER_TURN + rng.gauss(0, 0.2))
    for _ in range(rng.randint(0, 8)):
        scene.begin(*anywhere())
        heap(scene)
    return scene
