"""A completed scan into the messages of the 360-degree cloud and the range image."""

from collections.abc import Collection, Iterator, Sequence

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
        if isinstance(frame := outputs.frame, LidarFrame) and frame.read_picture:
            colours = np.full((points.shape[1], 3), NO_COLOUR, np.uint8) if colours is None else colours
            if frame.rgb is not None:
                point, pixel, depth_m = project(transformed(frame.pose, points), frame.camera)
                is_seen = depth_m < outputs.completion.dense.ravel()[pixel] * HIDDEN_BEYOND
                colours[point[is_seen]] = frame.rgb.reshape(-1, 3)[pixel[is_seen]]
    return colours


def scan_fields(
    frame: ScanFrame, completer: Completer, settings: LidarSettings, cameras: Sequence[Outputs] = ()
) -> dict[str, Array]:
    """float32 [N] each: the returns, the remembered ones and then the filled points, in the LiDAR's frame."""
    check_float32_holds(frame.sweep.frame_from_sensor[:3, 3])
    returns, intensity, scan = frame.cloud.points, frame.cloud.field(*INTENSITY_FIELDS), frame.complete(completer)
    filled, count = scan.filled(settings.scan_density, settings.scan_voxel_m), returns.shape[1]
    points, first_filled = np.hstack([returns, scan.remembered, filled.points]), count + len(scan.ages_s)
    colours = colours_of(points, cameras)
    if not np.array_equal(frame.sweep.frame_from_sensor, np.eye(4)):
        points = transformed(frame.sweep.frame_from_sensor, points)
    others = dict(
        zip(("intensity", "measured", "uncertainty", "age_s"), np.zeros((4, points.shape[1]), np.float32), strict=True)
    )
    others["intensity"][:count] = 0 if intensity is None else intensity
    others["measured"][:count] = 1
    others["age_s"][count:first_filled] = scan.ages_s
    others["uncertainty"][first_filled:] = filled.uncertainty
    if colours is not None:
        others["rgb"] = packed_rgb(colours[None])[0] if len(colours) else np.zeros(0, np.float32)
    return dict(zip("xyz", points, strict=True)) | others


def scan_messages(
    frame: ScanFrame,
    completer: Completer,
    settings: LidarSettings,
    encoder: Encoder,
    wanted: Collection[str],
    cameras: Sequence[Outputs] = (),
) -> Iterator[tuple[str, Message]]:
    header = encoder.header(frame.cloud.stamp, frame.sweep.frame)
    # The image first: it needs every ray, and then the points need no further run of the network.
    if "scan/image" in wanted:
        yield "scan/image", encoder.image(header, frame.complete(completer).range_image(settings.scan_density))
    if "scan/points" in wanted:
        fields = {name: values[None] for name, values in scan_fields(frame, completer, settings, cameras).items()}
        yield "scan/points", encoder.cloud(header, fields, is_dense=True)
