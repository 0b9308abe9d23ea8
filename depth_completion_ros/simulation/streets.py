"""Random streets, running along z."""

import math

from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.solids import BALL, BOX, DISC, POST, SOFT, WHEEL, Scene, Triple

QUARTER_TURN = math.pi / 2


def car(scene: Scene, x: float, z: float, yaw: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(x, z, yaw, loss=between(0.2, 0.8) if rng.chance(0.3) else between(0, 0.1))
    if rng.chance(0.15):  # a van or a lorry
        width, length, height = between(1.9, 2.5), between(4.8, 11), between(1.6, 3.2)
        scene.add((0, 0.35 + height / 2, 0), (width, height, length), (0.6, 0.6, 0.6))
    else:
        width, length, height = between(1.6, 1.95), between(3.6, 4.9), between(0.6, 0.85)
        rounding = (between(0.6, 0.75), between(0.4, 0.6), between(0.7, 0.85))
        scene.add((0, 0.22 + height / 2, 0), (width, height, length), rounding)
        rise, at, cabin = between(0.45, 0.7), between(-0.5, 0.1), length * between(0.6, 0.85)
        windows = (width * 0.92, 2 * rise + 0.2, cabin)
        scene.add((0, 0.1 + height, at), windows, (0.72, 0.85, 0.92), glass=rng.chance(0.6))
        scene.add((0, 0.17 + height + rise, at), (width * 0.72, 0.12, cabin * 0.5), SOFT)
        scene.add((0, 0.2 + height, at), (width * 0.7, 0.8, cabin * 0.5), fill=0.3, grain=0.2)
    for side in (-1, 1):
        for end in (-1, 1):
            scene.add((side * (width / 2 - 0.13), 0.32, end * length * 0.3), (0.22, 0.64, 0.64), WHEEL)


def person(scene: Scene, x: float, z: float) -> None:
    between = scene.rng.uniform
    scene.begin(x, z, between(0, math.tau))
    stature, stride = between(0.85, 1.1), between(0, 0.35)
    scene.add((0, 1.15 * stature, 0), (0.45, 0.7 * stature, 0.28), SOFT)
    scene.add((0, 1.63 * stature, 0), (0.19, 0.25, 0.21), BALL)
    for side in (-1, 1):
        step = side * stride
        scene.add((side * 0.1, 0.43 * stature, step * 0.4), (0.16, 0.9 * stature, 0.17), POST, (0, -step, 0))
        scene.add((side * 0.28, 1.1 * stature, 0), (0.1, 0.65, 0.1), POST, (0, step, side * between(0, 0.3)))
    if scene.rng.chance(0.3):  # on a bicycle
        for end in (-0.55, 0.55):
            scene.add((0, 0.35, end), (0.06, 0.7, 0.7), WHEEL, fill=0.5, grain=0.06)


def pole(scene: Scene, x: float, z: float) -> None:
    rng = scene.rng
    scene.begin(x, z, rng.either_way(0.4))
    height, width = rng.log_uniform(0.8, 8), rng.log_uniform(0.05, 0.3)
    scene.add((0, height / 2, 0), (width, height, width), POST)
    if height > 1.8 and rng.chance(0.6):
        sign = (rng.log_uniform(0.35, 1.6), rng.uniform(0.35, 1), rng.uniform(0.03, 0.3))
        scene.add((0, min(height, rng.uniform(2, 3.5)), -width), sign, rng.choice([BOX, DISC]))


def foliage(scene: Scene, centre: Triple, size: Triple, shape: Triple = BALL) -> None:
    rng = scene.rng
    tilt = (rng.uniform(0, 3) if shape == BALL else 0, 0, 0)
    scene.add(centre, size, shape, tilt, fill=rng.log_uniform(0.1, 0.6), grain=rng.log_uniform(0.05, 0.22))


def tree(scene: Scene, x: float, z: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(x, z, loss=between(0, 0.15))
    height, trunk, crown = between(1.5, 5), rng.log_uniform(0.12, 0.7), between(2, 7)
    lean = (0, rng.either_way(0.1), rng.either_way(0.1))
    scene.add((0, height * 0.7, 0), (trunk, height * 1.4, trunk), POST, lean)
    for _ in range(rng.randint(1, 3)):
        centre = (rng.either_way(crown / 4), height + between(0.1, 0.5) * crown, rng.either_way(crown / 4))
        foliage(scene, centre, (crown * between(0.6, 1), crown * between(0.6, 1.3), crown * between(0.6, 1)))


def bush(scene: Scene, x: float, z: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(x, z, loss=between(0, 0.15))
    size = min(rng.log_uniform(0.6, 6), abs(x) - 2)
    for _ in range(rng.randint(1, 3)):
        centre = (rng.either_way(size / 3), size * between(0, 0.4), rng.either_way(size / 2))
        foliage(scene, centre, (size * between(0.6, 1.2), size * between(0.6, 1.4), size * between(0.7, 1.6)))


def building(scene: Scene, x: float, z: float, length: float, side: int) -> None:
    rng, between = scene.rng, scene.rng.uniform
    depth, height = between(6, 14), between(3, 16)
    scene.begin(x + side * depth / 2, z + length / 2, rng.gauss(0, 0.08), loss=between(0, 0.03))
    scene.add((0, height / 2, 0), (depth, height, length))
    front = -side * depth / 2
    for _ in range(rng.randint(0, 5)):
        if rng.chance(0.4):  # a window
            scene.loss = between(0.4, 1)
            scene.add((front, between(1.2, 3), rng.either_way(0.4 * length)), (0.06, between(1, 2), between(0.8, 3)))
        else:
            scene.loss = 0.0
            porch = (rng.log_uniform(0.2, 3), between(0.3, 6), between(0.3, 4))
            scene.add((front, between(0, 4), rng.either_way(0.5 * length)), porch)


def barrier(scene: Scene, x: float, z: float, length: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.begin(x, z + length / 2, rng.gauss(0, 0.04) if rng.chance(0.85) else QUARTER_TURN)
    height = between(0.5, 2.3)
    centre = (0, height / 2, 0)
    match rng.choices(["hedge", "fence", "wall", "guard rail"], [35, 25, 20, 20])[0]:
        case "hedge":
            foliage(scene, centre, (between(0.6, 1.6), height, length), (0.6, 0.6, 0.4))
        case "fence":
            scene.add(centre, (0.04, height, length), fill=between(0.25, 0.8), grain=-rng.log_uniform(0.08, 0.5))
        case "wall":
            scene.add(centre, (between(0.15, 0.5), height, length))
        case _:
            scene.add((0, 0.6, 0), (0.1, 0.32, length))
            scene.add((0, 0.25, 0), (0.08, 0.5, length), fill=0.06, grain=-2.0)


def road(scene: Scene) -> None:
    rng, between = scene.rng, scene.rng.uniform
    scene.add((0, -5, 50), (600, 10, 600))
    if rng.chance(0.6):  # its crown
        size = (between(30, 80), 2 + between(0.05, 0.3), between(150, 400))
        scene.add((rng.either_way(2), -1, between(20, 70)), size, BALL)
    if rng.chance(0.3):  # a rise
        scene.add((0, -2, between(70, 130)), (300, 4, 160), BOX, (0, -between(0.03, 0.07), 0))
    for _ in range(rng.randint(0, 8) * rng.chance(0.5)):  # rails, kerbs, ruts and bumps
        size = (rng.log_uniform(0.08, 6), between(0.04, 0.35), rng.log_uniform(3, 150))
        scene.add((rng.either_way(14), 0, between(10, 70)), size, rng.choice([BOX, BALL]), (rng.gauss(0, 0.08), 0, 0))


def roadside(scene: Scene, side: int, urban: float, green: float, traffic: float) -> None:
    rng, between = scene.rng, scene.rng.uniform
    kerb = side * rng.log_uniform(3, 12)
    scene.begin(loss=0.0)
    scene.add((kerb + side * 40, 0, 50), (80, between(0.05, 0.4), 300))
    if rng.chance(0.5):  # a verge of grass
        scene.begin(loss=0.02)
        width = rng.log_uniform(1, 25)
        size = (width, rng.log_uniform(0.3, 1), 200.0)
        scene.add(
            (kerb + side * (width / 2 + between(0, 3)), 0, 50), size, fill=between(0.3, 0.8), grain=between(0.04, 0.1)
        )
    if rng.chance(0.25):  # an embankment
        scene.begin(loss=0.02)
        size = (between(15, 30), between(2, 12), between(40, 200))
        scene.add((kerb + side * between(12, 25), 0, between(20, 70)), size, BALL, fill=0.8, grain=0.12)

    z, setback = -5.0, rng.log_uniform(1.5, 14)
    while z < 130:
        length = between(6, 25)
        if rng.chance(urban):
            building(scene, kerb + side * (setback + between(0, 4)), z, length, side)
        if rng.chance(0.5):
            barrier(scene, kerb + side * between(0.3, setback), z, length)
        z += length + between(0, 8) * rng.chance(0.6)

    z, nose_in = between(0, 8), rng.chance(0.2)
    while z < 95:
        if rng.chance(traffic):
            x = kerb + side * (between(1, 3) if nose_in else between(-0.9, 0.6))
            car(scene, x, z, QUARTER_TURN * nose_in + rng.gauss(0, 0.06))
        z += between(2.5, 3.5) if nose_in else between(5, 9)

    kinds = ((pole, between(2, 12), 4), (tree, 22 * green, 25), (bush, 20 * green, 18), (person, 7 * urban**2, 4))
    for make, count, reach in kinds:
        for _ in range(int(count)):
            z = between(0, 110)
            make(scene, kerb + side * rng.log_uniform(0.3, reach) * (1 + z / 100), z)


def street(rng: Rng) -> Scene:
    scene, between = Scene(rng), rng.uniform
    road(scene)
    urban, green, traffic = rng.random(), rng.random(), rng.random()
    for side in (-1, 1):
        roadside(scene, side, urban, green, traffic)
    for _ in range(rng.randint(0, 5)):
        yaw = rng.gauss(0, 0.1) if rng.chance(0.8) else between(0, math.tau)
        car(scene, rng.either_way(5), between(15, 90), yaw)
    for _ in range(rng.randint(0, 8)):  # what closes the view
        if rng.chance(urban):
            building(scene, rng.either_way(50), between(60, 125), between(8, 25), 1)
        else:
            tree(scene, rng.either_way(40), between(60, 125))
    for _ in range(rng.randint(0, 12)):
        scene.begin(rng.choice((-1, 1)) * between(3.5, 14), between(5, 70))
        scene.add_any((0, between(0, 0.8), 0), rng.log_uniform(0.4, 2.5))
    return scene
