"""A CameraInfo and TF into a camera and its pose, for both sensors."""

import numpy as np

from depth_completion_ros.base.arrays import Array, sample_of
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.frame_names import names_optical, names_right_camera, names_vehicle
from depth_completion_ros.geometry.projection import project, transformed
from depth_completion_ros.geometry.transforms import TransformBuffer, frame_name
from depth_completion_ros.pipeline.messages.calibration import Calibration, decode_calibration
from depth_completion_ros.pipeline.messages.headers import Message, frame_of
from depth_completion_ros.pipeline.scans.sweep import Sweep
from depth_completion_ros.settings import PipelineSettings

# Rectified cameras lie side by side, so P's offset along z is 0 but for rounding: 5 mm in KITTI.
LONGEST_BASELINE_M, MOST_AHEAD_M = 5.0, 0.02


def is_turned_like(pose: Array, other: Array) -> bool:
    """To within about 15 degrees."""
    return bool(np.sum(pose[:3, :3] * other[:3, :3]) > 2.93)


def sees_more_as_body(camera: Camera, points: Array, factor: float) -> bool:
    as_optical, as_body = (
        len(project(seen, camera).point) for seen in (points, transformed(BODY_FROM_OPTICAL.T, points))
    )
    return as_body > factor * as_optical


class CameraReader:
    """One for each camera. `topic` is its CameraInfo's, which every refusal names."""

    def __init__(self, tf: TransformBuffer, topic: str) -> None:
        self._tf, self._topic = tf, topic
        self._mounted: tuple[object, dict[str, Array]] = (None, {})
        self._axes: tuple[object, str] = (None, "")

    def read(
        self,
        info: Message,
        settings: PipelineSettings,
        rectified: bool,
        frame: str = "",
        sweep: Sweep | None = None,
        shape: tuple[int, ...] = (),
    ) -> Calibration:
        """`frame` takes the place of the CameraInfo's. `shape` is the image's, if that is known.

        A sweep helps to tell which way the camera looks.
        """
        try:
            camera, _, pose = decode_calibration(info, rectified, settings.check_principal_point)
            camera = camera.resized(shape[1], shape[0]) if shape else camera
            frame = frame_name(frame) or frame_of(info)
            if settings.camera_axes == "auto" and frame and (sign := self._body_axes(camera, frame, settings, sweep)):
                raise BadInputError(
                    f"The frame '{frame}' is not optical: {sign}. Set camera_axes to body (or to optical, if it "
                    f"does look along z), or give {'camera_frame' if sweep else 'the driver'} the optical frame."
                )
            if settings.camera_axes == "body":
                pose = BODY_FROM_OPTICAL @ pose
            if pose[:3, 3].any() and not self._baseline_counts(frame, pose, settings.baseline_source):
                pose[:3, 3] = 0
        except BadInputError as error:
            raise BadInputError(f"{self._topic}: {error}") from error
        return Calibration(camera, frame, pose)

    def _mounted_with(self, frame: str) -> dict[str, Array]:
        if self._mounted[0] != (frame, self._tf.revision):
            self._mounted = (frame, self._tf.revision), self._tf.mounted_with(frame)
        return self._mounted[1]

    def _baseline_counts(self, frame: str, pose: Array, source: str) -> bool:
        """ROS gives both cameras of a pair the first one's frame. Many drivers give the second its own, and P too."""
        if source != "auto":
            return source == "camera_info"
        offset = pose[:3, 3]
        length, ahead = float(np.linalg.norm(offset)), abs(offset @ pose[:3, 2])
        if length > LONGEST_BASELINE_M or ahead > MOST_AHEAD_M:
            raise BadInputError(
                f"The last column of P puts the camera {length:.3g} m from its frame and {ahead:.3g} m along its axis, "
                "which no stereo calibration does. Is it in millimetres? Set baseline_source to tf to leave it out, "
                "or to camera_info if it is right."
            )
        if length < 1e-3:
            return True
        mounted = self._mounted_with(frame)
        # The frames that these nodes publish for such a camera would only confirm their own reading.
        ours = {
            self._tf.ancestry(name)[1] for name in mounted if name.endswith("_view") and self._tf.ancestry(name)[1:]
        }
        ours = {name for name in ours if self._tf.ancestry(name)[1:2] == [frame]}
        places = [
            other[:3, 3] for name, other in mounted.items() if name not in ours and is_turned_like(other, np.eye(4))
        ]
        at_second, at_first = (
            any(np.linalg.norm(place - sign * offset) < 0.15 * length for place in places) for sign in (1, -1)
        )
        if at_second or at_first:
            return at_second
        if names_right_camera(frame) and offset @ pose[:3, 0] > 0:
            raise BadInputError(
                f"P holds a baseline of {length:.3f} m, and '{frame}' is named as the right camera, so it may count "
                "twice. Set baseline_source to tf if that frame is at the right camera, or else to camera_info."
            )
        return True

    def _body_axes(self, camera: Camera, frame: str, settings: PipelineSettings, sweep: Sweep | None) -> str:
        """What shows that the frame is x forward; else nothing."""
        if self._axes[0] != (key := (frame, self._tf.revision)):
            self._axes = key, self._axes_by_links(frame)
        if self._axes[1]:
            return "" if self._axes[1] == frame else f"it is x forward, with '{self._axes[1]}' as its optical frame"
        bases = [frame_name(settings.base_frame), *filter(names_vehicle, reversed(self._tf.mounts_above(frame)))]
        upright = next((pose for base in bases if (pose := self._tf.lookup_static(frame, base)) is not None), None)
        if sweep:
            frame_from_sensor = sweep.pose_in(self._tf, frame, sweep.cloud.stamp)
            upright = frame_from_sensor if upright is None else upright
        if upright is None:
            return ""
        # An optical frame's y axis points down, unless the camera lies on its side or looks straight up or down.
        _, y_up, z_up = upright[:3, 2]
        if abs(y_up) > 0.5:
            return ""
        if sweep:
            points = transformed(frame_from_sensor, sample_of(sweep.cloud.points, 2000))
            if not sees_more_as_body(camera, points, 2 if z_up > 0.5 else 50):
                return ""
            return "its z axis points up, not forward" if z_up > 0.5 else "the scan lies along its x axis, not its z"
        return "its z axis points up, not forward" if z_up > 0.5 else ""

    def _axes_by_links(self, frame: str) -> str:
        """The optical frame that REP 103's usual link shows: this one, its child, or nothing."""
        mounted = self._mounted_with(frame)
        for parent in self._tf.mounts_above(frame)[1:2]:
            if is_turned_like(mounted.get(parent, np.eye(4)), BODY_FROM_OPTICAL.T):
                return frame
        for name, pose in mounted.items():
            is_child = names_optical(name) and self._tf.ancestry(name)[1:2] == [frame]
            if is_child and is_turned_like(pose, BODY_FROM_OPTICAL) and np.linalg.norm(pose[:3, 3]) < 0.1:
                return name
        return ""
