"""The demo's street and room."""

from depth_completion_ros.simulation.demo.shapes import Shape
from depth_completion_ros.simulation.solids import Triple


def car(x: float, y: float) -> list[Shape]:
    wheels = [
        Shape((x + end, y + side, 0.32), (0.64, 0.3, 0.64), round=True) for end in (-1.3, 1.3) for side in (-0.8, 0.8)
    ]
    return [Shape((x, y, 0.6), (4.2, 1.8, 0.7)), Shape((x - 0.1, y, 0.95), (3.4, 1.7, 1.2), round=True), *wheels]


def person(x: float, y: float) -> list[Shape]:
    legs = [Shape((x, y + side, 0.42), (0.16, 0.16, 0.85)) for side in (-0.12, 0.12)]
    return [
        Shape((x, y, 1.15), (0.3, 0.55, 0.85), round=True),
        Shape((x, y, 1.67), (0.22, 0.22, 0.26), round=True),
        *legs,
    ]


def tree(x: float, y: float) -> list[Shape]:
    return [Shape((x, y, 1.5), (0.35, 0.35, 3)), Shape((x, y, 4), (3.6, 3.6, 3.2), round=True)]


def sign(x: float, y: float) -> list[Shape]:
    return [Shape((x, y, 1.3), (0.1, 0.1, 2.6)), Shape((x, y, 2.7), (0.08, 0.8, 0.8), round=True)]


def on_legs(top: Shape) -> list[Shape]:
    (x, y, height), (length, width, _) = top.centre, top.size
    corners = [(x + end * (length / 2 - 0.04), y + side * (width / 2 - 0.04)) for end in (-1, 1) for side in (-1, 1)]
    return [top, *(Shape((*corner, height / 2), (0.05, 0.05, height), top.colour) for corner in corners)]


def chair(x: float, y: float, colour: Triple) -> list[Shape]:
    return [
        *on_legs(Shape((x, y, 0.45), (0.45, 0.45, 0.05), colour)),
        Shape((x + 0.2, y, 0.78), (0.05, 0.45, 0.35), colour),
    ]


STREET = [
    Shape((0, 0, -0.5), (400, 400, 1)),
    Shape((10, 14, 5), (30, 8, 10)),
    Shape((42, 15, 4), (22, 8, 8)),
    Shape((16, -15, 4), (36, 8, 8)),
    Shape((58, -6, 5), (8, 34, 10)),
    *car(10, 3.6),
    *car(17, 3.9),
    *car(24, -0.8),
    *car(13, -5.2),
    *person(8, -1.6),
    *person(14, 0.9),
    *tree(21, -7),
    *tree(26, 7),
    *tree(38, -5),
    *sign(11, -3.4),
]

ROOM = [
    Shape((0, 0, -0.5), (20, 20, 1), (170, 140, 105)),
    Shape((5.3, 0, 1.5), (1, 20, 6), (215, 210, 195)),
    Shape((0, 2.7, 1.5), (20, 1, 6), (185, 200, 205)),
    Shape((4.5, -1.7, 0.9), (0.6, 1.2, 1.8), (120, 85, 60)),
    Shape((4.78, 0.6, 1.5), (0.04, 1.1, 0.7), (70, 110, 150)),
    *on_legs(Shape((2.9, 0.1, 0.72), (0.9, 1.5, 0.05), (225, 195, 150))),
    Shape((2.7, 0.5, 0.9), (0.3, 0.3, 0.3), (200, 60, 50), round=True),
    Shape((2.9, -0.3, 0.9), (0.2, 0.35, 0.32), (60, 130, 80)),
    *chair(2.1, -0.95, (50, 70, 130)),
    *chair(3.3, 1.45, (50, 70, 130)),
]

# The demo adds what a sensor measures badly or not at all.
HARD_STREET = [*STREET, *(part._replace(material="black") for part in car(17, -1.3))]
HARD_ROOM = [
    *ROOM,
    Shape((2.8, 1.2, 0.22), (0.4, 0.45, 0.44), (24, 24, 27), material="black"),
    Shape((4.74, 0.6, 1.5), (0.04, 1.14, 0.74), (16, 17, 20), material="black"),
    Shape((2.55, 0.1, 0.865), (0.1, 0.1, 0.24), (215, 235, 240), material="glass"),
]
