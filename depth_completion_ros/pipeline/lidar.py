"""A point cloud, TF and perhaps a CameraInfo, into a frame."""

import logging

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import BadInputError, NotReadyError
from depth_completion_ros.geometry.motion import deskewed
from depth_completion_ros.geometry.projection import project, transformed
from depth_completion_ros.geometry.transforms import CLOCK_JUMP_NS, frame_name
from depth_completion_ros.geometry.virtual_camera import VirtualCamera, better_yaw_deg, cloud_from_virtual
from depth_completion_ros.limits import MAX_CAMERA_INFOS
from depth_completion_ros.messages.calibration import Calibration
from depth_completion_ros.messages.clouds import Cloud
from depth_completion_ros.messages.headers import Message, stamp_ns
from depth_completion_ros.pipeline.assembler import Assembler, Recent, Waiting
from depth_completion_ros.pipeline.cameras import CameraReader
from depth_completion_ros.pipeline.frame import Frame, output_frames
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.sweep import Sweep, SweepReader
from depth_completion_ros.settings import LidarSettings

log = logging.getLogger(__name__)


class LidarAssembler(Assembler[LidarSettings]):
    main_role = "points"

    def __init__(self, settings: LidarSettings, node_name: str, topics: dict[str, str], health: Health) -> None:
        super().__init__(settings, node_name, topics, health)
        self._infos = self.recent["camera_info"] = Recent(MAX_CAMERA_INFOS)
        self._sweeps, self._camera = SweepReader(self.tf), CameraReader(self.tf, topics.get("camera_info", ""))
        self._virtual: tuple[object, VirtualCamera] | None = None
        self._announced: object = None
        self._said_no_deskew = False

    def decode(self, message: Message) -> Cloud:
        return Cloud(message)

    def build(self, waiting: Waiting, now_s: float, patient: bool) -> Frame:
        settings = self.settings
        sweep = self._sweeps.read(self.decoded(waiting), settings, patient)
        cloud = sweep.cloud
        if settings.use_camera_info:
            info, stamp = self._paired_info(cloud, now_s, patient)
            camera, parent, parent_from_camera = self._real_camera(info, sweep)
        else:
            stamp = cloud.stamp
            camera, parent, parent_from_camera = self._virtual_camera(sweep)
        points, origin = self._in_camera(sweep, parent, np.linalg.inv(parent_from_camera), stamp)
        returns = project(points, camera)
        frame_id, links = output_frames(self.node_name, parent, parent_from_camera)

        in_view, count = len(returns.point), cloud.points.shape[1]
        if count and self._announced != (camera.shape, frame_id):
            self._announced = camera.shape, frame_id
            log.info(
                "%.0f %% of the points are in view of %s, %dx%d.",
                100 * in_view / count,
                frame_id,
                camera.width,
                camera.height,
            )
            if not settings.use_camera_info and (yaw_deg := better_yaw_deg(points, settings)) is not None:
                log.warning("Most of the scan is out of view. Try virtual_yaw_deg (--virtual-yaw-deg) %.0f.", yaw_deg)
        remedy = (
            "Check the transform to the camera."
            if settings.use_camera_info
            else "Turn the camera with virtual_yaw_deg."
        )
        notes = sweep.notes + (() if in_view else (f"None of the cloud's {count} points is in view. {remedy}",))
        return Frame(stamp, frame_id, camera, returns.image(camera.shape), links, notes, None, cloud, returns, origin)

    def _paired_info(self, cloud: Cloud, now_s: float, patient: bool) -> tuple[Message, int]:
        """The CameraInfo, and the stamp that the output is to hold at."""
        info = self._infos.nearest(cloud.stamp)
        if info is None:
            raise NotReadyError(
                f"No calibration has come on {self.topics['camera_info']}. Name the camera's CameraInfo topic, "
                "or leave camera_info out to use a virtual camera."
            )
        if not self.settings.fixed_frame:
            return info, cloud.stamp
        if patient and self._infos.may_improve(cloud.stamp, now_s):
            raise NotReadyError("Waiting for the camera's next stamp.")
        offset = stamp_ns(info) - cloud.stamp
        if abs(offset) <= CLOCK_JUMP_NS:
            return info, stamp_ns(info)
        # A CameraInfo that is latched, or never stamped anew, marks no exposure to move to.
        if len(set(map(stamp_ns, self._infos.messages))) > 1 and self._infos.is_flowing(now_s):
            raise NotReadyError(
                f"The camera's stamps are {offset / 1e9:+.3f} s from the LiDAR's, so the cloud cannot be moved to "
                "them. Put both drivers on one clock, or clear fixed_frame."
            )
        return info, cloud.stamp

    def _real_camera(self, info: Message, sweep: Sweep) -> Calibration:
        settings = self.settings
        calibration = self._camera.read(info, settings, settings.image_geometry != "raw", settings.camera_frame, sweep)
        if not calibration.frame:
            raise BadInputError("The CameraInfo has no frame_id. Set camera_frame to the camera's optical frame.")
        return calibration

    def _virtual_camera(self, sweep: Sweep) -> Calibration:
        settings = self.settings
        pose = cloud_from_virtual(settings, self._sweeps.sensor_from_robot(sweep, settings))
        key = sweep.frame, pose.tobytes(), settings.virtual_fov_deg, settings.virtual_width, settings.virtual_height
        if self._virtual is None or self._virtual[0] != key:
            self._virtual = key, VirtualCamera(settings, pose)
        return Calibration(self._virtual[1].fit(sweep.cloud.points), sweep.frame, sweep.frame_from_sensor @ pose)

    def _in_camera(self, sweep: Sweep, parent: str, camera_from_parent: Array, stamp: int) -> tuple[Array, Array]:
        """The points, and the LiDAR's own position."""
        cloud, fixed = sweep.cloud, frame_name(self.settings.fixed_frame)
        pose = camera_from_parent @ sweep.pose_in(self.tf, parent, stamp, fixed)
        if fixed and self.settings.deskew and cloud.points.size and not sweep.is_deskewed:
            if (offsets_s := cloud.time_offsets_s()) is not None:
                in_frame = transformed(sweep.frame_from_sensor, cloud.points)
                camera_from_fixed = camera_from_parent @ self.tf.lookup(parent, fixed, stamp)
                points = deskewed(in_frame, offsets_s, sweep.frame, cloud.stamp, fixed, camera_from_fixed, self.tf)
                return points, pose[:3, 3]
            if not self._said_no_deskew:
                self._said_no_deskew = True
                log.warning("No de-skew: the points have no times, or times that are all equal or span over a second.")
        return transformed(pose, cloud.points), pose[:3, 3]
