"""Files as the messages that a driver would have sent, so that they meet the same checks as a bag's."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from depth_completion_ros.base.arrays import Array, is_measured
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import check_image_size
from depth_completion_ros.base.names import CAMERA_ROLE, COLOR_ROLE
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.messages.compressed import decompress_depth, file_header
from depth_completion_ros.pipeline.messages.encoding import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    POINT_CLOUD,
    TRANSFORMS,
)
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.messages.images import decode_depth, encoding_of
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.storage import Record, Topic
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.recordings.loose_files.calibration import (
    CameraFile,
    calibration_files,
    read_calibration,
    read_pose,
)
from depth_completion_ros.recordings.loose_files.clouds import CLOUD_SUFFIXES, is_depth_image, open_array, read_cloud
from depth_completion_ros.recordings.loose_files.listing import (
    frame_files,
    frame_name,
    frames_by_stamp,
    pictures_by_stamp,
    reading,
)

LIDAR_FRAME, CAMERA_FRAME, TF_TOPIC = "lidar", "camera_optical_frame", "/tf_static"
KITTI_SIZE = 1242, 375

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CameraOptions:
    pictures: Path | None = None
    calibration: Path | None = None
    pose: str | None = None
    kitti_camera: int = 2


class FileBag(Bag):
    """`roles` are its topics by role. They are named after the files, so that an error names those."""

    def __init__(self, path: Path, camera: CameraOptions) -> None:
        super().__init__(path)
        self._camera, self._encoder = camera, bag_encoder()
        self._read_calibration = cache(partial(read_calibration, kitti_camera=camera.kitti_camera))
        self._frames = frames_by_stamp(frame_files(path))
        if not self._frames:
            raise BadInputError(
                f"{path} is no bag, and neither is nor holds a cloud or a depth image. Give a rosbag2 folder; a .mcap, "
                ".db3 or .bag file; or a .pcd, .ply, .bin, .npy or 16-bit .png file, or the folder that they lie in."
            )
        self._first_stamp, first = next(iter(self._frames.items()))
        with reading(first):
            suffix = first.suffix.lower()
            self._has_clouds = suffix in CLOUD_SUFFIXES or (suffix == ".npy" and not is_depth_image(open_array(first)))
        self._pictures = pictures_by_stamp(camera.pictures, self._frames) if camera.pictures else {}
        self.frame_names = {stamp: frame_name(file) for stamp, file in self._frames.items()}

    def __enter__(self) -> "FileBag":
        camera, count = self._camera, len(self._frames)
        main, pictures, info = str(self.path), f"the pictures at {camera.pictures}", str(camera.calibration or "")
        self.roles = (
            {"points": main} if self._has_clouds else {"depth": main, "depth_camera_info": info or "--calibration"}
        )
        if camera.pose and not (self._has_clouds and info):
            raise BadInputError("--camera-pose places a LiDAR's camera. It needs clouds, and --calibration.")
        if info:
            self.roles[CAMERA_ROLE if self._has_clouds else "depth_camera_info"] = info
            self.topics[info] = Topic(CAMERA_INFO, False, count)
            if not (self._calibration(self._first_stamp).size or self._pictures) and self._has_clouds:
                log.info("%s gives no image size, so KITTI's %dx%d is taken. --color gives another.", info, *KITTI_SIZE)
        if info and self._has_clouds:
            self.topics[TF_TOPIC] = Topic(TRANSFORMS, False, count)
            self._transforms(self._first_stamp)
        if self._pictures:
            if self._has_clouds and not info:
                raise BadInputError("--color needs the camera's --calibration, to know where the points fall.")
            self.roles[COLOR_ROLE] = pictures
            self.roles |= {} if self._has_clouds else {"color_camera_info": self.roles["depth_camera_info"]}
            self.topics[pictures] = Topic(COMPRESSED_IMAGE, False, len(self._pictures))
        # Last, so that all that a frame needs has come before it.
        self.topics[main] = Topic(POINT_CLOUD if self._has_clouds else IMAGE, False, count)
        return self

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        wanted = [topic for topic in self.topics if topic in topics]
        for stamp in sorted({*self._frames, *self._pictures}):
            for topic in wanted:
                if stamp in (self._pictures if topic == self.roles.get(COLOR_ROLE) else self._frames):
                    yield Record(topic, stamp, b"")

    def decode(self, record: Record) -> Message:
        kind, stamp = self.topics[record.topic].type, record.time_ns
        if kind in (CAMERA_INFO, TRANSFORMS):
            return self._info(stamp) if kind == CAMERA_INFO else self._transforms(stamp)
        path = (self._pictures if kind == COMPRESSED_IMAGE else self._frames)[stamp]
        header = self._encoder.header(stamp, LIDAR_FRAME if kind == POINT_CLOUD else CAMERA_FRAME)
        with reading(path):
            if kind == POINT_CLOUD:
                return self._encoder.table(header, read_cloud(path))
            if path.suffix.lower() == ".npy":
                return self._encoder.image(header, depth_array(path))
            content = path.read_bytes()
            if kind == IMAGE:
                return self._encoder.image(header, decompress_depth("png", np.frombuffer(content, np.uint8)))
            file_header(np.frombuffer(content, np.uint8), "It")
            return self._encoder.compressed(header, path.suffix[1:].lower(), content)

    @cached_property
    def holds_projected_scans(self) -> bool:
        """Whether the images are a LiDAR's, whose pixels lie apart, where a depth camera's form areas."""
        if self._has_clouds or (message := self.first(self.roles["depth"])) is None:
            return False
        mask = is_measured(decode_depth(message)).view(np.uint8)
        return bool(np.count_nonzero(cv2.erode(mask, np.ones((3, 3), np.uint8))) < 0.1 * np.count_nonzero(mask))

    @property
    def holds_whole_numbers(self) -> bool:
        return encoding_of(self.first(self.roles["depth"])) != "32FC1"

    def _calibration(self, stamp: int) -> CameraFile:
        assert self._camera.calibration
        return self._read_calibration(tuple(calibration_files(self._camera.calibration, self.frame_names[stamp])))

    def _size(self, stamp: int) -> tuple[int, int]:
        """For a calibration that gives none."""
        image = self._pictures.get(stamp) if self._has_clouds else self._frames[stamp]
        if (image := image or next(iter(self._pictures.values()), None)) is None:
            return KITTI_SIZE
        with reading(image):
            if image.suffix.lower() == ".npy":
                return depth_array(image).shape[::-1]  # type: ignore[return-value]
            with Image.open(image) as opened:
                return opened.size

    def _info(self, stamp: int) -> Message:
        file = self._calibration(stamp)
        width, height = file.size or self._size(stamp)
        info = self._encoder.camera_info(self._encoder.header(stamp, CAMERA_FRAME), Camera(width, height, 0, 0, 0, 0))
        info.k, info.r, info.p = file.k.ravel(), file.r.ravel(), file.p.ravel()
        info.distortion_model, info.d = file.distortion_model, np.array(file.d, float)
        return info

    def _transforms(self, stamp: int) -> Message:
        given = self._calibration(stamp).camera_from_lidar
        if (given is None) == (self._camera.pose is None):
            raise BadInputError(
                f"{self._camera.calibration} does not say where the camera is. Add --camera-pose 'x y z qx qy qz qw', "
                "its optical frame in the LiDAR's; or put KITTI's calib_velo_to_cam.txt beside calib_cam_to_cam.txt."
                if given is None
                else f"{self._camera.calibration} already says where the camera is. Leave out --camera-pose."
            )
        lidar_from_camera = read_pose(self._camera.pose or "") if given is None else np.linalg.inv(given)
        return self._encoder.transforms([(stamp, Link.from_pose(LIDAR_FRAME, CAMERA_FRAME, lidar_from_camera))])


def depth_array(path: Path) -> Array:
    """Whole numbers count as a 16-bit image's do."""
    array = open_array(path)
    if not is_depth_image(array) or array.dtype.kind not in "fiu":
        raise BadInputError(f"It holds {array.dtype} {list(array.shape)}, and depth is numbers [H, W].")
    check_image_size(array.shape[1], array.shape[0], "The image")
    return (
        array.astype(np.float32)
        if array.dtype.kind == "f"
        else np.clip(array.astype(np.int64), 0, 65535).astype(np.uint16)
    )
