"""Undoing a LiDAR's motion during a sweep, where the user has asked for that, and saying whether it is done."""

import logging
import math
from dataclasses import replace

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.geometry.frame_names import names_world
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.geometry.transforms import TransformBuffer
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.odometry import named_fixed_frame
from depth_completion_ros.pipeline.scans.sweep import Sweep
from depth_completion_ros.settings import LidarSettings

# Slower than these, a sweep is smeared by less than a LiDAR's own noise.
STILL_M_S, STILL_DEG_S = 0.2, 3.0
TURN_ON = "set fixed_frame to {}, unless the driver de-skews already"
# At 30 m/s, the nearest of this many poses in a 0.1 s sweep is at most 3 mm off.
POSES_A_SWEEP = 512

log = logging.getLogger(__name__)


def deskewed(
    points: Array,
    offsets_s: Array,
    frame: str,
    stamp: int,
    fixed_frame: str,
    target_from_fixed: Array,
    tf: TransformBuffer,
) -> Array:
    """Points [3, N], each taken `offsets_s` after `stamp`, in the target's frame."""
    first, last = float(offsets_s.min()), float(offsets_s.max())
    # Float32 offsets can overshoot a transform at the sweep's very end by some nanoseconds.
    knots_us = np.rint(np.linspace(first, last, POSES_A_SWEEP) * 1e6).astype(np.int64)
    poses = (target_from_fixed @ tf.lookup_many(fixed_frame, frame, stamp + knots_us * 1000)).astype(np.float32)
    knot = np.rint((offsets_s - first) * ((POSES_A_SWEEP - 1) / max(last - first, 1e-9))).astype(np.intp)
    moved = np.empty_like(points)
    for axis in range(3):
        moved[axis] = poses[:, axis, 3].take(knot) + sum(poses[:, axis, i].take(knot) * points[i] for i in range(3))
    return moved


class Deskewer:
    def __init__(self, tf: TransformBuffer, health: Health) -> None:
        self._tf, self._health = tf, health
        self._status, self._said = "no cloud yet", set[str]()
        self._has_times: bool | None = None
        health.states["deskew"] = lambda: self._status

    def apply(self, sweep: Sweep, settings: LidarSettings, may_wait: bool) -> Sweep:
        """Raises while the sweep is to wait for its poses, and for a `fixed_frame` that TF does not join it to."""
        if fixed := named_fixed_frame(settings):
            self._tf.check_joined(fixed, sweep.frame)
            sweep = replace(sweep, fixed_frame=fixed)
        if sweep.is_deskewed:
            self._announce(f"not needed: the cloud came in '{sweep.cloud.frame}'")
        elif not fixed:
            self._advise(sweep, settings)
        elif not settings.deskew:
            self._announce("off: set deskew to true")
        elif (offsets_s := sweep.cloud.time_offsets_s()) is not None:
            try:
                sweep = self._deskewed(sweep, offsets_s)
                self._announce(f"on, by the poses in '{fixed}'")
            except (NotReadyError, BadInputError) as error:
                if may_wait and isinstance(error, NotReadyError):
                    raise
                self._status = f"off for the last sweep. {error}"
                self._health.note(f"A sweep is not de-skewed. {error}")
        elif sweep.cloud.points.size:
            self._announce(
                "off: the points' times are missing, all equal or span over a second. Have the driver send them",
                logging.WARNING,
            )
        return sweep

    def _announce(self, status: str, level: int = logging.INFO) -> None:
        self._status = status
        if status not in self._said:
            self._said.add(status)
            log.log(level, "De-skewing is %s.", status)

    def _advise(self, sweep: Sweep, settings: LidarSettings) -> None:
        chain = self._tf.ancestry(sweep.frame)
        # The nearest world frame is odom, which unlike map should never jump.
        fixed = next((name for name in chain[1:] if names_world(name)), chain[-1])
        speeds = map(self._tf.speed, chain[: chain.index(fixed)])
        is_moving = any(metres > STILL_M_S or math.degrees(radians) > STILL_DEG_S for metres, radians in speeds)
        if self._has_times is None and sweep.cloud.points.size:
            self._has_times = sweep.cloud.time_offsets_s() is not None
        if not self._has_times:
            status = f"off: that needs a time for each point. With those, {TURN_ON.format('the odometry frame')}"
            self._announce(status, logging.INFO if is_moving else logging.DEBUG)
        elif is_moving and not settings.fixed_frame:
            self._announce(f"off, and the LiDAR is moving: {TURN_ON.format(fixed)}", logging.WARNING)
        else:
            self._announce(f"off: on a moving robot, {TURN_ON.format('the odometry frame')}")

    def _deskewed(self, sweep: Sweep, offsets_s: Array) -> Sweep:
        """Seen from where the LiDAR was in the middle of the sweep, from which its rings are bent the least."""
        cloud, fixed = sweep.cloud, sweep.fixed_frame
        first, last = (cloud.stamp + round(float(offset) * 1e6) * 1000 for offset in (offsets_s.min(), offsets_s.max()))
        stamps = np.array([first, last, cloud.stamp, (first + last) // 2])
        *_, fixed_from_frame, fixed_from_middle = self._tf.lookup_motion(fixed, sweep.frame, stamps)
        fixed_from_middle = fixed_from_middle @ sweep.frame_from_sensor
        in_frame = transformed(sweep.frame_from_sensor, cloud.points)
        points = deskewed(
            in_frame, offsets_s, sweep.frame, cloud.stamp, fixed, np.linalg.inv(fixed_from_middle), self._tf
        )
        frame_from_middle = np.linalg.inv(fixed_from_frame) @ fixed_from_middle
        return replace(sweep, cloud=cloud.with_points(points), frame_from_sensor=frame_from_middle)
