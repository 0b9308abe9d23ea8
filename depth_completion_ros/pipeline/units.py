"""The unit and the precision of coordinates, for clouds and depth images alike."""

import logging

import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured, sample_of
from depth_completion_ros.base.errors import BadInputError

DEPTHS_SAMPLED, FEWEST_VALUES = 2000, 20
# A drone flies lower than the first. Sensors that count whole millimetres see nothing nearer than the second.
FAR, FAR_IF_WHOLE = 200.0, 30.0
# Half of this is lost in rounding, which is within any LiDAR's noise.
COARSEST_STEP_M = 0.01

log = logging.getLogger(__name__)


def set_the_unit(setting: str) -> str:
    return f"Set the unit, {setting}, to 0.001; or to 0.01 for centimetres, or 1 if it is metres."


def check_float32_holds(sensor_xyz_m: Array) -> None:
    """For a cloud that is written in a frame in which its sensor is at this place."""
    distance_m = np.abs(sensor_xyz_m).max()
    if (step_m := np.spacing(np.float32(distance_m))) > COARSEST_STEP_M:
        raise BadInputError(
            f"No 360-degree cloud: the sensor is {distance_m / 1000:,.0f} km from its frame's origin, where float32 "
            f"has steps of {step_m:.2g} m. Move the origin near the sensor, or give the sensor a frame in TF. "
            "Depth images keep their precision."
        )


class UnitCheck:
    """One for each stream. Once it has shown metres, distant scenes pass too."""

    def __init__(self, what: str, remedy: str) -> None:
        self._what, self._remedy = what, remedy
        self.is_settled = self._has_reported = False

    def check(self, distances: Array, values: Array) -> None:
        """`distances` are a sample's positive ranges or depths, and `values` its numbers as they were sent."""
        if self.is_settled or len(distances) < FEWEST_VALUES:
            return
        # A simulator's sky lies at its far plane, and may fill most of the view.
        nearer = distances[distances < distances.max() * 0.999]
        is_varied = len(nearer) >= FEWEST_VALUES
        near = float(np.quantile(nearer if is_varied or len(nearer) > 2 else distances, 0.25))
        if near > FAR or (near > FAR_IF_WHOLE and is_varied and not (values % 1).any()):
            raise BadInputError(
                f"{self._what} seems to be in millimetres: as metres, most of it lies beyond {near:.0f} m. "
                f"{self._remedy}"
            )
        self.is_settled = near < FAR_IF_WHOLE

    def check_depth(self, depth_m: Array) -> None:
        some = sample_of(depth_m.ravel(), DEPTHS_SAMPLED)
        some = some[is_measured(some)]
        self.check(some, some)

    def report(self, depth_m: Array, unit_m: float) -> None:
        """16-bit depth is plausible in several units, so the user is told once what was made of it."""
        if not self._has_reported and depth_m.any():
            self._has_reported = True
            log.info(
                "Depth is taken as %s, which puts its median at %.3g m. For another unit, set depth_unit_m: "
                "0.0001 for tenths of a millimetre, 0.0002 for TUM, 0.00390625 for KITTI.",
                "millimetres" if unit_m == 0.001 else f"units of {unit_m:g} m",
                np.median(depth_m[depth_m > 0]),
            )
