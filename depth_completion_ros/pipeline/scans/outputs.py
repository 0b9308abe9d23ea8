"""A completed scan into the messages of the 360-degree cloud and the range image."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.projection import project, transformed
from depth_completion_ros.images.measurements import NO_COLOUR
from depth_completion_ros.pipeline.frame import LidarFrame, ScanFrame
from depth_completion_ros.pipeline.messages.encoding import IMAGE, POINT_CLOUD, Encoder, packed_rgb
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.outputs import Outputs
from depth_completion_ros.pipeline.units import check_float32_holds
from depth_completion_ros.settings import LidarSettings

SCAN_TYPES = {"scan/points": POINT_CLOUD, "scan/image": IMAGE}
INTENSITY_FIELDS = ("intensity", "i", "reflectivity", "reflectance", "signal")
# A point that is this many times as far as the surface in its pixel lies behind it.
HIDDEN_BEYOND = 1.1


def colours_of(points: Array, cameras: Sequence[Outputs]) -> Array | None:
    """uint8 [N, 3]: from the first camera that sees each point, else grey. None unless a camera has a colour topic."""
    colours = None
    for outputs in reversed(cameras):
        if isinstance(frame := outputs.frame, LidarFrame) and frame.read_rgb:
            colours = np.full((points.shape[1], 3), NO_COLOUR, np.uint8) if colours is None else colours
            if frame.rgb is not None:
                point, pixel, depth_m = project(transformed(frame.pose, points), frame.camera)
                is_seen = depth_m < outputs.completion.dense.ravel()[pixel] * HIDDEN_BEYOND
                colours[point[is_seen]] = frame.rgb.reshape(-1, 3)[pixel[is_seen]]
    return colours


class ScanOutputs(NamedTuple):
    """`cameras` colour the cloud."""

    frame: ScanFrame
    completer: Completer | None
    settings: LidarSettings
    cameras: Sequence[Outputs]

    def messages(self, encoder: Encoder, wanted: Collection[str]) -> Iterator[tuple[str, Message]]:
        header = encoder.header(self.frame.cloud.stamp, self.frame.sweep.frame)
        # The image first: it needs every ray, and then the points need no further run of the network.
        if "scan/image" in wanted and self.completer:
            image = self.frame.complete(self.completer).range_image(self.settings.scan_density)
            yield "scan/image", encoder.image(header, image)
        if "scan/points" in wanted:
            fields = {name: values[None] for name, values in self.cloud_fields().items()}
            yield "scan/points", encoder.cloud(header, fields, is_dense=True)

    def cloud_fields(self) -> dict[str, Array]:
        """float32 [N] each: the returns, the remembered ones and then the filled points, in the LiDAR's frame."""
        assert self.completer
        cloud, frame_from_sensor = self.frame.cloud, self.frame.sweep.frame_from_sensor
        check_float32_holds(frame_from_sensor[:3, 3])
        scan, count = self.frame.complete(self.completer), cloud.points.shape[1]
        filled = scan.filled(self.settings.scan_density, self.settings.scan_voxel_m)
        points, first_filled = np.hstack([cloud.points, scan.remembered, filled.points]), count + len(scan.ages_s)
        colours, intensity = colours_of(points, self.cameras), cloud.field(*INTENSITY_FIELDS)
        if not np.array_equal(frame_from_sensor, np.eye(4)):
            points = transformed(frame_from_sensor, points)
        others = {name: np.zeros_like(points[0]) for name in ("intensity", "measured", "uncertainty", "age_s")}
        others["intensity"][:count] = 0 if intensity is None else intensity
        others["measured"][:count] = 1
        others["age_s"][count:first_filled] = scan.ages_s
        others["uncertainty"][first_filled:] = filled.uncertainty
        if colours is not None:
            others["rgb"] = packed_rgb(colours[None])[0] if len(colours) else np.zeros(0, np.float32)
        return dict(zip("xyz", points, strict=True)) | others
