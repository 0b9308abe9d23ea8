"""Messages, bags and scenes for the tests, built byte by byte where the layout is the point."""

from collections import defaultdict

import numpy as np
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.rgbd import RgbdAssembler
from depth_completion_ros.pipeline.scans.assembler import LidarAssembler
from depth_completion_ros.recordings.bags.types import bag_encoder, ros2_types
from depth_completion_ros.recordings.bags.writing import new_bag
from depth_completion_ros.settings import LidarSettings, RgbdSettings
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import placed
from depth_completion_ros.simulation.demo.shapes import Shape
from depth_completion_ros.simulation.scan_patterns import even_rings

ENCODER, TYPES = bag_encoder(), ros2_types().types
T0, SECOND = 1_700_000_000 * 10**9, 10**9
CAMERA = Camera(320, 240, 250.0, 250.0, 160.0, 120.0)
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}

GROUND = Shape((0, 0, -0.5), (400, 400, 1))
WALL = Shape((20.5, 0, 5), (1, 200, 40))
BOX = Shape((5.05, 0, 0.6), (0.1, 1.5, 1.2))


def cloud(points, frame="lidar", stamp=T0, dtype=None, height=1, row_padding=0, **extra):
    """`points` are [3, N]; `dtype` is the layout of one point."""
    columns = {**dict(zip("xyz", points, strict=True)), **extra}
    dtype = np.dtype(
        dtype or [(name, "f4" if name in "xyz" else np.asarray(values).dtype) for name, values in columns.items()]
    )
    table = np.zeros(len(columns["x"]), dtype)
    for name in set(columns) & set(dtype.names):
        table[name] = columns[name]
    rows = np.pad(
        table.view(np.uint8).reshape(height, len(table) // height * dtype.itemsize), ((0, 0), (0, row_padding))
    )
    fields = [
        TYPES["sensor_msgs/msg/PointField"](name, offset, DATATYPES[kind.str[1:]], 1)
        for name, (kind, offset) in dtype.fields.items()
    ]
    big_endian = dtype[0].byteorder == ">"
    return TYPES["sensor_msgs/msg/PointCloud2"](
        ENCODER.header(stamp, frame),
        height,
        len(table) // height,
        fields,
        big_endian,
        dtype.itemsize,
        rows.shape[1],
        rows.ravel(),
        False,
    )


def image(values, encoding, frame="camera_optical", stamp=T0, row_padding=0):
    rows = np.pad(np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1), ((0, 0), (0, row_padding)))
    big_endian = int(values.dtype.byteorder == ">")
    return TYPES["sensor_msgs/msg/Image"](
        ENCODER.header(stamp, frame), *values.shape[:2], encoding, big_endian, rows.shape[1], rows.ravel()
    )


def compressed(data, format_name, frame="camera_optical", stamp=T0):
    return TYPES["sensor_msgs/msg/CompressedImage"](
        ENCODER.header(stamp, frame), format_name, np.frombuffer(bytes(data), np.uint8)
    )


def info(camera=CAMERA, frame="camera_optical", stamp=T0, **fields):
    message = ENCODER.camera_info(ENCODER.header(stamp, frame), camera)
    for name, value in fields.items():
        setattr(message, name, np.ravel(value).astype(float) if name in "dkrp" else value)
    return message


def transform(parent, child, pose, stamp=T0):
    return ENCODER.transforms([(stamp, Link.from_pose(parent, child, pose))])


def pose_of(link):
    pose = np.eye(4)
    pose[:3, 3], pose[:3, :3] = link.placement[:3], Rotation.from_quat(link.placement[3:]).as_matrix()
    return pose


def optical_at(x, y, z):
    return placed(x, y, z) @ BODY_FROM_OPTICAL


def scan(shapes, height_m=1.5, beams=32, columns=720, top_deg=15, bottom_deg=-15):
    return sensors.scan(shapes, np.array([[0], [0], [height_m]]), even_rings(beams, columns, top_deg, bottom_deg))


def lidar_assembler(**settings):
    return LidarAssembler(
        LidarSettings(**settings), "/siunet", {"points": "/points", "camera_info": "/camera_info"}, Health()
    )


def rgbd_assembler(**settings):
    topics = {role: f"/{role}" for role in ("depth", "color", "depth_camera_info", "color_camera_info")}
    return RgbdAssembler(RgbdSettings(**settings), "/den", topics, Health())


def newest(assembler, now_s):
    return next(assembler.newest(now_s), None)


def publication_of(assembler, *pairs, now_s=0.0):
    """What these (role, message) pairs give once waiting is over, or None."""
    for role, message in pairs:
        assembler.receive(role, message, now_s)
    return newest(assembler, now_s + 0.5)


def frames_and_notes(assembler, *pairs):
    publication = publication_of(assembler, *pairs)
    return publication.frames, publication.notes


def assemble(assembler, *pairs, now_s=0.0):
    """The publication's first frame, or None."""
    publication = publication_of(assembler, *pairs, now_s=now_s)
    return next(iter(publication.frames), None) if publication else None


def write_bag(path, messages, storage="mcap"):
    with new_bag(path, storage) as writer:
        for message in messages:
            writer.write(*message)
    return path


def lidar_recording(frames=3, topic="/points", camera=True):
    """A box before a wall, seen by a LiDAR and a camera at the same place."""
    yield "/tf_static", T0, transform("lidar", "camera_optical", BODY_FROM_OPTICAL)
    points = scan([GROUND, WALL, BOX])
    for stamp in range(T0, T0 + frames * SECOND // 10, SECOND // 10):
        if camera:
            yield "/camera_info", stamp, info(stamp=stamp)
        yield topic, stamp, cloud(points, stamp=stamp)


def read_bag(path):
    """Messages by topic, through rosbags' own reader."""
    found = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            found[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return found


def floats(message):
    return np.frombuffer(message.data, np.float32).reshape(message.height, message.width, -1).squeeze()


def unpacked(rgb):
    """PCL's float, as [..., 3] of red, green and blue."""
    whole = np.ascontiguousarray(rgb).view(np.uint32)
    return np.stack([whole >> 16 & 255, whole >> 8 & 255, whole & 255], -1)
