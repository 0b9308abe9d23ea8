"""An image of measurements, with its geometry."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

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
    coarse: "ImageFrame | None" = None
    """The frame at the depth's own, smaller size, if `measured` merely repeats its pixels. It has the `past`."""

    def at_size_of(self, shape: tuple[int, ...], camera: Camera | None, rgb: Array | None) -> "ImageFrame":
        """The same view in a larger picture."""
        measured = cv2.resize(self.measured, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return replace(self, camera=camera, measured=measured, rgb=rgb, past=Past(), coarse=self)

    def complete(self, completer: Completer) -> Completion:
        if (coarse := self.coarse) is None:
            return completer.complete_after(self.past, self.measured, self.rgb, self.camera)
        # A black picture counts as none, and still gives the size.
        picture = np.zeros((*self.measured.shape, 3), np.uint8) if self.rgb is None else self.rgb
        return completer.complete_after(coarse.past, coarse.measured, picture, coarse.camera)
