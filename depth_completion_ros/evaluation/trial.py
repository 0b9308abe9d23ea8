"""One input with what it is scored on."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.completer import Completer
from depth_completion_ros.pipeline.frame import LidarFrame


class CloudInput(NamedTuple):
    """The points of a frame's cloud that a mask keeps. `ring` numbers all of its points, if it has rings."""

    frame: LidarFrame
    kept: Array
    ring: Array | None

    def only(self, mask: Array) -> "CloudInput":
        return self._replace(kept=self.kept & mask)

    def image(self) -> Array:
        return self.frame.network_input(self.kept)

    def returns(self) -> tuple[Array, Array | None]:
        """As `complete_scan` takes them."""
        return self.frame.scan.cloud.points[:, self.kept].T, None if self.ring is None else self.ring[self.kept]


@dataclass(frozen=True)
class Trial:
    """Depths are float32 metres with 0 for none. `regions` are further masks that are scored apart.

    Where there is a `cloud`, `measured` is its projection, for the methods that take images.
    """

    name: str
    protocol: str
    measured: Array
    truth: Array
    rgb: Array | None = None
    contour: Array | None = None
    recorded: Array | None = None
    regions: dict[str, Array] = field(default_factory=dict)
    cloud: CloudInput | None = None

    def complete(self, completer: Completer) -> Completion:
        if self.cloud and completer.takes_scans:
            frame = self.cloud.frame
            return completer.complete_scan(*self.cloud.returns()).seen_by(frame.camera, frame.pose)
        return completer.complete(self.measured, self.rgb)

    def thinned(self, dropped_share: float, rng: np.random.Generator) -> "Trial":
        if not dropped_share:
            return self
        if self.cloud:
            return self.with_cloud(self.cloud.only(rng.random(len(self.cloud.kept)) >= dropped_share))
        return replace(self, measured=self.measured * (rng.random(self.measured.shape) >= dropped_share))

    def with_rings(self, count: int) -> "Trial | None":
        """As a scanner of so many rings would see it, if that count about divides this one's."""
        if self.cloud is None or self.cloud.ring is None:
            return None
        have = int(self.cloud.ring.max()) + 1
        step = round(have / count)
        if not step or abs(have / step / count - 1) >= 0.2:
            return None
        return self if step == 1 else self.with_cloud(self.cloud.only(self.cloud.ring % step == 0))

    def with_cloud(self, cloud: CloudInput) -> "Trial":
        return replace(self, measured=cloud.image(), cloud=cloud)
