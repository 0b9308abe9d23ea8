"""A cloud and TF into a sweep: the real returns, in metres from the sensor that measured them."""

import logging
from dataclasses import dataclass

import numpy as np

from depth_completion_ros.base.arrays import Array, sample_of
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, OPTICAL_FROM_OPENGL
from depth_completion_ros.geometry.frame_names import names_optical, names_world
from depth_completion_ros.geometry.misses import Misses, find_misses
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.geometry.transforms import TransformBuffer, frame_name
from depth_completion_ros.geometry.viewpoint import share_along
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.scans.sensor_place import FEWEST_POINTS, SensorFinder
from depth_completion_ros.pipeline.units import UnitCheck, set_the_unit
from depth_completion_ros.settings import LidarSettings

X_AXIS, _, Z_AXIS = np.eye(3)
# Viewers save a camera's cloud in OpenGL's axes: y up, and z backwards.
BODY_FROM_OPENGL = BODY_FROM_OPTICAL @ OPTICAL_FROM_OPENGL
# An organised cloud with more rows and columns than any LiDAR has beams.
MOST_BEAMS = 128

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """`cloud.points` are metres from the sensor, in its own axes; those of an optical frame are turned to z up.

    `frame` is the sensor's frame in TF, which need not be `cloud.frame`, the message's. `frame_from_sensor` is the
    identity but for such a turn and for a sensor that has no frame of its own.
    """

    cloud: Cloud
    frame: str
    frame_from_sensor: Array
    is_deskewed: bool
    """It came in a frame in which the sensor moves, so each point is already where it was measured."""
    notes: tuple[str, ...]
    fixed_frame: str = ""
    """The one that the user has named. Only in that is the sweep ever moved."""

    def pose_in(self, tf: TransformBuffer, target: str, stamp: int) -> Array:
        """`target_from_sensor`. With a fixed frame, the target is taken where it is at `stamp`."""
        if not self.fixed_frame or stamp == self.cloud.stamp:
            return np.asarray(tf.lookup(target, self.frame, self.cloud.stamp) @ self.frame_from_sensor)
        fixed_from_frame = tf.lookup_motion(self.fixed_frame, self.frame, np.array([self.cloud.stamp, stamp]))[0]
        return np.asarray(tf.lookup(target, self.fixed_frame, stamp) @ fixed_from_frame @ self.frame_from_sensor)


