"""A small TF buffer. Poses are 4x4 matrices, named `target_from_source`; times are nanoseconds."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.limits import MAX_TF_FRAMES, MAX_TF_HISTORY
from depth_completion_ros.geometry.frame_names import names_odometry, names_world

HISTORY_NS = 15 * 10**9
# Stamps that fall back by more than this mean that the clock jumped; less is only reordering.
CLOCK_JUMP_NS = 5 * 10**8
# No robot has more frames than this, but a tracker's objects may hang from one.
MOST_FRAMES_SEARCHED = 256
LONGEST_EXTRAPOLATION_NS = 10**9
# What a robot can do, in metres and in radians: its speed, its acceleration, and the noise in its odometry.
TOP_SPEED, TOP_ACCELERATION, POSE_NOISE = np.array([[100.0, 20.0], [15.0, 25.0], [0.04, 0.02]])
# A pose may have been measured this long before or after its stamp.
STAMP_JITTER_S = 0.02

Placement = tuple[float, ...]  # x, y, z, then the quaternion's x, y, z, w


@lru_cache(maxsize=64)
def quaternion_of(rotation: tuple[float, ...]) -> tuple[float, ...]:
    """Cached, because every frame asks for the same few."""
    return tuple(Rotation.from_matrix(np.reshape(rotation, (3, 3))).as_quat())


class Link(NamedTuple):
    parent: str
    child: str
    placement: Placement

    @classmethod
    def from_pose(cls, parent: str, child: str, parent_from_child: Array) -> "Link":
        quaternion = quaternion_of(tuple(parent_from_child[:3, :3].ravel().tolist()))
        return cls(parent, child, tuple(map(float, (*parent_from_child[:3, 3], *quaternion))))


def frame_name(frame_id: str) -> str:
    """ROS 1's leading slash means nothing."""
    return frame_id.lstrip("/")


