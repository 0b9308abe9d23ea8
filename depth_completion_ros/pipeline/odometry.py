"""A stream's earlier frames, placed by whatever odometry has come. Nothing here waits."""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import NotReadyError
from depth_completion_ros.base.history import MOST_FRAMES, History, Past
from depth_completion_ros.base.names import NONE
from depth_completion_ros.geometry.transforms import TransformBuffer, frame_name
from depth_completion_ros.settings import PipelineSettings


def named_fixed_frame(settings: PipelineSettings) -> str:
    """Empty unless the user has named one, and so vouches for the odometry."""
    return "" if (name := frame_name(settings.fixed_frame)) == NONE else name


def fixed_frame_of(sensor_frame: str, tf: TransformBuffer, settings: PipelineSettings) -> str:
    """Empty for none. Left out, it is odom where that lies above the sensor, also under a prefix as in robot_1/odom."""
    if settings.fixed_frame:
        return named_fixed_frame(settings)
    return next((name for name in tf.ancestry(sensor_frame)[1:] if name.rpartition("/")[2] == "odom"), "")


class Placing(NamedTuple):
    """What TF is asked for a frame's pose. Without `frame_from_sensor`, a pose is of no use."""

    frame: str
    stamp: int
    frame_from_sensor: Array | None


class PosedHistory:
    """A pose that has not come yet is extrapolated, and corrected when it comes. Memory tests each against the data."""

    def __init__(self, tf: TransformBuffer) -> None:
        self._tf, self.history = tf, History()
        self._provisional: deque[Placing] = deque(maxlen=MOST_FRAMES)

    def step(self, measured: Array, placing: Placing, calibration: Hashable, settings: PipelineSettings) -> Past:
        fixed = fixed_frame_of(placing.frame, self._tf, settings) if settings.memory_s else ""
        pending, self._provisional = self._provisional, deque(maxlen=MOST_FRAMES)
        for earlier in pending if fixed else ():
            if self._tf.has_reached(fixed, earlier.frame, earlier.stamp):
                self.history.correct_pose(earlier.stamp / 1e9, self._pose(fixed, earlier))
            else:
                self._provisional.append(earlier)
        if not (fixed and self._tf.has_reached(fixed, placing.frame, placing.stamp)):
            self._provisional.append(placing)
        return self.history.step(
            measured, placing.stamp / 1e9, self._pose(fixed, placing), settings.memory_s, calibration
        )

    def _pose(self, fixed: str, placing: Placing) -> Array | None:
        if not fixed or placing.frame_from_sensor is None:
            return None
        try:
            pose: Array = self._tf.extrapolate(fixed, placing.frame, placing.stamp) @ placing.frame_from_sensor
        except NotReadyError:
            return None
        return pose
