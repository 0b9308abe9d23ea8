"""What every folder of exported frames has: their names, `frames.json` and the trajectories."""

import json
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.exports.poses import PoseFinder, Shot, tum_trajectory

EXPORT_FORMAT_VERSION = 1


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps({"format_version": EXPORT_FORMAT_VERSION, **content}, indent=1) + "\n")


def intrinsics(camera: Camera) -> dict[str, Any]:
    plain = {name: getattr(camera, name) for name in ("width", "height", "fx", "fy", "cx", "cy")}
    return plain | {"distortion_model": camera.lens.model, "distortion": list(camera.lens.coefficients)}


class FolderExport:
    """`root` is a draft, which the caller moves into place after `finish`."""

    def __init__(self, root: Path, replay: Replay, world_frame: str) -> None:
        self.root, self._replay, self._poses = root, replay, PoseFinder(world_frame)
        self.shots: dict[str, list[Shot]] = defaultdict(list)
        self._links: dict[str, Link] = {}

    def add(self, publication: Publication) -> None:
        self._links |= {link.child: link for link in publication.links}

    def new_shot(self, folder: str, stamp: int, frame_id: str, camera: Camera | None = None) -> Shot:
        """Named after its input file, or else numbered, because a bag's stamps may repeat."""
        name = self._replay.bag.frame_names.get(stamp, f"{len(self.shots[folder]):06}")
        self.shots[folder].append(Shot(folder, name, stamp, frame_id, camera))
        return self.shots[folder][-1]

    def new_file(self, *parts: str) -> Path:
        path = self.root.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def files_of(self, shot: Shot) -> dict[str, PurePosixPath]:
        """By what they hold, relative to the root."""
        raise NotImplementedError

    def finish(self, **facts: Any) -> None:
        everything = [shot for shots in self.shots.values() for shot in shots]
        self._poses.place(everything, self._replay, self._links.values())
        for folder, shots in self.shots.items():
            if any(shot.pose is not None for shot in shots):
                self.new_file(folder, "trajectory.txt").write_text(tum_trajectory(shots))
        frames = [
            {
                **{kind: str(path) for kind, path in self.files_of(shot).items()},
                "stamp_ns": shot.stamp,
                "frame_id": shot.frame_id,
                "camera": shot.camera and intrinsics(shot.camera),
                "world_from_frame": None if shot.pose is None else shot.pose.tolist(),
            }
            for shot in everything
        ]
        write_json(self.new_file("frames.json"), {**facts, "world_frame": self._poses.world or None, "frames": frames})
