"""The dense clouds as binary PLY or PCD."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.exports.folder import FolderExport
from depth_completion_ros.recordings.exports.poses import Shot
from depth_completion_ros.settings import LidarSettings

CLOUD_LAYERS = ("depth", "likely", "dense")


def write_cloud(path: Path, fields: Mapping[str, Array]) -> None:
    """`fields` are float32 of one shape, with `rgb` packed as in PCL. Points without a value are left out."""
    kept = np.flatnonzero(np.isfinite(fields["x"]) & np.isfinite(fields["z"]))
    columns = {name: values.ravel().take(kept) for name, values in fields.items()}
    if path.suffix.lower() == ".pcd":
        from pypcd4 import Encoding, PointCloud

        cloud = PointCloud.from_points(list(columns.values()), list(columns), [np.float32] * len(columns))
        cloud.save(path, Encoding.BINARY)
        return
    from trimesh import Trimesh
    from trimesh.exchange.ply import export_ply

    bgr = columns.pop("rgb").view(np.uint8).reshape(-1, 4)[:, :3] if "rgb" in columns else None
    points = np.stack([columns.pop(axis) for axis in "xyz"], 1)
    if bgr is not None:
        columns |= {"red": bgr[:, 2], "green": bgr[:, 1], "blue": bgr[:, 0]}
    # A mesh without faces, because trimesh's clouds carry no fields.
    mesh = Trimesh(points, vertex_attributes=dict(columns), process=False)
    path.write_bytes(export_ply(mesh))


class CloudExport(FolderExport):
    """The 360-degree cloud goes to `scan/`, and each camera's cloud to `points/`, as the topics are named."""

    def __init__(self, root: Path, replay: Replay, world_frame: str, suffix: str, layer: str) -> None:
        super().__init__(root, replay, world_frame)
        self._suffix, self._layer = suffix, layer
        self._is_virtual = isinstance(replay.settings, LidarSettings) and not replay.settings.use_camera_info

    def files_of(self, shot: Shot) -> dict[str, PurePosixPath]:
        return {"cloud": PurePosixPath(shot.folder, shot.name + self._suffix)}

    def add(self, publication: Publication) -> None:
        super().add(publication)
        if scan := publication.scan:
            self._write(self.new_shot("scan", publication.stamp, scan.frame.sweep.frame), scan.cloud_fields())
            if self._is_virtual:
                return
        for outputs in publication.cameras:
            frame = outputs.frame
            if frame.camera is None:
                raise BadInputError(
                    "A depth image gives a cloud only with its intrinsics. Add --calibration to files, or "
                    "--depth-camera-info to a bag."
                )
            shot = self.new_shot(str(PurePosixPath(frame.name, "points")), frame.stamp, frame.frame_id, frame.camera)
            self._write(shot, outputs.cloud_fields(frame.camera, self._layer))

    def _write(self, shot: Shot, fields: Mapping[str, Array]) -> None:
        write_cloud(self.new_file(str(self.files_of(shot)["cloud"])), fields)

    @property
    def first_file(self) -> Path:
        return self.root / self.files_of(next(iter(self.shots.values()))[0])["cloud"]
