"""A point cloud, TF and any number of CameraInfos, into a scan and a frame for each camera."""

import math
from collections import deque
from contextlib import suppress

from depth_completion_ros.base.errors import BadInputError, DepthCompletionError, NotReadyError
from depth_completion_ros.base.names import camera_of_role, color_role
from depth_completion_ros.geometry.transforms import CLOCK_JUMP_NS
from depth_completion_ros.pipeline.assembler import Assembler, Waiting
from depth_completion_ros.pipeline.frame import LidarFrame, ScanFrame
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.messages.headers import Message, stamp_ns
from depth_completion_ros.pipeline.odometry import Placing, named_fixed_frame
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.pipeline.scans.colour import ColourInput
from depth_completion_ros.pipeline.scans.deskewing import Deskewer
from depth_completion_ros.pipeline.scans.outputs import ScanOutputs
from depth_completion_ros.pipeline.scans.sweep import Sweep, SweepReader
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
        self._colours = {
            role: ColourInput(topics[color_role(role)], health)
            for role in topics
            if camera_of_role(role) is not None and color_role(role) in topics
        }
        self._cameras = {
            role: RealViewpoint(self.tf, node_name, name, topic, self._colours.get(role))
            for role, topic in topics.items()
            if (name := camera_of_role(role)) is not None
        }
        self.recent = {role: camera.infos for role, camera in self._cameras.items()}
        self.recent |= {color_role(role): colour.recent for role, colour in self._colours.items()}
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

    def stages(self, waiting: Waiting, now_s: float, may_wait: bool, goes_ahead: bool = False) -> Publication:
        """A scan's stages, from message to message. The outputs complete it as they are wanted, by those of `Scan`."""
        if waiting.role in self._cameras:
            return self._at_exposure(waiting, now_s, may_wait)
        cloud = waiting.once(self.decode, waiting.message)
        as_measured = waiting.once(self._sweeps.read, cloud, self.settings, may_wait)
        deskewed = waiting.once(self._deskewer.apply, as_measured, self.settings, may_wait)
        scan = waiting.once(self._with_memory, waiting, deskewed)
        if goes_ahead:  # with the colour images that are there
            frames, notes = self._in_each_camera(scan, now_s, may_wait=False)[0] if self._colours else [], list[str]()
        else:
            frames, notes = self._in_cameras(scan, as_measured, now_s, may_wait)
        cameras = self.outputs_of(frames)
        return Publication(
            cloud.stamp, cameras, tuple(notes), ScanOutputs(scan, self.completer, self.settings, cameras)
        )

    def ahead(self, waiting: Waiting, now_s: float) -> Publication | None:
        """The 360-degree cloud never waits for a camera."""
        if waiting.role == self.main_role:
            with suppress(DepthCompletionError):  # which its own turn reports
                return self.stages(waiting, now_s, may_wait=True, goes_ahead=True)._replace(cameras=())
        return None

    def _with_memory(self, waiting: Waiting, sweep: Sweep) -> ScanFrame:
        placing = Placing(sweep.frame, sweep.cloud.stamp, sweep.frame_from_sensor)
        return ScanFrame(sweep, self.remember(waiting, sweep.cloud.points, placing, sweep.frame))

    def _in_cameras(
        self, scan: ScanFrame, as_measured: Sweep, now_s: float, may_wait: bool
    ) -> tuple[list[LidarFrame], list[str]]:
        """With the notes on them."""
        frames, notes = list[LidarFrame](), [*as_measured.notes]
        if not self.settings.use_camera_info:
            frames.append(self._virtual.look_at(scan, as_measured, self.settings))
            notes += self._virtual.notes(frames[0])
        elif self.settings.every_camera_frame:
            self._scans.append(scan)
        else:
            frames, errors = self._in_each_camera(scan, now_s, may_wait)
            notes += self._notes_on(frames, errors)
        if self._said_idle != (idle := self.settings.idle()):
            self._said_idle, notes = idle, [*notes, *idle]
        return frames, notes

    def _in_each_camera(
        self, scan: ScanFrame, now_s: float, may_wait: bool
    ) -> tuple[list[LidarFrame], dict[str, DepthCompletionError]]:
        """A camera that fails holds up the others once, and after that is no longer waited for."""
        frames, errors = [], dict[str, DepthCompletionError]()
        for role, camera in self._cameras.items():
            try:
                info, stamp = camera.paired_info(scan.sweep, now_s, may_wait)
                if may_wait and role not in self._failing:
                    self._wait_for_colour(role, stamp, now_s)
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

    def _wait_for_colour(self, camera_role: str, stamp: int, now_s: float) -> None:
        if colour := self._colours.get(camera_role):
            colour.wait_for(stamp, now_s, color_role(camera_role) in self.offered)

    def _at_exposure(self, waiting: Waiting, now_s: float, may_wait: bool) -> Publication:
        camera, info, stamp = self._cameras[waiting.role], waiting.message, stamp_ns(waiting.message)
        if may_wait:
            self._wait_for_colour(waiting.role, stamp, now_s)
        scan = min(self._scans, key=lambda scan: abs(scan.cloud.stamp - stamp), default=None)
        if scan is None or abs(scan.cloud.stamp - stamp) > CLOCK_JUMP_NS:
            raise NotReadyError(
                f"No cloud on {self.topics['points']} lies within {CLOCK_JUMP_NS / 1e9} s of the camera's stamp. "
                "Check the LiDAR, and that both drivers are on one clock."
            )
        frame = camera.look_at(scan, info, stamp, self.settings)
        return Publication(stamp, self.outputs_of([frame]), camera.notes(frame))
