"""Random rooms and clutter, around a sensor at the origin."""

import math

from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.solids import BALL, BOX, POST, SOFT, Scene, rotation, turned
from depth_completion_ros.simulation.streets import QUARTER_TURN, person


def legs(scene: Scene, width: float, depth: float, height: float, thickness: float) -> None:
    shape = scene.rng.choice([BOX, POST])
    for side in (-1, 1):
        for end in (-1, 1):
            centre = (side * (width - thickness) / 2, height / 2, end * (depth - thickness) / 2)
            scene.add(centre, (thickness, height, thickness), shape)


def objects_on(scene: Scene, width: float, depth: float, height: float, most: int) -> None:
    rng = scene.rng
    count = rng.randint(0, most)
    for x, z in [scene.place(rng.either_way(width / 2), rng.either_way(depth / 2)) for _ in range(count)]:
        scene.begin(x, z, loss=rng.uniform(0.6, 1) if rng.chance(0.15) else 0.0)
        size = rng.log_uniform(0.08, 0.45)
        scene.add_any((0, height + size * 0.3, 0), size)


def table(scene: Scene) -> None:
    rng, between = scene.rng, scene.rng.uniform
    width, depth, height = between(0.6, 2.2), between(0.5, 1.1), between(0.4, 0.95)
    scene.add((0, height, 0), (width, between(0.02, 0.08), depth), BOX if rng.chance(0.8) else POST)
    legs(scene, width * 0.9, depth * 0.9, height, between(0.03, 0.08))
    if rng.chance(0.4):  # a screen
        scene.begin(*scene.place(0, 0), scene.yaw, loss=between(0, 1))
        scene.add((0, height + 0.32, 0.1), (between(0.4, 0.9), between(0.3, 0.45), 0.04))
        scene.add((0, height + 0.08, 0.13), (0.08, 0.16, 0.04))
    objects_on(scene, width, depth, height, 9)


def chair(scene: Scene) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.add((0, 0.45, 0), (0.46, between(0.03, 0.12), 0.46), rng.choice([BOX, SOFT]))
    centre, size = (0, between(0.68, 0.8), 0.22), (0.44, between(0.25, 0.6), 0.05)
    slats = -0.1 * rng.chance(0.25)
    scene.add(centre, size, rng.choice([BOX, SOFT]), (0, 0.12, 0), fill=0.5, grain=slats)
    legs(scene, 0.44, 0.44, 0.45, between(0.02, 0.05))


def sofa_or_bed(scene: Scene) -> None:
    between = scene.rng.uniform
    width, depth = between(0.9, 2.3), between(0.8, 2)
    scene.add((0, 0.25, 0), (width, 0.5, depth), (0.62, 0.5, 0.62))
    scene.add((0, 0.5, depth / 2), (width, between(0.7, 1.1), between(0.08, 0.3)), (0.62, 0.62, 0.5))
    for side in (-1, 1) if depth < 1.3 else ():
        scene.add((side * width / 2, 0.35, 0), (0.22, 0.7, depth), SOFT)
    objects_on(scene, width * 0.8, depth * 0.8, 0.5, 4)


def shelves(scene: Scene) -> None:
    rng, between = scene.rng, scene.rng.uniform
    width, depth, height, count = between(0.6, 2), between(0.25, 0.5), between(0.9, 2.2), rng.randint(2, 5)
    pitch = height / count
    for side in (-1, 1):
        scene.add((side * width / 2, height / 2, 0), (0.03, height, depth))
    for level in range(count + 1):
        scene.add((0, pitch * level, 0), (width, 0.03, depth))
        if level < count and rng.chance(0.7):  # books
            centre = (rng.either_way(width / 6), pitch * (level + 0.35), 0)
            size = (width * 0.6, 0.7 * pitch, depth * 0.7)
            scene.add(centre, size, fill=between(0.4, 0.9), grain=-between(0.05, 0.3))


def cabinet(scene: Scene) -> None:
    between = scene.rng.uniform
    width, depth, height = between(0.4, 2.4), between(0.35, 0.7), between(0.5, 2.1)
    scene.add((0, height / 2, 0), (width, height, depth))
    objects_on(scene, width, depth, height, 4)


def plant(scene: Scene) -> None:
    between = scene.rng.uniform
    scene.add((0, 0.18, 0), (0.3, 0.36, 0.3), POST)
    size = (between(0.4, 0.9), between(0.6, 1.2), between(0.4, 0.9))
    scene.add((0, between(0.6, 1), 0), size, BALL, fill=between(0.1, 0.4), grain=between(0.03, 0.08))


def lamp(scene: Scene) -> None:
    scene.add((0, 0.75, 0), (0.03, 1.5, 0.03), POST)
    scene.add((0, 1.55, 0), (0.35, 0.3, 0.35), scene.rng.choice([POST, BALL]))


def bystander(scene: Scene) -> None:
    person(scene, *scene.place(0, 0))


def counter(scene: Scene) -> None:
    """A worktop under a row of cupboards."""
    rng, between = scene.rng, scene.rng.uniform
    width = between(1.2, 4)
    scene.add((0, 0.43, 0), (width, 0.86, 0.6))
    scene.add((0, 0.88, -0.02), (width, 0.04, 0.66))
    scene.add((rng.either_way(0.4), between(1.75, 1.9), 0.15), (width * between(0.5, 1), between(0.6, 0.9), 0.36))
    objects_on(scene, width, 0.4, 0.9, 12)


