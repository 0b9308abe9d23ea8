"""Files with a trajectory, as a bag that has odometry on /tf."""

import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from depth_completion_ros.base.arrays import Array, is_measured
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.transforms import Link, is_rotation
from depth_completion_ros.pipeline.messages.calibration import decode_calibration
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.messages.encoding import TRANSFORMS
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.messages.images import decode_depth
from depth_completion_ros.recordings.loose_files.file_bag import CAMERA_FRAME, LIDAR_FRAME, FileBag, FileOptions
from depth_completion_ros.recordings.loose_files.listing import reading
from depth_completion_ros.recordings.loose_files.pairing import by_stamp, stamps_in_names
from depth_completion_ros.recordings.loose_files.pose_check import whose_poses
from depth_completion_ros.recordings.loose_files.poses import read_trajectory
from depth_completion_ros.settings import LidarSettings, RgbdSettings

WORLD_FRAME = "odom"

log = logging.getLogger(__name__)


class PosedFileBag(FileBag):
    def __init__(self, path: Path, options: FileOptions, poses: Path) -> None:
        self._poses_file, self._trajectory = poses, read_trajectory(poses)
        self._poses: dict[int, Array] = {}
        super().__init__(path, options)
        if not (self._is_lidar or self.cloud_camera or options.calibration):
            raise BadInputError("--poses needs the camera's --calibration, to know where its pixels move.")

    def _by_stamp(self, files: list[Path]) -> dict[int, Path]:
        stamps = [] if stamps_in_names(files) else self._trajectory.own_stamps()
        return dict(zip(stamps, files, strict=True)) if len(stamps) == len(files) else by_stamp(files)

    def _stamps_of(self, topic: str) -> Collection[int]:
        return self._poses if topic == "/tf" else super()._stamps_of(topic)

    def offer_poses(self, settings: LidarSettings | RgbdSettings, start_s: float, duration_s: float) -> None:
        """Only the frames that are to be completed need a pose."""
        stamps, mounts = np.array(list(self._frames)), self._mounts()
        elapsed_s = (stamps - stamps[0]) / 1e9
        is_wanted = (start_s <= elapsed_s) & (elapsed_s < start_s + duration_s)
        if not (wanted := stamps[is_wanted].tolist()):
            return
        with reading(self._poses_file):
            if self._trajectory.times_s is not None and stamps_in_names(list(self._frames.values())):
                poses = self._trajectory.at(wanted)
            else:
                poses = self._trajectory.in_order(len(stamps))[is_wanted]
            whose = whose_poses(poses, mounts, self._is_lidar, lambda index: self._points(wanted[index], settings))
        length_m = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).sum()
        log.info("The poses are taken as %s, and their path is %.2f m long.", whose, length_m)
        self._poses = dict(zip(wanted, poses @ mounts[whose], strict=True))
        self._offer("/tf", TRANSFORMS, self._odometry)

    def _mounts(self) -> dict[str, Array]:
        """The sensor's pose in each frame whose poses the file may hold, the likeliest first."""
        own, first = {"the LiDAR's" if self._is_lidar else "the optical frame's": np.eye(4)}, next(iter(self._frames))
        if self.cloud_camera and is_rotation(axes := self.cloud_camera.optical_from_cloud):
            return {"the clouds'": block_diag(axes.T, 1)} | own
        if not (self._is_lidar and self._calibrations):
            return own
        if (kitti_mount := self._calibration(first).first_camera_from_lidar) is not None:
            return {"those of KITTI's camera 0": kitti_mount} | own
        return own | {"the camera's": np.linalg.inv(self._lidar_from_camera(first))}

    def _points(self, stamp: int, settings: LidarSettings | RgbdSettings) -> Array:
        """[3, N] in metres."""
        try:
            if isinstance(settings, LidarSettings):
                return np.asarray(Cloud(self._frame(stamp)).points * (settings.cloud_unit_m or 1))
            depth_m = decode_depth(self._frame(stamp), settings.depth_unit_m, settings.float_depth_unit_m or 1)
            camera = decode_calibration(self._info(stamp), False, False).camera.resized(*depth_m.shape[::-1])
        except BadInputError:  # it is reported as its frame is read
            return np.zeros((3, 0))
        points = camera.back_project(np.where(is_measured(depth_m), depth_m, np.nan)).reshape(3, -1)
        return np.asarray(points[:, np.isfinite(points).all(0)])

    def _odometry(self, stamp: int) -> Message:
        sensor = LIDAR_FRAME if self._is_lidar else CAMERA_FRAME
        return self._encoder.transforms([(stamp, Link.from_pose(WORLD_FRAME, sensor, self._poses[stamp]))])
