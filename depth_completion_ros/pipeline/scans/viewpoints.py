"""The cameras that a LiDAR's sweeps are rendered into: real ones, or a virtual one at the LiDAR."""

import logging
from collections.abc import Callable

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.limits import MAX_CAMERA_INFOS
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.geometry.transforms import CLOCK_JUMP_NS, TransformBuffer
from depth_completion_ros.pipeline.assembler import Recent
from depth_completion_ros.pipeline.cameras import CameraReader
from depth_completion_ros.pipeline.frame import LidarFrame, ScanFrame, output_frames
from depth_completion_ros.pipeline.messages.calibration import Calibration
from depth_completion_ros.pipeline.messages.headers import Message, frame_of, stamp_ns
from depth_completion_ros.pipeline.scans.colour import ColourInput
from depth_completion_ros.pipeline.scans.sweep import Sweep, SweepReader
from depth_completion_ros.pipeline.scans.virtual_camera import VirtualCamera, better_angles_deg, cloud_from_virtual
from depth_completion_ros.settings import LidarSettings

log = logging.getLogger(__name__)


class Viewpoint:
    """`name` is empty for a node's only camera."""

    remedy: str

    def __init__(self, tf: TransformBuffer, node_name: str, name: str) -> None:
        self._tf, self._node_name, self.name = tf, node_name, name
        self._announced: object = None

    def _frame(
        self,
        scan: ScanFrame,
        calibration: Calibration,
        stamp: int,
        settings: LidarSettings,
        read_rgb: Callable[[], Array | None] | None = None,
    ) -> LidarFrame:
        camera, parent, parent_from_camera = calibration
        parent_from_sensor = scan.sweep.pose_in(self._tf, parent, stamp)
        frame_id, links = output_frames(f"{self._node_name}/{self.name}", parent, parent_from_camera)
        pose = np.linalg.inv(parent_from_camera) @ parent_from_sensor
        frame = LidarFrame(stamp, frame_id, camera, scan, pose, links, self.name, read_rgb)
        if scan.cloud.points.size and self._announced != (camera.shape, frame_id):
            self._announced = camera.shape, frame_id
            self._announce(frame, settings)
        return frame

    def _announce(self, frame: LidarFrame, settings: LidarSettings) -> None:
        percent, camera = 100 * len(frame.returns.point) / frame.scan.cloud.points.shape[1], frame.camera
        log.info(
            "%.0f %% of the points are in view of %s, %dx%d.", percent, frame.frame_id, camera.width, camera.height
        )

    def notes(self, frame: LidarFrame) -> tuple[str, ...]:
        if len(frame.returns.point):
            return ()
        if not frame.scan.cloud.points.size:
            return ("The cloud has no returns. Check the sensor and its driver.",)
        whose = f" of {self.name}" if self.name else ""
        return (f"None of the cloud's {frame.scan.cloud.points.shape[1]} points is in view{whose}. {self.remedy}",)


class VirtualViewpoint(Viewpoint):
    remedy = "Turn the camera with virtual_yaw_deg and virtual_pitch_deg."

    def __init__(self, tf: TransformBuffer, node_name: str, sweeps: SweepReader) -> None:
        super().__init__(tf, node_name, "")
        self._sweeps = sweeps
        self._virtual: tuple[object, VirtualCamera] | None = None

    def look_at(self, scan: ScanFrame, as_measured: Sweep, settings: LidarSettings) -> LidarFrame:
        """The camera is fixed to the LiDAR, and not to where de-skewing has put the scan's origin."""
        pose = cloud_from_virtual(settings, self._sweeps.sensor_from_robot(as_measured, settings))
        key = (
            as_measured.frame,
            pose.tobytes(),
            settings.virtual_fov_deg,
            settings.virtual_width,
            settings.virtual_height,
        )
        if self._virtual is None or self._virtual[0] != key:
            self._virtual = key, VirtualCamera(settings, pose)
        camera = self._virtual[1].fit(as_measured.cloud.points).scaled(settings.output_scale)
        calibration = Calibration(camera, as_measured.frame, as_measured.frame_from_sensor @ pose)
        return self._frame(scan, calibration, scan.cloud.stamp, settings)

    def _announce(self, frame: LidarFrame, settings: LidarSettings) -> None:
        super()._announce(frame, settings)
        if angles := better_angles_deg(transformed(frame.pose, frame.scan.cloud.points), settings):
            advice = (f"{name} {round(value)}" for name, value in angles.items())
            log.warning("Most of the scan is out of view. Try %s.", " and ".join(advice))


class RealViewpoint(Viewpoint):
    remedy = "Check the transform to the camera."

    def __init__(self, tf: TransformBuffer, node_name: str, name: str, topic: str, colour: ColourInput | None) -> None:
        super().__init__(tf, node_name, name)
        self._topic, self._reader, self.infos = topic, CameraReader(tf, topic), Recent(MAX_CAMERA_INFOS)
        self.colour = colour

    def look_at(self, scan: ScanFrame, info: Message, stamp: int, settings: LidarSettings) -> LidarFrame:
        rectified = settings.image_geometry != "raw"
        frame_id = settings.camera_frame or frame_of(info) or (self.colour.frame if self.colour else "")
        calibration = self._reader.read(info, settings, rectified, frame_id, scan.sweep)
        if not calibration.frame:
            raise BadInputError(
                f"{self._topic}: the CameraInfo has no frame_id. Set camera_frame to the camera's optical frame."
            )
        calibration = calibration._replace(camera=calibration.camera.scaled(settings.output_scale))
        read_rgb = self.colour.paired(stamp, info, settings) if self.colour else None
        return self._frame(scan, calibration, stamp, settings, read_rgb)

    def paired_info(self, sweep: Sweep, now_s: float, may_wait: bool) -> tuple[Message, int]:
        """The CameraInfo for a sweep, and the stamp that the output is to hold at."""
        info = self.infos.nearest(stamp := sweep.cloud.stamp)
        if info is None:
            raise NotReadyError(
                f"No calibration has come on {self._topic}. Name the camera's CameraInfo topic, "
                "or leave camera_info out to use a virtual camera."
            )
        if not sweep.fixed_frame:
            return info, stamp
        if may_wait and self.infos.may_improve(stamp, now_s):
            raise NotReadyError("Waiting for the camera's next stamp.")
        offset = stamp_ns(info) - stamp
        if abs(offset) <= CLOCK_JUMP_NS:
            return info, stamp_ns(info) if self._can_move(sweep, stamp_ns(info), may_wait) else stamp
        # A CameraInfo that is latched, or never stamped anew, marks no exposure to move to.
        if len(set(map(stamp_ns, self.infos.messages))) > 1 and self.infos.is_flowing(now_s):
            raise NotReadyError(
                f"The camera's stamps are {offset / 1e9:+.3f} s from the LiDAR's, so the cloud cannot be moved to "
                "them. Put both drivers on one clock, or leave fixed_frame out."
            )
        return info, stamp

    def _can_move(self, sweep: Sweep, stamp: int, may_wait: bool) -> bool:
        """Poses that stay away or jump cost no frame: it then holds at the sweep's own stamp."""
        try:
            sweep.pose_in(self._tf, sweep.frame, stamp)
        except (NotReadyError, BadInputError) as error:
            if may_wait and isinstance(error, NotReadyError):
                raise
            return False
        return True
