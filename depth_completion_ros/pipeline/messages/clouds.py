"""PointCloud2 to arrays."""

import copy

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import MAX_POINTS
from depth_completion_ros.pipeline.messages.headers import Message, frame_of, payload, stamp_ns

# By PointField's datatype.
FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8"}
TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time", "time_offset", "point_time")
RING_FIELDS = ("ring", "channel", "laser_id", "line")
LONGEST_SWEEP_S = 1.0
VIEWPOINT_FIELDS = ("vp_x", "vp_y", "vp_z")


def check_point_count(count: int) -> None:
    if count > MAX_POINTS:
        raise BadInputError(f"The cloud has {count:,} points, over the limit of {MAX_POINTS:,}. Crop or thin it.")


class Cloud:
    """A message's finite points, as float32 `points` of [3, N], and its other fields on request."""

    def __init__(self, message: Message) -> None:
        self.frame, self.stamp = frame_of(message), stamp_ns(message)
        self.shape = height, width = int(message.height), int(message.width)
        self._fields = {field.name: field for field in message.fields}
        self._data, self._order = payload(message), ">" if message.is_bigendian else "<"
        self._point_step = int(message.point_step)
        self._row_step = width * self._point_step if height == 1 else int(message.row_step) or width * self._point_step
        if not height * width:
            self.points, self.kept = np.zeros((3, 0), np.float32), np.zeros(0, np.intp)
            return
        self._check_layout()
        points: Array = np.empty((3, height, width), np.float32)
        with np.errstate(all="ignore"):
            for axis, name in enumerate("xyz"):
                points[axis] = self._column(name)
            points = points.reshape(3, -1)
            squared = np.einsum("in,in->n", points, points)
        # NaN and inf fail these tests too, and so does (0, 0, 0).
        self.kept = np.flatnonzero((squared > 0) & (squared < np.inf))
        self.points = points if len(self.kept) == len(squared) else points.take(self.kept, axis=1)

    def with_points(self, points: Array, chosen: Array | None = None) -> "Cloud":
        """These points in place of its own, or those of them that the mask `chosen` keeps. Fields follow."""
        other = copy.copy(self)
        other.points = points
        if chosen is not None and not chosen.all():
            index = np.flatnonzero(chosen)
            other.points, other.kept = points.take(index, axis=1), self.kept[index]
        return other

    def points_from(self, origin: Array) -> Array:
        """`points` less `origin`, without float32's rounding of UTM coordinates."""
        if not len(self.kept) or self._column("x").itemsize < 8:
            return np.asarray(self.points - origin[:, None].astype(np.float32))
        return (np.stack([self._column(name).ravel()[self.kept] for name in "xyz"]) - origin[:, None]).astype("f4")

    def _check_layout(self) -> None:
        height, width = self.shape
        check_point_count(height * width)
        if not {"x", "y", "z"} <= self._fields.keys():
            raise BadInputError(
                f"The cloud needs fields x, y and z, and has: {', '.join(self._fields) or 'none'}. "
                "Set the driver to publish Cartesian points."
            )
        row_bytes = width * self._point_step
        needed = (height - 1) * self._row_step + row_bytes
        if self._row_step < row_bytes or len(self._data) < needed:
            raise BadInputError(
                f"The cloud's header says {height}x{width} points of {self._point_step} bytes in rows of "
                f"{self._row_step}, or {max(needed, height * row_bytes)} bytes, but it holds {len(self._data)}. "
                "Fix its publisher."
            )

    def _column(self, name: str) -> Array:
        field = self._fields[name]
        kind = FIELD_TYPES.get(field.datatype)
        if name in TIME_FIELDS and (kind, field.count) == ("u4", 2):  # Isaac Sim's 64-bit nanoseconds
            kind = "u8"
        if kind is None or field.offset + int(kind[1]) > self._point_step:
            raise BadInputError(
                f"The cloud's field '{name}' (datatype {field.datatype}, offset {field.offset}) does not fit "
                f"a point of {self._point_step} bytes. Fix its publisher."
            )
        return np.ndarray(self.shape, self._order + kind, self._data, field.offset, (self._row_step, self._point_step))

    def field(self, *names: str) -> Array | None:
        """The first of these fields that the cloud has, for each of `points`."""
        name = next((name for name in names if name in self._fields), None)
        return None if name is None or not len(self.kept) else self._column(name).ravel()[self.kept]

    def viewpoint(self) -> Array | None:
        """The sensor's place, if PCL's fields give the same one for every point, and it is not the origin."""
        if not self._fields.keys() >= set(VIEWPOINT_FIELDS) or not len(self.kept):
            return None
        places = np.array([self.field(name) for name in VIEWPOINT_FIELDS], float)
        return places[:, 0] if places.any() and np.isfinite(places).all() and not np.ptp(places, 1).any() else None

    def beam_labels(self) -> Array | None:
        """What the driver says of each point's beam: a field, or its place along an organised cloud's shorter side."""
        if (field := self.field(*RING_FIELDS)) is not None or min(self.shape) < 2:
            return field
        row, column = np.divmod(self.kept, self.shape[1])
        return np.asarray(row if self.shape[0] <= self.shape[1] else column)

    def time_offsets_s(self) -> Array | None:
        """Seconds from the stamp to each point; None unless they are those of one sweep."""
        seconds, nanoseconds = self.field("time_sec"), self.field("time_nsec")
        if seconds is not None and nanoseconds is not None:
            offsets = (seconds.astype(np.int64) * 10**9 + nanoseconds.astype(np.int64) - self.stamp) / 1e9
        elif (times := self.field(*TIME_FIELDS)) is not None:
            # Drivers count in integer nanoseconds or float seconds; Livox's floats are nanoseconds since 1970.
            in_nanoseconds = times.dtype.kind != "f" or times.max() > 1e12
            offsets = times.astype(np.float64) * (1e-9 if in_nanoseconds else 1.0)
            if abs(offsets.mean() - self.stamp / 1e9) < abs(offsets.mean()):
                offsets -= self.stamp / 1e9
        else:
            return None
        return offsets if 0 < np.ptp(offsets) <= LONGEST_SWEEP_S and np.abs(offsets).max() <= LONGEST_SWEEP_S else None
