"""A point cloud, TF and any number of CameraInfos, into a scan and a frame for each camera."""

import math
from collections import deque

from depth_completion_ros.base.errors import BadInputError, DepthCompletionError, NotReadyError
from depth_completion_ros.base.names import camera_of_role, color_role
from depth_completion_ros.geometry.transforms import CLOCK_JUMP_NS
from depth_completion_ros.pipeline.assembler import Assembler, Waiting
from depth_completion_ros.pipeline.frame import Bundle, LidarFrame, ScanFrame
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.messages.headers import Message, stamp_ns
from depth_completion_ros.pipeline.odometry import Placing, named_fixed_frame
from depth_completion_ros.pipeline.scans.deskewing import Deskewer
from depth_completion_ros.pipeline.scans.pictures import Pictures
from depth_completion_ros.pipeline.scans.sweep import SweepReader
from depth_completion_ros.pipeline.scans.viewpoints import RealViewpoint, VirtualViewpoint
from depth_completion_ros.settings import LidarSettings

# A camera's frame may arrive after the next sweep has.
KEPT_SCANS = 2


class LidarAssembler(Assembler[LidarSettings]):
    main_role = "points"

    def __init__(self, settings: LidarSettings, node_name: str, topics: dict[str, str], health: Health) -> None:
        super().__init__(settings, node_name, topics, health)
        self._sweeps, self._deskewer = SweepReader(self.tf), Deskewer(self.tf, health)
        self._virtual = VirtualViewpoint(self.tf, node_name, self._sweeps)
        self._pictures = {
            role: Pictures(topics[color_role(role)], health)
            for role in topics
            if camera_of_role(role) is not None and color_role(role) in topics
        }
        self._cameras = {
            role: RealViewpoint(self.tf, node_name, name, topic, self._pictures.get(role))
            for role, topic in topics.items()
            if (name := camera_of_role(role)) is not None
        }
        self.recent = {role: camera.infos for role, camera in self._cameras.items()}
        self.recent |= {color_role(role): pictures.recent for role, pictures in self._pictures.items()}
        self._failing: set[str] = set()
        self._scans: deque[ScanFrame] = deque(maxlen=KEPT_SCANS)
        self._said_idle: list[str] = []

    @property
    def waits_for_odometry(self) -> bool:
        return bool(named_fixed_frame(self.settings))

    def decode(self, message: Message) -> Cloud:
        return Cloud(message)

    def receive(self, role: str, message: Message, now_s: float) -> None:
        super().receive(role, message, now_s)
        # One that has always been there, as a bag's first is made to be, marks no exposure.
        if role in self._cameras and self.settings.every_camera_frame and math.isfinite(now_s):
            self.enqueue(role, message, now_s)

    def build(self, waiting: Waiting, now_s: float, may_wait: bool) -> Bundle:
        if waiting.role in self._cameras:
            if may_wait:
                self._wait_for_picture(waiting.role, stamp_ns(waiting.message), now_s)
            return self._at_exposure(self._cameras[waiting.role], waiting.message)
        scan = self._scan_of(waiting, may_wait)
        sweep, settings = waiting.read, self.settings
        frames: list[LidarFrame] = []
        notes = [*sweep.notes]
        if not settings.use_camera_info:
            frames.append(self._virtual.look_at(scan, sweep, settings))
            notes += self._virtual.notes(frames[0])
        elif settings.every_camera_frame:
            self._scans.append(scan)
        else:
            frames, errors = self._in_each_camera(scan, now_s, may_wait)
            notes += self._notes_on(frames, errors)
        if self._said_idle != (idle := settings.idle()):
            self._said_idle, notes = idle, [*notes, *idle]
        if waiting.went_ahead:
            return Bundle(sweep.cloud.stamp, tuple(frames), tuple(notes), follows_scan=True)
        return Bundle(sweep.cloud.stamp, tuple(frames), tuple(notes), scan)

    def ahead(self, waiting: Waiting, now_s: float) -> Bundle | None:
        """The 360-degree cloud never waits for a camera. It takes its colours from the pictures that are there."""
        if waiting.role != self.main_role:
            return None
        try:
            scan = self._scan_of(waiting, may_wait=True)
        except DepthCompletionError:  # which its own turn reports
            return None
        frames = self._in_each_camera(scan, now_s, may_wait=False)[0] if self._pictures else []
        return Bundle(scan.cloud.stamp, (), (), scan, tuple(frames))

    def _in_each_camera(
        self, scan: ScanFrame, now_s: float, may_wait: bool
    ) -> tuple[list[LidarFrame], dict[str, DepthCompletionError]]:
        """A camera that fails holds up the others once, and after that is no longer waited for."""
        frames, errors = [], dict[str, DepthCompletionError]()
        for role, camera in self._cameras.items():
            try:
                info, stamp = camera.paired_info(scan.sweep, now_s, may_wait)
                if may_wait and role not in self._failing:
                    self._wait_for_picture(role, stamp, now_s)
                frames.append(camera.look_at(scan, info, stamp, self.settings))
            except (NotReadyError, BadInputError) as error:
                if may_wait and isinstance(error, NotReadyError) and role not in self._failing:
                    raise
                errors[role] = error
        return frames, errors

    def _notes_on(self, frames: list[LidarFrame], errors: dict[str, DepthCompletionError]) -> list[str]:
        if not frames:  # with no other camera to hold up, all are waited for again
            self._failing = set()
            self.health.refuse(str(next(iter(errors.values()))))
            return []
        self._failing = set(errors)
        cameras = {camera.name: camera for camera in self._cameras.values()}
        notes = [note for frame in frames for note in cameras[frame.name].notes(frame)]
        return notes + [f"No depth for {self._cameras[role].name}. {error}" for role, error in errors.items()]

    def _wait_for_picture(self, camera_role: str, stamp: int, now_s: float) -> None:
        if pictures := self._pictures.get(camera_role):
            pictures.wait_for(stamp, now_s, color_role(camera_role) in self.offered)

    def _at_exposure(self, camera: RealViewpoint, info: Message) -> Bundle:
        stamp = stamp_ns(info)
        scan = min(self._scans, key=lambda scan: abs(scan.cloud.stamp - stamp), default=None)
        if scan is None or abs(scan.cloud.stamp - stamp) > CLOCK_JUMP_NS:
            raise NotReadyError(
                f"No cloud on {self.topics['points']} lies within {CLOCK_JUMP_NS / 1e9} s of the camera's stamp. "
                "Check the LiDAR, and that both drivers are on one clock."
            )
        frame = camera.look_at(scan, info, stamp, self.settings)
        return Bundle(stamp, (frame,), camera.notes(frame))

    def _scan_of(self, waiting: Waiting, may_wait: bool) -> ScanFrame:
        """Decoded, seen from its sensor, de-skewed and remembered: each once, however often the cloud is tried."""
        if waiting.read is None:
            waiting.read = self._sweeps.read(self.decoded(waiting), self.settings, may_wait)
        if waiting.prepared is None:
            sweep = self._deskewer.apply(waiting.read, self.settings, may_wait)
            placing = Placing(sweep.frame, sweep.cloud.stamp, sweep.frame_from_sensor)
            waiting.prepared = ScanFrame(sweep, self.remember(waiting, sweep.cloud.points, placing, sweep.frame))
        scan: ScanFrame = waiting.prepared
        return scan
