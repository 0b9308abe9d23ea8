"""A scene as a table of solids. World axes: x right, y up, z forward, in metres.

Every solid is the unit box, cut by an ellipsoid, under an affine map. That covers boxes,
cylinders, balls and rounded boxes with a single ray test.
"""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.simulation.rng import Rng

Triple = tuple[float, float, float]

# A sensor that sees little of a scene is placed anew, up to so many times.
MOST_PLACINGS = 4
# Where each property starts in a solid's row.
CENTRE, BOUND, TO_UNIT, ROUNDING, FILL, GRAIN, OBJECT, LOSS, GLASS = 0, 3, 4, 13, 16, 17, 18, 19, 20

BOX: Triple = (0, 0, 0)
BALL: Triple = (1, 1, 1)
POST: Triple = (1, 0, 1)
WHEEL: Triple = (0, 1, 1)
DISC: Triple = (1, 1, 0)
SOFT: Triple = (0.68, 0.68, 0.68)


def rotation(yaw_pitch_roll: Triple | Array) -> Array:
    return np.asarray(Rotation.from_euler("YXZ", yaw_pitch_roll).as_matrix())


def turned(x: float, z: float, yaw: float) -> tuple[float, float]:
    return x * math.cos(yaw) + z * math.sin(yaw), z * math.cos(yaw) - x * math.sin(yaw)


class Scene:
    """Collects solids, object by object. Contours run between objects."""

    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self._rows: list[tuple[float, ...]] = []
        self._object = 0
        self.begin(loss=0.0)

    def begin(
        self, x: float = 0.0, z: float = 0.0, yaw: float = 0.0, y: float = 0.0, loss: float | None = None
    ) -> None:
        """Start an object; `loss` is the share of a sensor's returns that it swallows."""
        self._object += 1
        self.origin, self.yaw = (x, y, z), yaw
        if loss is None:
            loss = self.rng.uniform(0.3, 1) if self.rng.chance(0.06) else self.rng.uniform(0, 0.04)
        self.loss = loss

    def place(self, x: float, z: float) -> tuple[float, float]:
        """The world position of a point on the current object's floor plan."""
        right, ahead = turned(x, z, self.yaw)
        return self.origin[0] + right, self.origin[2] + ahead

    def add(
        self,
        centre: Triple,
        size: Triple,
        shape: Triple = BOX,
        tilt: Triple = (0, 0, 0),
        *,
        fill: float = 1.0,
        grain: float = 0.0,
        glass: bool = False,
    ) -> None:
        """`fill` under 1 makes it porous: foliage if `grain` is positive, slats if negative."""
        x, z = self.place(centre[0], centre[2])
        bound = (max(size) if shape == BALL else math.hypot(*size)) / 2
        pose = (x, self.origin[1] + centre[1], z, bound, self.yaw + tilt[0], *tilt[1:])
        self._rows.append((*pose, *size, *shape, fill, grain, self._object, self.loss, glass))

    def add_any(self, centre: Triple, size: float) -> None:
        rng = self.rng
        shape = rng.choice([BOX, BOX, BOX, POST, POST, BALL, SOFT, WHEEL])
        lean = float(rng.chance(0.3))
        tilt = (rng.uniform(0, math.tau), rng.either_way(lean), rng.either_way(lean))
        width, height, depth = (size * rng.log_uniform(0.25, 1.5) for _ in range(3))
        self.add(centre, (width, height, depth), shape, tilt)

    def table(self) -> Array:
        rows = np.array(self._rows)
        to_unit = rotation(rows[:, 4:7]).transpose(0, 2, 1) / (rows[:, 7:10, None] / 2)
        return np.hstack([rows[:, :4], to_unit.reshape(-1, 9), rows[:, 10:]]).astype(np.float32)
