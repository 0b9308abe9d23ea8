"""One input with what it is scored on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.history import Past
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.spherical import spherical
from depth_completion_ros.pipeline.frame import ImageFrame, LidarFrame


def by_sector_and_elevation(points: Array) -> Array:
    """A key that sorts points by their degree of azimuth, and within that upwards."""
    azimuth, elevation, _ = spherical(points)
    return np.asarray(4.0 * np.floor(np.degrees(azimuth)).astype(np.float64) + elevation)


def ring_finder(points: Array, ring: Array) -> Callable[[Array], Array]:
    """Gives a point of an earlier sweep the ring of this sweep's nearest return above or below it.

    A ring's elevation shifts with the range, so one elevation for each ring would let hidden returns through.
    """
    keys, first = np.unique(by_sector_and_elevation(points), return_index=True)
    borders, rings = (keys[1:] + keys[:-1]) / 2, ring[first]
    return lambda earlier: rings[np.searchsorted(borders, by_sector_and_elevation(earlier))]


class CloudInput(NamedTuple):
    """The points of a frame's cloud that a mask keeps. `ring` numbers all of its points, if it has rings."""

    frame: LidarFrame
    kept: Array
    ring: Array | None

    def image(self) -> Array:
        return self.frame.network_input(self.kept)

    def returns(self) -> tuple[Array, Array | None]:
        """[3, N], and their rings."""
        points = self.frame.scan.cloud.points.compress(self.kept, axis=1)
        return points, None if self.ring is None else self.ring[self.kept]


@dataclass(frozen=True)
class Trial:
    """Depths are float32 metres with 0 for none. `regions` are further masks that are scored apart.

    Where there is a `cloud`, `measured` is its projection, for the methods that take images. What is hidden from the
    input is hidden from the earlier frames too, but only once `past` is read, which `finetune` never does.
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
    camera: Camera | None = None
    make_past: Callable[[], Past] = Past
    coarse: "Trial | None" = None
    """What a model is given, where `measured` merely repeats the pixels of a smaller depth image."""

    @cached_property
    def past(self) -> Past:
        return self.make_past()

    def complete(self, completer: Completer) -> Completion:
        if self.cloud is None:
            return self._image_frame().complete(completer)
        if not completer.takes_scans:
            return completer.complete(self.measured)
        frame = self.cloud.frame
        return completer.complete_scan_after(self.past, *self.cloud.returns()).seen_by(frame.camera, frame.pose)

    def without_pixels(self, hidden: Array) -> "Trial":
        def hide(depth_m: Array) -> Array:
            return np.where(hidden, np.float32(0), depth_m)

        return replace(self, measured=hide(self.measured), make_past=lambda: self.past.changed(hide))

    def without_rings(self, is_hidden: Callable[[Array], Array]) -> "Trial":
        """`is_hidden` makes a mask of ring numbers."""
        assert self.cloud and self.cloud.ring is not None
        points, ring = self.cloud.frame.scan.cloud.points, self.cloud.ring

        def make_past() -> Past:
            if not self.past.frames:
                return Past()
            rings_of = ring_finder(points, ring)
            return self.past.changed(lambda earlier: earlier[:, ~is_hidden(rings_of(earlier))])

        return self._without_returns(is_hidden(ring), make_past)

    def thinned(self, dropped_share: float, rng: np.random.Generator) -> "Trial":
        """An image loses the same pixels in every frame, and each sweep a share of its own."""
        if not dropped_share:
            return self
        if self.coarse:
            coarse = self.coarse.thinned(dropped_share, rng)
            enlarged = coarse._image_frame().at_size_of(self.measured.shape, None, None)
            return replace(self, measured=enlarged.measured, coarse=coarse)
        if self.cloud is None:
            return self.without_pixels(rng.random(self.measured.shape) < dropped_share)
        return self._without_returns(
            rng.random(len(self.cloud.kept)) < dropped_share,
            lambda: self.past.changed(lambda earlier: earlier[:, rng.random(earlier.shape[1]) >= dropped_share]),
        )

    def with_rings(self, count: int) -> "Trial | None":
        """As a scanner of so many rings would see it, if that count about divides this one's."""
        if self.cloud is None or self.cloud.ring is None:
            return None
        have = int(self.cloud.ring.max()) + 1
        step = round(have / count)
        if not step or abs(have / step / count - 1) >= 0.2:
            return None
        return self if step == 1 else self.without_rings(lambda ring: ring % step != 0)

    def _image_frame(self) -> ImageFrame:
        coarse = self.coarse._image_frame() if self.coarse else None
        return ImageFrame(0, "", self.camera, self.measured, (), self.rgb, past=self.past, coarse=coarse)

    def _without_returns(self, hidden: Array, make_past: Callable[[], Past]) -> "Trial":
        assert self.cloud
        cloud = self.cloud._replace(kept=self.cloud.kept & ~hidden)
        return replace(self, measured=cloud.image(), cloud=cloud, make_past=make_past)
