"""An image of measurements, with its geometry."""

from dataclasses import dataclass, field

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.history import Past
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import Link


@dataclass(frozen=True)
class ImageFrame:
    """A depth camera's image, or one of a LiDAR's returns. `measured` is float32 metres with 0 for none."""

    stamp: int
    frame_id: str
    camera: Camera | None
    measured: Array
    links: tuple[Link, ...]
    rgb: Array | None = None
    name: str = ""
    past: Past = field(default_factory=Past)

    def complete(self, completer: Completer) -> Completion:
        return completer.complete_after(self.past, self.measured, self.rgb, self.camera)
