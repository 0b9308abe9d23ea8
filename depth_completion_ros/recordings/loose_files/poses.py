"""--poses: a trajectory in TUM's or KITTI's format, as one pose for each frame."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.transforms import is_rotation, poses
from depth_completion_ros.recordings.loose_files.entries import matrix_of, read_text, words_by_line
from depth_completion_ros.recordings.loose_files.listing import reading
from depth_completion_ros.recordings.loose_files.pairing import FIRST_STAMP_NS

LARGEST_TRAJECTORY_BYTES, HEADER_CHARACTERS = 2**27, 2000
TUM_COLUMNS = (
    r"ts?|.*(time|stamp).*",
    *(rf"([tp]|pos.*)?_?{axis}" for axis in "xyz"),
    *(rf"(q|ori).*{axis}" for axis in "xyzw"),
)
POSE_FORMATS = "TUM's 'time x y z qx qy qz qw', or KITTI's 3x4 matrix row by row"
# A pose this near a frame's time is its own, as in TUM's tools. Across a longer gap, the path would be a guess.
SAME_TIME_S, POSE_GAP_S = 0.02, 0.6


class Trajectory(NamedTuple):
    """`world_from_sensor` is [N, 4, 4]. KITTI's has no times."""

    world_from_sensor: Array
    times_s: Array | None

    def own_stamps(self) -> list[int]:
        """For frames whose names hold no time. Some writers count the frames in place of one."""
        if self.times_s is None or (self.times_s[0] < 1e9 and not (self.times_s % 1).any()):
            return []
        stamps = [1000 * round(time_s * 1e6) for time_s in self.times_s.tolist()]
        # To TF, a stamp of 0 means the latest.
        return [stamp + max(FIRST_STAMP_NS - stamps[0], 0) for stamp in stamps]

    def in_order(self, count: int) -> Array:
        if len(self.world_from_sensor) != count:
            raise BadInputError(
                f"It has {len(self.world_from_sensor):,} poses for {count:,} frames. Give one for each frame; or give "
                "TUM's format, and name the frames by their times since 1970."
            )
        return self.world_from_sensor

    def at(self, stamps: list[int]) -> Array:
        assert self.times_s is not None
        times, wanted = self.times_s, np.array(stamps) / 1e9
        before, after = np.r_[-np.inf, times], np.r_[times, np.inf]
        before, after = before[np.searchsorted(times, wanted)], after[np.searchsorted(times, wanted)]
        is_missed = (np.minimum(wanted - before, after - wanted) > SAME_TIME_S) & (after - before > POSE_GAP_S)
        if is_missed.any():
            raise BadInputError(
                f"Its times do not fit the frames: {is_missed.sum()} of {len(wanted)} have no pose, the first at "
                f"{wanted[is_missed][0]:.3f} s. The poses run from {times[0]:.3f} to {times[-1]:.3f} s, and may lie "
                f"{POSE_GAP_S} s apart. Put both on one clock, or skip those frames with --start and --duration."
            )
        if len(times) == 1:
            return self.world_from_sensor.repeat(len(wanted), 0)
        translations = np.stack([np.interp(wanted, times, axis) for axis in self.world_from_sensor[:, :3, 3].T], 1)
        rotations = Slerp(times, Rotation.from_matrix(self.world_from_sensor[:, :3, :3]))
        return poses(translations, rotations(wanted.clip(times[0], times[-1])))


def read_tum(rows: Array, numbers: list[int]) -> Trajectory:
    times, quaternions = rows[:, 0], rows[:, 4:]
    if (bad := np.flatnonzero(np.abs(np.linalg.norm(quaternions, axis=1) - 1) > 0.05)).size:
        raise BadInputError(f"Line {numbers[bad[0]]} does not end in a unit quaternion. Give {POSE_FORMATS}.")
    while times[0] > 1e11:  # milli-, micro- or nanoseconds since 1970
        times = times / 1000
    if (bad := np.flatnonzero(np.diff(times) <= 0)).size:
        raise BadInputError(f"The time on line {numbers[bad[0] + 1]} is not later than the one before. Correct it.")
    return Trajectory(poses(rows[:, 1:4], Rotation.from_quat(quaternions)), times)


def read_kitti(rows: Array, numbers: list[int]) -> Trajectory:
    matrices = rows.reshape(len(rows), -1, 4)
    for number, matrix in zip(numbers, matrices, strict=True):
        if not is_rotation(matrix[:3, :3]) or matrix[3:, :3].any():
            raise BadInputError(
                f"Line {number} holds no rotation with a translation to its right. Give {POSE_FORMATS}."
            )
    return Trajectory(poses(matrices[:, :3, 3], Rotation.from_matrix(matrices[:, :3, :3])), None)


def named_columns(headers: list[list[str]]) -> list[int]:
    """Where TUM's are in a table that names them all, since many put qw first."""
    for names in headers:
        found = [[at for at, name in enumerate(names) if re.fullmatch(one, name.lower())] for one in TUM_COLUMNS]
        if all(found):
            return [places[0] for places in found]
    return []


def read_trajectory(path: Path) -> Trajectory:
    if not path.is_file() or path.stat().st_size > LARGEST_TRAJECTORY_BYTES:
        raise BadInputError(
            f"--poses {path} is no file of at most {LARGEST_TRAJECTORY_BYTES >> 20} MB. Give one in {POSE_FORMATS}."
        )
    with reading(path):
        return parse_trajectory(read_text(path))


def parse_trajectory(text: str) -> Trajectory:
    lines = words_by_line(text)
    start = next((number for number, words in lines.items() if re.match(r"[-+.\d]", words[0])), 0)
    lines = {number: words for number, words in lines.items() if number >= start}  # without the columns' names
    width, header = len(lines.get(start, ())), words_by_line(text[:HEADER_CHARACTERS].replace("#", ""))
    columns = named_columns([words for number, words in header.items() if number < start and len(words) == width])
    if not columns and width not in (8, 12, 16):
        raise BadInputError(f"Its first pose has {width} values. Give a line for each pose: {POSE_FORMATS}.")
    if uneven := next((number for number, words in lines.items() if len(words) != width), None):
        raise BadInputError(f"Line {uneven} has {len(lines[uneven])} values, and the first pose {width}. Correct it.")
    picked = {number: [words[at] for at in columns or range(width)] for number, words in lines.items()}
    rows = np.array([matrix_of(words, (len(words),), f"Line {number}") for number, words in picked.items()])
    return (read_tum if rows.shape[1] == 8 else read_kitti)(rows, list(lines))