class SweepReader:
    """One for each stream: what it has learnt of the sensor holds for later clouds, however few their points."""

    def __init__(self, tf: TransformBuffer) -> None:
        self._tf, self._finder = tf, SensorFinder(tf)
        self._units = UnitCheck("The cloud", set_the_unit("cloud_unit_m"))
        self._turns: dict[str, Array | None] = {}
        self._misses: Misses | None = None
        self._forward: tuple[object, Array] | None = None

    def read(self, cloud: Cloud, settings: LidarSettings, may_wait: bool) -> Sweep:
        if not cloud.frame:
            raise BadInputError("The cloud has no frame_id. Set one in the driver.")
        unit_m, points = settings.cloud_unit_m or 1.0, cloud.points
        frame, xyz_m = self._finder.find(cloud, unit_m, settings, may_wait)
        frame_from_sensor = np.eye(4)
        frame_from_sensor[:3, 3] = xyz_m
        if frame != cloud.frame or any(xyz_m) or unit_m != 1:
            cloud_from_sensor = self._tf.lookup(cloud.frame, frame, cloud.stamp) @ frame_from_sensor
            turn = np.eye(4)
            turn[:3, :3] = cloud_from_sensor[:3, :3].T * unit_m
            points = transformed(turn, cloud.points_from(cloud_from_sensor[:3, 3] / unit_m))

        ranges = np.sqrt(np.einsum("in,in->n", points, points))
        hit = self._hits(points, ranges)
        if not settings.cloud_unit_m and not self._units.is_settled:
            some = sample_of(np.flatnonzero(hit))
            self._units.check(ranges[some], cloud.points[:, some])
        nearest_m, farthest_m = settings.range_m
        returns = cloud.with_points(points, hit & (ranges > nearest_m) & (ranges <= farthest_m))
        if (upright := self._turn_to_z_up(frame, returns)) is not None:
            returns = returns.with_points(transformed(upright, returns.points))
            frame_from_sensor = frame_from_sensor @ upright.T

        is_deskewed = frame != cloud.frame and self._tf.lookup_static(frame, cloud.frame) is None
        notes = []
        if hit.any() and not returns.points.size:
            notes.append(
                f"The cloud's returns lie {ranges[hit].min():.3g} to {ranges[hit].max():.3g} m from the sensor, "
                "all outside min_range_m to max_range_m. Check those, and cloud_unit_m."
            )
        return Sweep(returns, frame, frame_from_sensor, is_deskewed, tuple(notes))

    def _hits(self, points: Array, ranges: Array) -> Array:
        if self._misses and ranges.max(initial=0) > self._misses.to_m:
            self._misses = None
        if self._misses is None and (found := find_misses(points, ranges)):
            self._misses = found
            log.info("Points at %.4g m, the sensor's maximum range, are taken as misses.", sum(found) / 2)
        return np.asarray(ranges < (self._misses.from_m if self._misses else np.inf))

    def _turn_to_z_up(self, frame: str, cloud: Cloud) -> Array | None:
        """The points decide where they can, because simulators give x-forward clouds an optical frame's name."""
        if frame not in self._turns:
            by_name = BODY_FROM_OPTICAL if names_optical(frame) else None
            if cloud.points.shape[1] < FEWEST_POINTS:
                return by_name
            turns = (None, X_AXIS), (BODY_FROM_OPTICAL, Z_AXIS), (BODY_FROM_OPENGL, -Z_AXIS)
            fitting = [turn for turn, ahead in turns if share_along(sample_of(cloud.points), ahead, 70) > 0.98]
            self._turns = {frame: fitting[0] if len(fitting) == 1 else by_name}
            if fitting and min(cloud.shape) > MOST_BEAMS:
                log.warning("This seems to be a depth camera's cloud. To fill its holes, give den its depth image.")
        return self._turns[frame]

    def sensor_from_robot(self, sweep: Sweep, settings: LidarSettings) -> Array:
        """A rotation, as a pose: the robot's forward and up by `base_frame`, or else by the root of the mounts."""
        base, pose = frame_name(settings.base_frame), np.eye(4)
        frame_from_base = self._tf.lookup_static(sweep.frame, base)
        if frame_from_base is not None and base != sweep.frame:
            pose[:3, :3] = sweep.frame_from_sensor[:3, :3].T @ frame_from_base[:3, :3]
        elif base and base != sweep.frame:
            pose[:3, :3] = self._sensor_from_root(sweep)
        return pose

    def _sensor_from_root(self, sweep: Sweep) -> Array:
        for root in reversed(self._tf.mounts_above(sweep.frame)[1:]):
            frame_from_root = self._tf.lookup_static(sweep.frame, root)
            assert frame_from_root is not None
            turn: Array = sweep.frame_from_sensor[:3, :3].T @ frame_from_root[:3, :3]
            # Calibration tools hang a LiDAR from a camera, whose y axis points down.
            if names_world(root) or names_optical(root) or turn[2, 1] < -0.9:
                continue
            key, points = (sweep.frame, turn.tobytes()), sweep.cloud.points
            if points.shape[1] >= FEWEST_POINTS and (self._forward is None or self._forward[0] != key):
                # A sensor that scans only a sector may face away from the root's x.
                by_root, own = (share_along(sample_of(points), axis, 45) for axis in (turn[:, 0], X_AXIS))
                self._forward = key, turn if by_root > own / 4 else np.eye(3)
            return self._forward[1] if self._forward and self._forward[0] == key else turn
        return np.eye(3)
