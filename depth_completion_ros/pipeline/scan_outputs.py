"""A completed scan into the messages of the full circle."""

from collections.abc import Collection, Iterator

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.inference.completer import Completer
from depth_completion_ros.messages.encoding import IMAGE, POINT_CLOUD, Encoder
from depth_completion_ros.messages.headers import Message
from depth_completion_ros.pipeline.frame import ScanFrame
from depth_completion_ros.settings import LidarSettings

SCAN_TYPES = {"scan/points": POINT_CLOUD, "scan/image": IMAGE}
INTENSITY_FIELDS = ("intensity", "i", "reflectivity", "reflectance", "signal")


def scan_fields(frame: ScanFrame, completer: Completer, settings: LidarSettings) -> dict[str, Array]:
    """float32 [N] each: first the returns, and then the filled points, in the LiDAR's frame."""
    returns, intensity = frame.cloud.points, frame.cloud.field(*INTENSITY_FIELDS)
    filled, count = frame.complete(completer).filled(settings.scan_density, settings.scan_voxel_m), returns.shape[1]
    points = np.hstack([returns, filled.points])
    if not np.array_equal(frame.sweep.frame_from_sensor, np.eye(4)):
        points = transformed(frame.sweep.frame_from_sensor, points)
    others = dict(zip(("intensity", "measured", "uncertainty"), np.zeros_like(points), strict=True))
    others["intensity"][:count] = 0 if intensity is None else intensity
    others["measured"][:count] = 1
    others["uncertainty"][count:] = filled.uncertainty
    return dict(zip("xyz", points, strict=True)) | others


def scan_messages(
    frame: ScanFrame, completer: Completer, settings: LidarSettings, encoder: Encoder, wanted: Collection[str]
) -> Iterator[tuple[str, Message]]:
    header = encoder.header(frame.cloud.stamp, frame.sweep.frame)
    if "scan/points" in wanted:
        fields = {name: values[None] for name, values in scan_fields(frame, completer, settings).items()}
        yield "scan/points", encoder.cloud(header, fields, is_dense=True)
    if "scan/image" in wanted:
        yield "scan/image", encoder.image(header, frame.complete(completer).range_image(settings.scan_density))
