"""Arrays to messages."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.messages.clouds import FIELD_TYPES
from depth_completion_ros.pipeline.messages.headers import Message

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"


def to_millimetres(depth_m: Array) -> Array:
    """uint16, in which 0 stands for everything that does not fit."""
    millimetres = np.rint(np.where(is_measured(depth_m) & (depth_m < 66), depth_m, 0) * np.float32(1000))
    return np.where(millimetres < 65535, millimetres, 0).astype(np.uint16)


def packed_rgb(rgb: Array) -> Array:
    """uint8 [H, W, 3] by PCL's convention: the bytes B, G, R and one unused, read as a float."""
    packed = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA)
    packed[..., 3] = 0
    return np.asarray(packed.view(np.float32)[..., 0])


@dataclass(frozen=True)
class Encoder:
    """Builds rclpy's or rosbags' messages, given how to find a class and how to wrap a flat array."""

    class_of: Callable[[str], Any]
    sequence: Callable[[Array], Any]
    octet: Callable[[int], Any] = int

    def header(self, stamp: int, frame: str) -> Message:
        time = self.class_of("builtin_interfaces/msg/Time")(sec=stamp // 10**9, nanosec=stamp % 10**9)
        return self.class_of("std_msgs/msg/Header")(stamp=time, frame_id=frame)

    def _bytes(self, values: Array) -> Any:
        return self.sequence(np.ascontiguousarray(values).reshape(-1).view(np.uint8))

    def image(self, header: Message, values: Array) -> Message:
        """float32 or uint16 [H, W], or uint8 RGB."""
        return self.class_of(IMAGE)(
            header=header,
            height=values.shape[0],
            width=values.shape[1],
            encoding={"float32": "32FC1", "uint16": "16UC1", "uint8": "rgb8"}[values.dtype.name],
            is_bigendian=0,
            step=values[0].nbytes,
            data=self._bytes(values),
        )

    def compressed(self, header: Message, format_name: str, content: bytes) -> Message:
        data = self._bytes(np.frombuffer(content, np.uint8))
        return self.class_of(COMPRESSED_IMAGE)(header=header, format=format_name, data=data)

    def camera_info(self, header: Message, camera: Camera) -> Message:
        intrinsics = camera.matrix * (camera.fx > 0)
        return self.class_of(CAMERA_INFO)(
            header=header,
            height=camera.height,
            width=camera.width,
            distortion_model=camera.lens.model,
            d=self.sequence(np.array(camera.lens.coefficients, np.float64)),
            k=intrinsics.ravel(),
            r=np.eye(3).ravel(),
            p=np.hstack([intrinsics, np.zeros((3, 1))]).ravel(),
            binning_x=0,
            binning_y=0,
            roi=self.class_of("sensor_msgs/msg/RegionOfInterest")(
                x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
            ),
        )

    def cloud(self, header: Message, fields: Mapping[str, Array], is_dense: bool = False) -> Message:
        """Each field is float32 [H, W]."""
        planes = list(fields.values())
        points = cv2.merge(planes) if planes[0].size else np.stack(planes, -1)
        return self.table(header, points.view([(name, "<f4") for name in fields])[..., 0], is_dense)

    def table(self, header: Message, points: Array, is_dense: bool = False) -> Message:
        """A structured array, [N] or [H, W], as a cloud. Fields that are no plain numbers are left as padding."""
        points = np.atleast_2d(points.astype(points.dtype.newbyteorder("<"), copy=False))
        describe, numbers = self.class_of("sensor_msgs/msg/PointField"), {kind: n for n, kind in FIELD_TYPES.items()}
        return self.class_of(POINT_CLOUD)(
            header=header,
            height=points.shape[0],
            width=points.shape[1],
            fields=[
                describe(
                    name=name.lower(), offset=offset, datatype=numbers[kind.base.str[1:]], count=math.prod(kind.shape)
                )
                for name, (kind, offset, *_) in (points.dtype.fields or {}).items()
                if kind.base.str[1:] in numbers
            ],
            is_bigendian=False,
            point_step=points.itemsize,
            row_step=points.itemsize * points.shape[1],
            data=self._bytes(points),
            is_dense=is_dense,
        )

    def transforms(self, stamped_links: Iterable[tuple[int, Link]]) -> Message:
        def one(stamp: int, link: Link) -> Message:
            shift = self.class_of("geometry_msgs/msg/Vector3")(**dict(zip("xyz", link.placement[:3], strict=True)))
            turn = self.class_of("geometry_msgs/msg/Quaternion")(**dict(zip("xyzw", link.placement[3:], strict=True)))
            return self.class_of("geometry_msgs/msg/TransformStamped")(
                header=self.header(stamp, link.parent),
                child_frame_id=link.child,
                transform=self.class_of("geometry_msgs/msg/Transform")(translation=shift, rotation=turn),
            )

        return self.class_of(TRANSFORMS)(transforms=[one(*pair) for pair in stamped_links])

    def diagnostics(self, stamp: int, name: str, level: int, summary: str, values: Mapping[str, str]) -> Message:
        pair = self.class_of("diagnostic_msgs/msg/KeyValue")
        status = self.class_of("diagnostic_msgs/msg/DiagnosticStatus")(
            level=self.octet(level),
            name=name,
            message=summary,
            hardware_id=values["device"],
            values=[pair(key=key, value=value) for key, value in values.items()],
        )
        return self.class_of(DIAGNOSTICS)(header=self.header(stamp, ""), status=[status])