def poses(translations: Array, rotations: Rotation) -> Array:
    matrices = np.tile(np.eye(4), (len(translations), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = rotations.as_matrix(), translations
    return matrices


def is_rotation(matrix: Array) -> bool:
    """To within the rounding of a calibration file."""
    is_bounded = np.all(np.abs(matrix) < 2)
    return bool(is_bounded and np.abs(matrix @ matrix.T - np.eye(3)).max() < 0.01 and np.linalg.det(matrix) > 0)


def is_identity(pose: Array) -> bool:
    """To within a millimetre and a hundredth of a degree."""
    return bool(np.abs(pose[:3, :3] - np.eye(3)).max() < 2e-4 and np.abs(pose[:3, 3]).max() < 1e-3)


@dataclass
class Track:
    """One frame's placements in its parent. A static frame has only its `first`."""

    parent: str
    first: Placement
    number: int
    stamps: list[int] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)
    has_moved: bool = False
    was_used: bool = False

    @cached_property
    def first_pose(self) -> Array:
        return np.asarray(poses(np.array([self.first[:3]]), Rotation.from_quat([self.first[3:]]))[0])

    @property
    def may_be_fixed(self) -> bool:
        """Static, or sent on /tf and never changed. Odometry that stands still is no mount."""
        return not self.stamps or not (self.has_moved or names_odometry(self.parent))

    @property
    def is_mount(self) -> bool:
        return not self.stamps or not (self.has_moved or names_world(self.parent))

    def add(self, stamp: int, placement: Placement) -> None:
        self.has_moved = self.has_moved or placement != self.first
        index = bisect_left(self.stamps, stamp)
        same = slice(index, index + (self.stamps[index : index + 1] == [stamp]))
        self.stamps[same], self.placements[same] = [stamp], [placement]
        stale = max(bisect_left(self.stamps, self.stamps[-1] - HISTORY_NS), len(self.stamps) - MAX_TF_HISTORY)
        del self.stamps[:stale], self.placements[:stale]

    def at(self, stamps: Array, child: str) -> Array:
        stamps = np.where(stamps == 0, self.stamps[-1], stamps)  # as in tf2, 0 asks for the latest
        first, last = int(stamps.min()), int(stamps.max())
        if first < self.stamps[0] or last > self.stamps[-1]:
            late = last > self.stamps[-1]
            gap_s = (last - self.stamps[-1] if late else self.stamps[0] - first) / 1e9
            raise NotReadyError(
                f"TF from '{self.parent}' to '{child}' {'ends' if late else 'starts'} {gap_s:.3f} s "
                f"{'before' if late else 'after'} the data's stamp. Check that both use one clock "
                "(use_sim_time), or raise max_wait_s."
            )
        window = slice(max(bisect_left(self.stamps, first) - 1, 0), bisect_left(self.stamps, last) + 1)
        known, values = np.array(self.stamps[window]) - first, np.array(self.placements[window])
        rotations, wanted = Rotation.from_quat(values[:, 3:]), stamps - first
        translations = np.stack([np.interp(wanted, known, values[:, axis]) for axis in range(3)], 1)
        return poses(translations, Slerp(known, rotations)(wanted) if len(known) > 1 else rotations)

    def extrapolated(self, stamp: int, child: str) -> Array:
        """As `at`, but after the last pose, the frame goes on as it came."""
        if not self.has_moved:
            return self.first_pose
        if not 0 < (ahead := stamp - self.stamps[-1]) <= LONGEST_EXTRAPOLATION_NS:
            return np.asarray(self.at(np.array([stamp]), child)[0])
        before, last = self.at(np.array([self.stamps[-1] - ahead, self.stamps[-1]]), child)
        return np.asarray(last @ np.linalg.inv(before) @ last)

    def jumps(self, first: int, last: int) -> bool:
        """Whether the poses round these stamps move faster, or change their speed faster, than any robot."""
        window = slice(max(bisect_left(self.stamps, first + 1) - 2, 0), bisect_left(self.stamps, last) + 2)
        if not self.has_moved or len(values := np.array(self.placements[window])) < 2:
            return False
        rotations, seconds = Rotation.from_quat(values[:, 3:]), np.diff(self.stamps[window])[:, None] / 1e9
        steps = np.stack([np.diff(values[:, :3], axis=0), (rotations[1:] * rotations[:-1].inv()).as_rotvec()], 1)
        speeds, velocities = np.linalg.norm(steps, axis=2) / seconds, steps / seconds[..., None]
        before, after = seconds[:-1], seconds[1:]
        # How far each pose lies from the straight line between its neighbours.
        detours = np.linalg.norm(np.diff(velocities, axis=0), axis=2) * before * after / (before + after)
        allowed = TOP_ACCELERATION * before * after / 2 + STAMP_JITTER_S * np.minimum(speeds[:-1], speeds[1:])
        is_too_fast = speeds * seconds > TOP_SPEED * (seconds + STAMP_JITTER_S)
        return bool(is_too_fast.any() or (detours > allowed + POSE_NOISE).any())


class TransformBuffer:
    def __init__(self) -> None:
        self._frames: dict[str, Track] = {}
        self.revision = 0
        """Changes with the tree's shape and its mounts, so that what follows from them can be kept."""
        self._settled = 0
        self._children: tuple[int, dict[str, list[str]]] = (0, {})

    def add(self, link: Link, stamp: int | None) -> None:
        """A `stamp` of None makes the link static."""
        parent, child, placement = link
        if (
            not (parent and child)
            or parent == child
            or not all(abs(value) < 1e12 for value in placement)
            or not (0.9 < sum(value * value for value in placement[3:]) < 1.1)
        ):
            raise BadInputError(
                f"The transform from '{parent}' to '{child}' is ignored: it needs two frame names, finite "
                f"values and a unit quaternion, and has {placement}. Fix its publisher."
            )
        track = self._frames.get(child)
        if track is None and len(self._frames) >= MAX_TF_FRAMES:
            self._forget_stalest()
        if track and track.parent == parent and stamp is None and not track.stamps and track.first == placement:
            return
        if (
            stamp is None
            or not track
            or track.parent != parent
            or not track.stamps
            or (stamp < track.stamps[-1] - CLOCK_JUMP_NS and (track.has_moved or placement != track.first))
        ):
            self.revision += 1
            track = self._frames[child] = Track(parent, placement, self.revision)
        if stamp is not None:
            self.revision += not track.has_moved and placement != track.first
            track.add(stamp, placement)

    def settle(self) -> None:
        """Waiting brought nothing newer, so the links on /tf that never changed hold at any time, until they do."""
        self._settled = self.revision

    def _forget_stalest(self) -> None:
        """Trackers name a new frame for every object. Many go at once, so that the search is rare."""
        moving = [name for name, track in self._frames.items() if track.stamps]
        if not moving:
            raise BadInputError(f"TF has more than {MAX_TF_FRAMES} static frames; further ones are ignored.")
        moving.sort(key=lambda name: (self._frames[name].was_used, self._frames[name].stamps[-1]))
        for name in moving[: len(moving) // 4 + 1]:
            del self._frames[name]

    def clock_jumped_to(self, stamp: int) -> None:
        """Forget the moving frames that are still on the old clock."""
        self.revision += 1
        self._frames = {
            name: track
            for name, track in self._frames.items()
            if track.is_mount or track.stamps[-1] <= stamp + CLOCK_JUMP_NS
        }

    def lookup(self, target: str, source: str, stamp: int) -> Array:
        return np.asarray(self.lookup_many(target, source, np.array([stamp]))[0])

    def lookup_many(self, target: str, source: str, stamps: Array) -> Array:
        """[N, 4, 4]."""

        def poses_of(track: Track, child: str) -> Array:
            is_fixed = not track.stamps or (track.number <= self._settled and track.may_be_fixed)
            return track.first_pose if is_fixed else track.at(stamps, child)

        return self._chained(target, source, poses_of) @ np.tile(np.eye(4), (len(stamps), 1, 1))

    def lookup_motion(self, target: str, source: str, stamps: Array) -> Array:
        """As `lookup_many`, for moving measurements between these stamps. It refuses odometry that jumps there."""
        found = self.lookup_many(target, source, stamps)
        for child in self._links(target, source):
            if self._frames[child].jumps(int(stamps.min()), int(stamps.max())):
                raise BadInputError(
                    f"TF from '{self._frames[child].parent}' to '{child}' jumps as no robot can move. "
                    "If that happens often, set fixed_frame to a frame that does not jump, or leave it out."
                )
        return found

    def extrapolate(self, target: str, source: str, stamp: int) -> Array:
        """As `lookup`, but a guess where TF has not reached the stamp yet."""
        return self._chained(target, source, lambda track, child: track.extrapolated(stamp, child))

    def has_reached(self, target: str, source: str, stamp: int) -> bool:
        if not self._are_joined(target, source):
            return False
        tracks = (self._frames[child] for child in self._links(target, source))
        return all(track.is_mount or stamp <= track.stamps[-1] for track in tracks)

    def check_joined(self, target: str, source: str) -> None:
        self._paths(target, source)

    def lookup_static(self, target: str, source: str) -> Array | None:
        """None unless mounts alone join the two: static links, or links on /tf that never changed."""
        if self._are_joined(target, source) and all(
            self._frames[name].is_mount for name in self._links(target, source)
        ):
            return self._chained(target, source, lambda track, _: track.first_pose)
        return None

    def mounts_above(self, frame: str) -> list[str]:
        """The frame, then its ancestors for as long as mounts join them."""
        chain = self.ancestry(frame)
        return chain[: next((i + 1 for i, name in enumerate(chain[:-1]) if not self._frames[name].is_mount), None)]

    def descendants(self, frame: str) -> list[str]:
        """Nearest first."""
        if self._children[0] != self.revision:
            children = defaultdict(list)
            for child, track in self._frames.items():
                children[track.parent].append(child)
            self._children = self.revision, children
        found = [frame]
        for name in found:
            found += [child for child in self._children[1].get(name, ()) if child != frame]
        return found[1:]

    def mounted_with(self, frame: str) -> dict[str, Array]:
        """The pose in `frame` of each other frame that mounts join to it."""
        root = self.mounts_above(frame)[-1]
        found = {root: self.lookup_static(frame, root)}
        for name in self.descendants(root):
            track = self._frames[name]
            if len(found) < MOST_FRAMES_SEARCHED and track.parent in found and track.is_mount:
                found[name] = found[track.parent] @ track.first_pose
        return {name: pose for name, pose in found.items() if name != frame and pose is not None}

    def speed(self, frame: str) -> tuple[float, float]:
        """Metres and radians a second in its parent, over about the last second."""
        track = self._frames.get(frame)
        if not track or not track.has_moved or len(track.stamps) < 2:
            return 0.0, 0.0
        start = min(bisect_left(track.stamps, track.stamps[-1] - 10**9), len(track.stamps) - 2)
        before, now = np.array(track.placements[start]), np.array(track.placements[-1])
        seconds = (track.stamps[-1] - track.stamps[start]) / 1e9
        cosine = abs(before[3:] @ now[3:]) / np.linalg.norm(before[3:]) / np.linalg.norm(now[3:])
        return float(np.linalg.norm(now[:3] - before[:3])) / seconds, 2 * float(np.arccos(min(cosine, 1))) / seconds

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on."""
        chain = [frame]
        while (track := self._frames.get(chain[-1])) and track.parent not in chain:
            chain.append(track.parent)
        return chain

    def _are_joined(self, target: str, source: str) -> bool:
        return bool(set(self.ancestry(target)) & set(self.ancestry(source)))

    def _links(self, target: str, source: str) -> list[str]:
        from_target, from_source = self._paths(target, source)
        return from_target + from_source

    def _chained(self, target: str, source: str, pose_of: Callable[[Track, str], Array]) -> Array:
        ends = []
        for path in self._paths(target, source):
            pose = np.eye(4)
            for child in path:
                self._frames[child].was_used = True
                pose = pose_of(self._frames[child], child) @ pose
            ends.append(pose)
        return np.asarray(np.linalg.inv(ends[0]) @ ends[1])

    def _paths(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """The frames from each of the two up to, and without, their common ancestor."""
        first, second = self.ancestry(target), self.ancestry(source)
        for index, frame in enumerate(first):
            if frame in second:
                return first[:index], second[: second.index(frame)]
        known = sorted({*self._frames, *(track.parent for track in self._frames.values())})
        listed = ", ".join(known[:30]) + (f" and {len(known) - 30} more" if len(known) > 30 else "")
        raise NotReadyError(
            f"No transform joins '{source}' and '{target}'. TF knows: {listed or 'no frames'}. Publish it, as with "
            f"`ros2 run tf2_ros static_transform_publisher --frame-id {source} --child-frame-id {target}` and its pose."
        )