def heap(scene: Scene) -> None:
    """Boxes, bags, cushions and clothes."""
    rng = scene.rng
    spread, height = rng.uniform(0.2, 0.8), rng.uniform(0.2, 1.3)
    for _ in range(rng.randint(3, 12)):
        centre = (rng.either_way(spread), height * rng.random() ** 1.5, rng.either_way(spread / 2))
        scene.add_any(centre, rng.log_uniform(0.3, 0.8))


def seated_table(scene: Scene) -> None:
    rng = scene.rng
    seats = [(side, rng.either_way(0.8)) for side in (-1, 1) for _ in range(rng.randint(1, 3))]
    places, yaw = [(side, scene.place(along, side * rng.uniform(0.4, 0.8))) for side, along in seats], scene.yaw
    table(scene)
    for side, (x, z) in places:
        scene.begin(x, z, yaw + (side < 0) * math.pi + rng.gauss(0, 0.3))
        chair(scene)


FURNITURE = {
    table: 12,
    seated_table: 10,
    chair: 12,
    sofa_or_bed: 16,
    shelves: 12,
    cabinet: 14,
    heap: 12,
    plant: 4,
    lamp: 4,
    bystander: 4,
}


def furnish(scene: Scene, x: float, z: float, yaw: float) -> None:
    scene.begin(x, z, yaw)
    scene.rng.choices(list(FURNITURE), list(FURNITURE.values()))[0](scene)


def wall(scene: Scene, yaw: float, distance: float, left: float, right: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(yaw=yaw, loss=0.0)
    middle = distance + 0.07
    if rng.chance(0.4):  # a doorway, and a wall beyond it
        door, opening = between(-left, right), between(0.7, 1) if rng.chance(0.7) else between(1, 3)
        for side in (-1, 1):
            scene.add((door + side * (15 + opening / 2), 2, middle), (30, 6, 0.14))
        scene.add((door, 4.05, middle), (opening, 4, 0.14))
        beyond = between(1.2, 5)
        for _ in range(rng.randint(0, 4)):
            furnish(scene, *turned(door * 1.5 + rng.either_way(2), middle + beyond * between(0.5, 0.9), yaw), yaw)
        scene.begin(yaw=yaw, loss=0.0)
        middle += beyond
    scene.add((0, 2, middle), (60, 6, 0.14))
    for _ in range(rng.randint(0, 5)):  # pictures, windows, cupboards, pillars
        scene.begin(yaw=yaw, loss=float(rng.chance(0.25)))
        relief = between(0.005, 0.05) if scene.loss or rng.chance(0.6) else between(0.1, 0.8)
        size = (rng.log_uniform(0.25, 2), rng.log_uniform(0.3, 2.2), relief)
        scene.add((between(-left, right), between(0.8, 2), distance), size)
    if rng.chance(0.25):  # a curtain
        scene.begin(yaw=yaw, loss=0.0)
        first, fold, drop = between(-left, right), between(0.1, 0.25), between(1.2, 2.4)
        for index in range(rng.randint(3, 10)):
            scene.add((first + index * fold, 2.4 - drop / 2, distance - between(0.05, 0.15)), (fold, drop, fold), POST)
    if rng.chance(0.2):
        scene.begin(*turned(between(-left, right) / 2, distance - 0.3, yaw), yaw)
        counter(scene)
    for _ in range(rng.randint(1, 2 + int(left + right) // 2)):
        furnish(scene, *turned(between(-left, right), distance - between(0.25, 0.55), yaw), yaw)


def room(rng: Rng) -> Scene:
    scene = Scene(rng)
    reach = [rng.log_uniform(1.2, 5) for _ in range(4)]
    reach[0] *= 3 if rng.chance(0.15) else 1  # a corridor
    for height in (-0.5, rng.uniform(2.3, 3.6) + 0.5):
        scene.begin(loss=rng.uniform(0.3, 0.7) if rng.chance(0.08) else 0.0)
        scene.add((0, height, 0), (60, 1, 60))
    for index, distance in enumerate(reach):
        wall(scene, index * QUARTER_TURN, distance, reach[index - 1], reach[(index + 1) % 4])
    for _ in range(rng.randint(3, 16)):
        x, z = rng.uniform(-reach[3], reach[1]), rng.uniform(-reach[2], reach[0])
        if math.hypot(x, z) > 0.9:
            furnish(scene, x, z, rng.uniform(0, math.tau))
    scene.begin()
    objects_on(scene, 6, 6, 0, 12)
    return scene


def clutter(rng: Rng) -> Scene:
    """Solids of every size in every pose, so that nothing relies on a floor."""
    scene = Scene(rng)
    for index in range(4):
        scene.begin(yaw=index * QUARTER_TURN + rng.either_way(0.4), loss=0.0)
        scene.add((0, 0, rng.uniform(3, 9)), (80, 80, 0.2), tilt=(0, rng.either_way(0.6), 0))
    for _ in range(rng.randint(60, 300)):
        distance = rng.log_uniform(1, 7)
        x, y, z = rotation((rng.uniform(0, math.tau), rng.uniform(-0.6, 1.1), 0))[:, 2] * distance
        scene.begin(x, z, y=y + 1.3)
        size = distance * rng.log_uniform(0.05, 0.4)
        for _ in range(rng.randint(1, 2)):
            scene.add_any((rng.either_way(size / 3), rng.either_way(size / 3), rng.either_way(size / 3)), size)
    return scene
