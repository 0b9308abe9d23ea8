"""An endless dataset: each index is one seeded view of one seeded scene."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.recordings.datasets.example import Example, ScanExample
from depth_completion_ros.recordings.datasets.holes import surface_labels
from depth_completion_ros.simulation import colour, depth_camera, lidar, places, rooms, streets
from depth_completion_ros.simulation.camera_scenes import BareView, CameraView, bare_room, with_near_objects
from depth_completion_ros.simulation.depth_camera import as_a_depth_image
from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.scan_patches import scan_patch
from depth_completion_ros.simulation.view import View

SimulatedSensor = Literal["lidar", "points", "depth_camera"]
ENDLESS = 2**40


def truth_and_source(view: View) -> tuple[Tensor, Tensor]:
    """What scattered points are drawn from: a LiDAR's scan, or indoors more often a depth image."""
    if view.outdoor or view.rng.chance(0.1):
        return lidar.true_depth(view), lidar.scan(view)
    depth = as_a_depth_image(view) if view.rng.chance(0.8) else view.depth
    return depth, depth


@lru_cache(maxsize=8192)
def build_scene(seed: str, outdoor_share: float, off_road_share: float = 0.0) -> tuple[Array, bool]:
    """A table of solids, and whether they are outdoors. `off_road_share` are forests and yards, or indoors halls."""
    rng = Rng(seed)
    outdoor = rng.chance(outdoor_share)
    if Rng(f"{seed} off the road").chance(off_road_share):
        make = rng.choice([places.forest, places.yard]) if outdoor else places.hall
    else:
        make = streets.street if outdoor else rooms.room if rng.chance(0.85) else rooms.clutter
    return make(rng).table(), outdoor


@dataclass(frozen=True)
class Scenery:
    """Different `seed` texts share no scene."""

    seed: str
    scenes: int = 6000
    outdoor_share: float = 0.75
    off_road_share: float = 0.0

    def draw(self, index: int) -> tuple[Array, bool, Rng]:
        """A view's solids, whether they are outdoors, and its random numbers."""
        scene = build_scene(f"{self.seed} scene {index % self.scenes}", self.outdoor_share, self.off_road_share)
        return *scene, Rng(f"{self.seed} view {index}")


class ProceduralScans:
    def __init__(self, size: tuple[int, int], scenery: Scenery) -> None:
        self.size, self.scenery = size, scenery

    def __len__(self) -> int:
        return ENDLESS

    def __getitem__(self, index: int) -> ScanExample:
        solids, outdoor, rng = self.scenery.draw(index)
        return scan_patch(solids, outdoor, self.size, rng)


class ProceduralExamples:
    """`scenery` are the fields of `Scenery`."""

    def __init__(
        self,
        sensor: SimulatedSensor,
        size: tuple[int, int],
        *,
        length: int = ENDLESS,
        device: str = "cpu",
        **scenery: Any,
    ) -> None:
        self.sensor = sensor
        self.size = size
        self.length = length
        self.device = device
        self.scenery = Scenery(**scenery)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Example:
        if not 0 <= index < self.length:
            raise IndexError(index)
        table, outdoor, rng = self.scenery.draw(index)
        if self.sensor == "depth_camera":
            return self._camera_example(index, table, outdoor, rng)
        whole_room = self.sensor == "points" and not outdoor
        size = (self.size[0], self.size[0] * 4 // 3) if whole_room else self.size
        view = View(torch.from_numpy(table).to(self.device), outdoor, size, rng, whole_room)
        if self.sensor == "lidar":
            truth, measured = lidar.true_depth(view), lidar.scan(view)
        else:
            truth, measured = truth_and_source(view)
        contour = view.contour.cpu().numpy()
        return Example(f"scene-{index}", truth.cpu().numpy(), measured.cpu().numpy(), None, contour, view.focal)

    def _camera_example(self, index: int, table: Array, outdoor: bool, rng: Rng) -> Example:
        kind: type[View] = CameraView
        if not outdoor and rng.chance(0.25):
            kind, table = BareView, bare_room(rng)
        elif not outdoor and rng.chance(0.6):
            table = with_near_objects(table, f"{self.scenery.seed} things {rng.randrange(self.scenery.scenes)}")
        view = kind(torch.from_numpy(table).to(self.device), outdoor, self.size, rng)
        surface = view.surface()
        images = view.depth, depth_camera.measure(view, *surface), colour.photograph(view, *surface)
        truth, measured, rgb, contour = (image.cpu().numpy() for image in (*images, depth_camera.contours(view)))
        solids, objects = (image.cpu().numpy() for image in ((view.solid + 1) * (view.depth > 0), view.objects))
        regions = np.stack([surface_labels(truth, rgb, rng.uniform(8, 28)), solids, objects], 2).astype(np.uint16)
        return Example(f"scene-{index}", truth, measured, rgb, contour, view.focal, regions)
