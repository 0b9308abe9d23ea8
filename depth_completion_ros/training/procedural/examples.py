"""An endless dataset: each index is one seeded view of one seeded scene."""

from functools import lru_cache
from typing import Literal

import torch

from depth_completion_ros.arrays import Array
from depth_completion_ros.datasets.example import Example
from depth_completion_ros.training.procedural import colour, depth_camera, lidar, points, rooms, streets
from depth_completion_ros.training.procedural.dice import Dice
from depth_completion_ros.training.procedural.view import View

Sensor = Literal["lidar", "points", "depth_camera"]


@lru_cache(maxsize=8192)
def build_scene(seed: str, outdoor_share: float) -> tuple[Array, bool]:
    """A table of solids, and whether they are outdoors."""
    dice = Dice(seed)
    outdoor = dice.chance(outdoor_share)
    make = streets.street if outdoor else rooms.room if dice.chance(0.85) else rooms.clutter
    return make(dice).table(), outdoor


class ProceduralExamples:
    """Different `seed` texts share no scene."""

    def __init__(
        self,
        sensor: Sensor,
        size: tuple[int, int],
        *,
        seed: str,
        length: int = 2**40,
        scenes: int = 6000,
        outdoor_share: float = 0.75,
        device: str = "cpu",
    ) -> None:
        self.sensor, self.size, self.seed, self.length = sensor, size, seed, length
        self.scenes, self.outdoor_share, self.device = scenes, outdoor_share, device

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Example:
        if not 0 <= index < self.length:
            raise IndexError(index)
        table, outdoor = build_scene(f"{self.seed} scene {index % self.scenes}", self.outdoor_share)
        whole_room = self.sensor == "points" and not outdoor
        size = (self.size[0], self.size[0] * 4 // 3) if whole_room else self.size
        solids, dice = torch.from_numpy(table).to(self.device), Dice(f"{self.seed} view {index}")
        view, rgb = View(solids, outdoor, size, dice, whole_room), None
        if self.sensor == "lidar":
            truth, measured = lidar.true_depth(view), lidar.scan(view)
        elif self.sensor == "points":
            truth, measured = points.truth_and_source(view)
        else:
            surface = view.surface()
            truth, measured = view.depth, depth_camera.measure(view, *surface)
            rgb = colour.photograph(view, *surface).cpu().numpy()
        contour = view.contour.cpu().numpy()
        return Example(f"scene-{index}", truth.cpu().numpy(), measured.cpu().numpy(), rgb, contour, view.focal)
