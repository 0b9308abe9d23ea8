"""Depth as 16-bit PNGs, with each camera's colour and calibration."""

import logging
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
from ruamel.yaml import YAML

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.base.pictures import encoded
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.pipeline.messages.images import SATURATED
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.exports.folder import EXPORT_FORMAT_VERSION, FolderExport, write_json
from depth_completion_ros.recordings.exports.nerfstudio import transforms_json
from depth_completion_ros.recordings.exports.poses import Shot

# The field's own: millimetres hold 65 m, and KITTI's unit 255 m. The last holds a LiDAR's greatest default range.
UNITS_M = (0.001, 1 / 256, 1 / 128, 1 / 64)
MOST_UNITS = SATURATED - 1

log = logging.getLogger(__name__)


def depth_png(units: Array) -> bytes:
    return cv2.imencode(".png", units.astype(np.uint16))[1].tobytes()


def write_camera_yaml(path: Path, camera: Camera, name: str) -> None:
    """As ROS's camera_calibration_parsers read it."""
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    matrices = {
        "camera_matrix": k,
        "distortion_coefficients": np.array([camera.lens.coefficients], float),
        "rectification_matrix": np.eye(3),
        "projection_matrix": np.hstack([k, np.zeros((3, 1))]),
    }
    content = {
        "format_version": EXPORT_FORMAT_VERSION,
        "camera_name": name,
        "image_width": camera.width,
        "image_height": camera.height,
        "distortion_model": camera.lens.model,
        **{key: {"rows": len(m), "cols": m.shape[1], "data": m.ravel().tolist()} for key, m in matrices.items()},
    }
    YAML(typ="safe", pure=True).dump(content, path)


class PngExport(FolderExport):
    """Unless it is given, `unit_m` is the finest of the usual ones that holds every depth so far."""

    def __init__(self, root: Path, replay: Replay, world_frame: str, unit_m: float | None) -> None:
        super().__init__(root, replay, world_frame)
        self._units_m = (unit_m,) if unit_m else UNITS_M[replay.sensor == "LiDAR" :]
        self.unit_m, self._too_far = self._units_m[0], 0

    def files_of(self, shot: Shot) -> dict[str, PurePosixPath]:
        kinds = ("depth", "color") if shot.has_color else ("depth",)
        return {kind: PurePosixPath(shot.folder, kind, f"{shot.name}.png") for kind in kinds}

    def add(self, publication: Publication) -> None:
        super().add(publication)
        for outputs in publication.cameras:
            frame, depth_m = outputs.frame, zero_holes(outputs.completion.depth)
            self._make_room(float(depth_m.max()))
            units = np.rint(depth_m / np.float32(self.unit_m))
            self._too_far += int(np.count_nonzero(too_far := units > MOST_UNITS))
            units[too_far] = 0
            shot = self.new_shot(frame.name, frame.stamp, frame.frame_id, frame.camera)
            shot.has_color = frame.rgb is not None
            files = self.files_of(shot)
            self.new_file(str(files["depth"])).write_bytes(depth_png(units))
            if frame.rgb is not None:
                self.new_file(str(files["color"])).write_bytes(encoded(frame.rgb, ".png"))

    def _make_room(self, farthest_m: float) -> None:
        """One export has one unit, so the frames so far follow a change."""
        unit_m = next((unit for unit in self._units_m if farthest_m <= unit * MOST_UNITS), self._units_m[-1])
        if unit_m > self.unit_m:
            for path in (self.root / self.files_of(shot)["depth"] for shots in self.shots.values() for shot in shots):
                units = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
                path.write_bytes(depth_png(np.rint(units * (self.unit_m / unit_m))))
            self.unit_m = unit_m

    def finish(self, **facts: Any) -> None:
        super().finish(depth_unit_m=self.unit_m, **facts)
        if self._too_far:
            farthest_m = self.unit_m * MOST_UNITS
            log.warning("%d pixels lie beyond %.1f m and are 0. Raise --png-unit-m.", self._too_far, farthest_m)
        for folder, shots in self.shots.items():
            if len(cameras := {shot.camera for shot in shots} - {None}) > 1:
                log.warning("The calibration changes, so there is no camera.yaml. frames.json has each frame's.")
            elif cameras and (camera := cameras.pop()):
                write_camera_yaml(self.new_file(folder, "camera.yaml"), camera, folder or "camera")
        views = [(shot, self.files_of(shot)) for shots in self.shots.values() for shot in shots]
        if content := transforms_json(views, self.root, self.unit_m):
            write_json(self.root / "transforms.json", content)
        log.info("A unit of depth is %.8g m, so a metre is %.8g.", self.unit_m, 1 / self.unit_m)
