"""Telling millimetres from metres, for clouds and float depth alike."""

import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured
from depth_completion_ros.base.errors import BadInputError

SAMPLE_SIZE, FEWEST_VALUES = 500, 20
# A drone flies lower than the first. Sensors that count whole millimetres see nothing nearer than the second.
FAR, FAR_IF_WHOLE = 200.0, 30.0


def sample_of(values: Array, size: int = SAMPLE_SIZE) -> Array:
    """Along the last axis, at golden-ratio steps, which fall in line with no ring, row or column."""
    count = values.shape[-1]
    return values if count <= size else values[..., (np.arange(size) * 0.6180339887 % 1 * count).astype(np.intp)]


def set_the_unit(setting: str) -> str:
    option = "--" + setting.replace("_", "-")
    return f"Set the unit, {setting} ({option}), to 0.001; or to 0.01 for centimetres, or 1 if it is metres."


class UnitCheck:
    """One for each stream. Once it has shown metres, distant scenes pass too."""

    def __init__(self, what: str, remedy: str) -> None:
        self._what, self._remedy = what, remedy
        self.is_settled = False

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
        some = sample_of(depth_m.ravel(), 4 * SAMPLE_SIZE)
        some = some[is_measured(some)]
        self.check(some, some)
