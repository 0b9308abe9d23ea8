"""Files as the messages that a driver would have sent, so that they meet the same checks as a bag's."""

import logging
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.masks import square
from depth_completion_ros.base.names import CAMERA_ROLE, COLOR_ROLE
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import Link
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
from depth_completion_ros.recordings.loose_files import kitti
from depth_completion_ros.recordings.loose_files.calibration import (
    calibration_files,
    read_calibration,
    read_pose,
    warn_if_inverted,
)
from depth_completion_ros.recordings.loose_files.camera_files import CameraFile, depth_unit_m
from depth_completion_ros.recordings.loose_files.clouds import holds_cloud, read_cloud, with_viewpoint
from depth_completion_ros.recordings.loose_files.depth_images import image_bytes, image_size, read_depth
from depth_completion_ros.recordings.loose_files.listing import colour_files, frame_files, reading
from depth_completion_ros.recordings.loose_files.organised import CloudCamera, camera_of, colour_of
from depth_completion_ros.recordings.loose_files.pairing import by_stamp, colours_by_stamp, frame_name

LIDAR_FRAME, CAMERA_FRAME = "lidar", "camera_optical_frame"
# What a folder holds is told from the first of this many files that can be read.
FILES_TRIED = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileOptions:
    colours: Path | None = None
    color_in_order: bool = False
    own_color: bool = True
    """Whether a depth camera's cloud is completed with the colours that it holds."""
    calibration: Path | None = None
    calibration_camera: str | None = None
    camera_pose: str | None = None
    kitti_camera: int = 2
    bin_fields: tuple[str, ...] = ()
    as_lidar: bool = False
    """Whether a depth camera's cloud stays a cloud."""


def size_at(images: dict[int, Path], stamp: int) -> tuple[int, int]:
    with reading(image := images.get(stamp) or next(iter(images.values()))):
        return image_size(image)


