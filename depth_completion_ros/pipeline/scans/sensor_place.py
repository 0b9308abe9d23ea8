"""Where the LiDAR is, for a cloud that may come in a map's or a vehicle's frame."""

import logging
from typing import NamedTuple

import numpy as np

from depth_completion_ros.base.arrays import Array, sample_of
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.geometry.frame_names import names_lidar, names_optical, names_vehicle, names_world
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.geometry.transforms import TransformBuffer, frame_name
from depth_completion_ros.geometry.viewpoint import (
    CLEARLY_BETTER,
    POINTS_COMPARED,
    disorder,
    distance_outside,
    origin_is_on_the_ground,
)
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.pipeline.units import FAR
from depth_completion_ros.settings import LidarSettings

FEWEST_POINTS, MOST_CANDIDATES = 50, 24
# A frame without a LiDAR's name must fit this much better than those with one.
UNNAMED = 0.2
# It does not matter which of two frames this close is taken.
SAME_PLACE_M = 0.15
REMEDY = "Set sensor_frame to the LiDAR's frame in TF, or sensor_xyz_m to its place, such as '1.2 0 1.8'."

log = logging.getLogger(__name__)


class Place(NamedTuple):
    frame: str
    xyz_m: tuple[float, ...] = (0.0, 0.0, 0.0)


def why_not_a_sensor(points: Array, frame: str) -> str:
    """What shows that these points were not measured from their origin; else nothing. A name lowers the bar."""
    distance, radii = distance_outside(points)
    if (distance > FAR and radii > 20) or (names_world(frame) and distance > 20 and radii > 3):
        return f"lies {distance:.0f} m from that frame's origin"
    if (names_world(frame) or names_vehicle(frame)) and origin_is_on_the_ground(points):
        return "has that frame's origin on its ground"
    return ""


class SensorFinder:
    def __init__(self, tf: TransformBuffer) -> None:
        self._tf = tf
        self._found: tuple[object, list[str], Place] | None = None
        self._below: tuple[object, list[str], list[str]] = (None, [], [])
        self._has_waited = False

    def find(self, cloud: Cloud, unit_m: float, settings: LidarSettings, may_wait: bool) -> Place:
        if settings.sensor_frame or settings.sensor_xyz_m:
            xyz_m = tuple(map(float, settings.sensor_xyz_m.split())) or (0.0, 0.0, 0.0)
            return Place(frame_name(settings.sensor_frame) or cloud.frame, xyz_m)
        if (viewpoint := cloud.viewpoint()) is not None:
            return Place(cloud.frame, tuple((viewpoint * unit_m).tolist()))
        lidars, others = self._frames_below(cloud.frame)
        key = cloud.frame, lidars
        # The cloud's own frame is only the best so far, until TF shows more.
        if self._found and self._found[0] == key and (self._found[2] != Place(cloud.frame) or self._found[1] == others):
            return self._found[2]
        if cloud.points.shape[1] < FEWEST_POINTS:
            return Place(lidars[0] if lidars else cloud.frame)
        problem = why_not_a_sensor(sample_of(cloud.points) * unit_m, cloud.frame)
        if lidars or (others and (problem or names_world(cloud.frame))):
            place = self._best(cloud, unit_m, lidars, [name for name in others if name not in lidars], problem)
            self._found = key, others, place
            return place
        if problem:
            raise NotReadyError(f"The cloud in '{cloud.frame}' {problem}, and TF does not show its sensor. {REMEDY}")
        if may_wait and names_world(cloud.frame) and not others and not self._has_waited:
            raise NotReadyError(f"Waiting for TF from '{cloud.frame}' to the LiDAR.")
        self._has_waited = True
        return Place(cloud.frame)

    def _frames_below(self, frame: str) -> tuple[list[str], list[str]]:
        """Those that are named as a LiDAR's, and the rest."""
        if self._below[0] != (frame, self._tf.revision):
            # A vehicle's frames may hang from base_footprint, above the cloud's base_link.
            top = self._tf.mounts_above(frame)[-1] if names_vehicle(frame) else frame
            frames = [name for name in self._tf.descendants(top) if name != frame and not names_world(name)]
            lidars = [] if names_lidar(frame) else [name for name in frames if names_lidar(name)]
            others = sorted(frames, key=lambda name: not names_vehicle(name))
            self._below = (frame, self._tf.revision), lidars[:MOST_CANDIDATES], others[:MOST_CANDIDATES]
        return self._below[1:]

    def _best(self, cloud: Cloud, unit_m: float, lidars: list[str], others: list[str], problem: str) -> Place:
        points, scores, late = sample_of(cloud.points, POINTS_COMPARED) * np.float32(unit_m), {}, None
        for frame in (*lidars, *others):
            try:
                is_mount = frame in lidars or (bool(lidars) and not names_optical(frame))
                place = Place(frame) if is_mount else self._on_its_body(frame, cloud.frame)
                seen = transformed(self._tf.lookup(place.frame, cloud.frame, cloud.stamp), points)
            except NotReadyError as error:
                if frame in lidars and len(lidars) == 1:
                    raise
                late = error
                continue
            seen -= np.array(place.xyz_m, np.float32)[:, None]
            if place not in scores and not why_not_a_sensor(seen, frame if frame in lidars else cloud.frame):
                scores[place] = disorder(seen) + UNNAMED * (bool(lidars) and frame not in lidars)
        if late and not scores:
            raise late
        # Drivers are often told to call their own frame base_link or map. That cannot be so if the sensor moves in it.
        if not problem and any(self._tf.lookup_static(place.frame, cloud.frame) is not None for place in scores):
            scores.setdefault(Place(cloud.frame), disorder(points) + CLEARLY_BETTER)
        if not scores and not problem:
            return Place(cloud.frame)
        if not scores:
            raise NotReadyError(f"The cloud in '{cloud.frame}' {problem}, and no frame in TF fits its sensor. {REMEDY}")
        best = min(scores, key=scores.__getitem__)
        for rival in (Place(frame) for frame in lidars if best.frame in lidars):
            is_as_good = scores.get(rival, np.inf) < scores[best] + CLEARLY_BETTER
            if (
                is_as_good
                and np.linalg.norm(self._tf.lookup(best.frame, rival.frame, cloud.stamp)[:3, 3]) > SAME_PLACE_M
            ):
                raise BadInputError(
                    f"The cloud is in '{cloud.frame}', and fits '{best.frame}' no better than '{rival.frame}'. {REMEDY}"
                )
        if best != Place(cloud.frame):
            where = f"{np.round(best.xyz_m, 2)} in " * any(best.xyz_m) + f"'{best.frame}'"
            log.info("The cloud is in '%s'; its sensor is taken to be at %s. If not: %s", cloud.frame, where, REMEDY)
        return best

    def _on_its_body(self, frame: str, cloud_frame: str) -> Place:
        """Only the place of a camera or an IMU is of use, not its axes."""
        above = self._tf.mounts_above(frame)
        on_robot = [name for name in above if not names_world(name)] or above
        body = cloud_frame if cloud_frame in on_robot else on_robot[-1]
        pose = self._tf.lookup_static(body, frame)
        assert pose is not None
        return Place(body, tuple(pose[:3, 3].tolist()))
