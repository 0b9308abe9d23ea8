"""A small TF buffer. Poses are 4x4 matrices, named `target_from_source`; times are nanoseconds."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import BadInputError, NotReadyError
from depth_completion_ros.limits import MAX_TF_FRAMES, MAX_TF_HISTORY

HISTORY_NS = 15 * 10**9
# Stamps that fall back by more than this mean that the clock jumped; less is only reordering.
CLOCK_JUMP_NS = 5 * 10**8

Placement = tuple[float, ...]  # x, y, z, then the quaternion's x, y, z, w


class Link(NamedTuple):
    parent: str
    child: str
    placement: Placement

    @classmethod
    def from_pose(cls, parent: str, child: str, parent_from_child: Array) -> "Link":
        quaternion = Rotation.from_matrix(np.array(parent_from_child[:3, :3])).as_quat()
        return cls(parent, child, tuple(map(float, (*parent_from_child[:3, 3], *quaternion))))


def frame_name(frame_id: str) -> str:
    """ROS 1's leading slash means nothing."""
    return frame_id.lstrip("/")


def poses(translations: Array, rotations: Rotation) -> Array:
    matrices = np.tile(np.eye(4), (len(translations), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = rotations.as_matrix(), translations
    return matrices


def is_identity(pose: Array) -> bool:
    """To within a millimetre and a hundredth of a degree."""
    return bool(np.abs(pose[:3, :3] - np.eye(3)).max() < 2e-4 and np.abs(pose[:3, 3]).max() < 1e-3)


@dataclass
class History:
    """One frame's placements in its parent; a static frame has `fixed` instead."""

    parent: str
    fixed: Array | None = None
    stamps: list[int] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)

    def add(self, stamp: int, placement: Placement) -> None:
        index = bisect_left(self.stamps, stamp)
        same = slice(index, index + (self.stamps[index : index + 1] == [stamp]))
        self.stamps[same], self.placements[same] = [stamp], [placement]
        stale = max(bisect_left(self.stamps, self.stamps[-1] - HISTORY_NS), len(self.stamps) - MAX_TF_HISTORY)
        del self.stamps[:stale], self.placements[:stale]

    def at(self, stamps: Array, child: str) -> Array:
        if self.fixed is not None:
            return self.fixed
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


class TransformBuffer:
    def __init__(self) -> None:
        self._frames: dict[str, History] = {}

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
        history = self._frames.get(child)
        if history is None and len(self._frames) >= MAX_TF_FRAMES:
            self._forget_stalest()
        if stamp is None:
            self._frames[child] = History(parent, poses(np.array([placement[:3]]), Rotation.from_quat([placement[3:]])))
            return
        if not history or history.parent != parent or not history.stamps or stamp < history.stamps[-1] - CLOCK_JUMP_NS:
            history = self._frames[child] = History(parent)
        history.add(stamp, placement)

    def _forget_stalest(self) -> None:
        """Trackers name a new frame for every object, so the moving frame longest unheard of makes room."""
        moving = [name for name, history in self._frames.items() if history.stamps]
        if not moving:
            raise BadInputError(f"TF has more than {MAX_TF_FRAMES} static frames; further ones are ignored.")
        del self._frames[min(moving, key=lambda name: self._frames[name].stamps[-1])]

    def clock_jumped_to(self, stamp: int) -> None:
        """Forget the moving frames that are still on the old clock."""
        self._frames = {
            name: history
            for name, history in self._frames.items()
            if not history.stamps or history.stamps[-1] <= stamp + CLOCK_JUMP_NS
        }

    def lookup(self, target: str, source: str, stamp: int) -> Array:
        return np.asarray(self.lookup_many(target, source, np.array([stamp]))[0])

    def lookup_many(self, target: str, source: str, stamps: Array) -> Array:
        """[N, 4, 4]."""
        from_target, from_source = self._paths(target, source)
        ends = []
        for path in (from_target, from_source):
            pose = np.tile(np.eye(4), (len(stamps), 1, 1))
            for child in path:
                pose = self._frames[child].at(stamps, child) @ pose
            ends.append(pose)
        return np.asarray(np.linalg.inv(ends[0]) @ ends[1])

    def lookup_static(self, target: str, source: str) -> Array | None:
        """None unless static links alone join the two."""
        if not set(self._ancestry(target)) & set(self._ancestry(source)):
            return None
        moving = any(self._frames[child].stamps for path in self._paths(target, source) for child in path)
        return None if moving else self.lookup(target, source, 0)

    def _ancestry(self, frame: str) -> list[str]:
        chain = [frame]
        while (history := self._frames.get(chain[-1])) and history.parent not in chain:
            chain.append(history.parent)
        return chain

    def _paths(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """The frames from each of the two up to, and without, their common ancestor."""
        first, second = self._ancestry(target), self._ancestry(source)
        for index, frame in enumerate(first):
            if frame in second:
                return first[:index], second[: second.index(frame)]
        known = sorted({*self._frames, *(history.parent for history in self._frames.values())})
        listed = ", ".join(known[:30]) + (f" and {len(known) - 30} more" if len(known) > 30 else "")
        raise NotReadyError(
            f"No transform joins '{source}' and '{target}'. TF knows: {listed or 'no frames'}. Publish it, as with "
            f"`ros2 run tf2_ros static_transform_publisher --frame-id {source} --child-frame-id {target}` and its pose."
        )