class FileBag(Bag):
    """`roles` are its topics by role. They are named after the files, so that an error names those."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        super().__init__(path)
        self._options, self._encoder = options, bag_encoder()
        self._read_calibration = cache(
            partial(read_calibration, kitti_camera=options.kitti_camera, name=options.calibration_camera)
        )
        self._read_cloud = lru_cache(1)(partial(read_cloud, bin_fields=options.bin_fields))
        self._frames = self._by_stamp(frame_files(path))
        if not (files := list(self._frames.values())):
            raise BadInputError(
                f"{path} is no bag, and neither is nor holds a cloud or a depth image. Give a rosbag2 folder; a .mcap, "
                ".db3 or .bag file; or a .pcd, .ply, .bin, .npy, .npz, 16-bit .png, .tiff or .pgm file, or a folder."
            )
        if options.bin_fields and files[0].suffix.lower() != ".bin":
            raise BadInputError("--bin-fields is for .bin files. Leave it out.")
        self.frame_names = {stamp: frame_name(file) for stamp, file in self._frames.items()}
        self._calibrations = calibration_files(options.calibration, files) if options.calibration else {}
        self._colours: dict[int, Path] = {}
        if options.colours:
            self._colours = colours_by_stamp(colour_files(options.colours), self._frames, options.color_in_order)
        with reading(files[0]):
            has_clouds = holds_cloud(files[0])
        self.cloud_camera = self._find_cloud_camera() if has_clouds else None
        self._is_lidar = has_clouds and not self.cloud_camera
        self._readers: dict[str, Callable[[int], Message]] = {}

    def _by_stamp(self, files: list[Path]) -> dict[int, Path]:
        return by_stamp(files)

    def _find_cloud_camera(self) -> CloudCamera | None:
        options, first = self._options, next(iter(self._frames))
        places_a_camera = self._calibrations and self._calibration(first).camera_from_lidar is not None
        if options.as_lidar or options.camera_pose or places_a_camera:
            return None
        for file in list(self._frames.values())[:FILES_TRIED]:
            with suppress(BadInputError), reading(file):  # it is reported as its frame is read
                if (cloud := self._read_cloud(file)).table.ndim < 2:
                    return None
                if found := camera_of(cloud):
                    if options.own_color and colour_of(cloud.table) is not None:
                        self._colours = self._frames
                    log.info("%s is a depth camera's cloud, and is completed as its depth image.", file.name)
                    return found
        return None

    def __enter__(self) -> "FileBag":
        options, first = self._options, next(iter(self._frames))
        main, info = str(self.path), str(options.calibration or "")
        if options.camera_pose and not (self._is_lidar and info):
            raise BadInputError("--camera-pose places a LiDAR's camera. It needs clouds, and --calibration.")
        if self._colours and self._is_lidar and not info:
            raise BadInputError("--color needs the camera's --calibration, to know where the points fall.")
        if self._is_lidar:
            self.roles = {"points": main} | ({CAMERA_ROLE: info} if info else {})
        else:
            info = info or (f"the camera of {main}" if self.cloud_camera else "")
            self.roles = {"depth": main, "depth_camera_info": info}
        if info:
            self._offer(info, CAMERA_INFO, self._info)
        if self._calibrations and not (camera := self._calibration(first)).size:
            self._check_size(camera, first)
        if info and self._is_lidar:
            self._offer("/tf_static", TRANSFORMS, self._transforms)
            warn_if_inverted(self._lidar_from_camera(first))
        if self._colours:
            self.roles[COLOR_ROLE] = f"the colour images at {options.colours or main}"
            self.roles |= {} if self._is_lidar else {"color_camera_info": self.roles["depth_camera_info"]}
            self._offer(self.roles[COLOR_ROLE], COMPRESSED_IMAGE if options.colours else IMAGE, self._colour)
        self._offer(main, POINT_CLOUD if self._is_lidar else IMAGE, self._frame)
        return self

    def _offer(self, topic: str, kind: str, read: Callable[[int], Message]) -> None:
        self.topics[topic], self._readers[topic] = Topic(kind, False, len(self._stamps_of(topic))), read

    def _stamps_of(self, topic: str) -> Collection[int]:
        return self._colours if topic == self.roles.get(COLOR_ROLE) else self._frames

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        # The frame comes last, after all that it needs.
        wanted = sorted((topic for topic in self.topics if topic in topics), key=str(self.path).__eq__)
        for stamp in sorted({*self._frames, *self._colours}):
            yield from (Record(topic, stamp, b"") for topic in wanted if stamp in self._stamps_of(topic))

    def decode(self, record: Record) -> Message:
        return self._readers[record.topic](record.time_ns)

    @property
    def period_s(self) -> float:
        """The usual time between two frames."""
        steps = sorted(np.diff(list(self._frames)).tolist() or np.diff(list(self._colours)).tolist())
        return steps[(len(steps) - 1) // 2] / 1e9 if steps else math.inf

    @cached_property
    def _first_depth(self) -> Message | None:
        return None if self._is_lidar or self.cloud_camera else self.first(self.roles["depth"])

    @cached_property
    def holds_projected_scans(self) -> bool:
        """Whether the images are a LiDAR's, whose pixels lie apart, where a depth camera's form areas."""
        if self._first_depth is None:
            return False
        mask = is_measured(decode_depth(self._first_depth)).view(np.uint8)
        return bool(np.count_nonzero(cv2.erode(mask, square(3))) < 0.1 * np.count_nonzero(mask))

    @property
    def holds_whole_numbers(self) -> bool:
        return self._first_depth is not None and encoding_of(self._first_depth) != "32FC1"

    def stated_unit_m(self) -> float | None:
        """The depth's, if the calibration gives one."""
        units_m = set()
        for files in set(self._calibrations.values()):
            if scales := self._read_calibration(files).depth_scales:
                if not self.holds_whole_numbers:
                    log.info("%s in %s is not applied: it is for 16-bit depth.", scales[0].label, files[0])
                    return None
                with reading(files[0]):
                    units_m.add(depth_unit_m(scales))
        if len(units_m) > 1:
            raise BadInputError(
                f"The depth's scale changes within {self._options.calibration}. Run each part by itself."
            )
        return next(iter(units_m), None)

    def _frame(self, stamp: int) -> Message:
        with reading(path := self._frames[stamp]):
            if self._is_lidar:
                table = with_viewpoint(self._read_cloud(path))
                return self._encoder.table(self._encoder.header(stamp, LIDAR_FRAME), table)
            depth = self.cloud_camera.depth(self._read_cloud(path)) if self.cloud_camera else read_depth(path)
            if depth is None:
                raise BadInputError("It is not from the same depth camera as the first cloud. Run it by itself.")
            return self._encoder.image(self._encoder.header(stamp, CAMERA_FRAME), depth)

    def _colour(self, stamp: int) -> Message:
        header = self._encoder.header(stamp, CAMERA_FRAME)
        with reading(path := self._colours[stamp]):
            if self._options.colours:
                return self._encoder.compressed(header, path.suffix[1:].lower(), image_bytes(path))
            if (rgb := colour_of(self._read_cloud(path).table)) is None or rgb.ndim != 3:
                raise BadInputError("It holds no colour image.")
            return self._encoder.image(header, rgb)

    def _calibration(self, stamp: int) -> CameraFile:
        return self._read_calibration(self._calibrations[self._frames[stamp]])

    def _size(self, camera: CameraFile, stamp: int) -> tuple[int, int]:
        """For a calibration that gives none."""
        if self.cloud_camera:
            return self.cloud_camera.camera.width, self.cloud_camera.camera.height
        if self._is_lidar and not self._colours:
            width, height = (2 * np.ceil(camera.k[:2, 2])).clip(1, 2**31).astype(int).tolist()
            return kitti.USUAL_SIZE if camera.first_camera_from_lidar is not None else (width, height)
        # A phone gives the matrix of its colour image, which is larger than its depth.
        sizes = [size_at(self._colours if self._is_lidar else self._frames, stamp)]
        with suppress(BadInputError):  # it is reported as its frame is read
            sizes += [size_at(self._colours, stamp)] if self._colours else []
        return min(sizes, key=lambda size: np.abs(np.log(np.maximum(2 * camera.k[:2, 2], 1) / size)).sum())

    def _check_size(self, camera: CameraFile, stamp: int) -> None:
        try:
            size = self._size(camera, stamp)
        except BadInputError:  # it is reported as its frame is read
            return
        kitti.check_is_whole(camera, size, self._options.calibration)
        if self._is_lidar and not self._colours:
            log.info(
                "%s gives no image size, so %dx%d is taken. --color gives another.", self._options.calibration, *size
            )

    def _info(self, stamp: int) -> Message:
        header = self._encoder.header(stamp, CAMERA_FRAME)
        if self.cloud_camera and not self._calibrations:
            info = self._encoder.camera_info(header, self.cloud_camera.camera)
            info.p = np.zeros(12)  # its pixels are never rectified
            return info
        file = self._calibration(stamp)
        info = self._encoder.camera_info(header, Camera(*(file.size or self._size(file, stamp)), 0, 0, 0, 0))
        info.k, info.r, info.p = file.k.ravel(), file.r.ravel(), file.p.ravel()
        info.distortion_model, info.d = file.distortion_model, np.array(file.d, float)
        return info

    def _lidar_from_camera(self, stamp: int) -> Array:
        if self._options.camera_pose:
            return read_pose(self._options.camera_pose)
        if (given := self._calibration(stamp).camera_from_lidar) is None:
            raise BadInputError(
                f"{self._options.calibration} does not say where the camera is. Add --camera-pose 'x y z qx qy qz qw', "
                "its optical frame in the LiDAR's; or put KITTI's calib_velo_to_cam.txt beside calib_cam_to_cam.txt."
            )
        return np.linalg.inv(given)

    def _transforms(self, stamp: int) -> Message:
        pose = self._lidar_from_camera(stamp)
        if (path := self._frames[stamp]).suffix.lower() in (".pcd", ".ply"):
            with suppress(BadInputError), reading(path):  # it is reported as its frame is read
                viewpoint = self._read_cloud(path).viewpoint
                pose = pose if viewpoint is None else viewpoint @ pose
        return self._encoder.transforms([(stamp, Link.from_pose(LIDAR_FRAME, CAMERA_FRAME, pose))])
