"""Depth and its other layers as 16-bit PNGs, with each camera's colour and calibration."""

import logging
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
from ruamel.yaml import YAML

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.base.visualisation import encoded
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
LAYERS = ("depth", "likely", "dense", "contour", "uncertainty", "measured")
UNCERTAINTY_UNIT = 1e-4

log = logging.getLogger(__name__)


def depth_png(units: Array) -> bytes:
    return cv2.imencode(".png", units.astype(np.uint16))[1].tobytes()


def uncertainty_units(uncertainty: Array) -> Array:
    """What is unknown or does not fit gets the highest value, since 0 would mean certain."""
    return np.asarray(np.fmin(np.rint(uncertainty / np.float32(UNCERTAINTY_UNIT)), SATURATED))


def write_camera_yaml(path: Path, camera: Camera, name: str, unit_m: float) -> None:
    """As ROS's camera_calibration_parsers read it. With the unit, `run` reads the export back."""
    matrices = {
        "camera_matrix": camera.matrix,
        "distortion_coefficients": np.array([camera.lens.coefficients], float),
        "rectification_matrix": np.eye(3),
        "projection_matrix": np.hstack([camera.matrix, np.zeros((3, 1))]),
    }
    content = {
        "format_version": EXPORT_FORMAT_VERSION,
        "camera_name": name,
        "depth_unit_m": unit_m,
        "image_width": camera.width,
        "image_height": camera.height,
        "distortion_model": camera.lens.model,
        **{key: {"rows": len(m), "cols": m.shape[1], "data": m.ravel().tolist()} for key, m in matrices.items()},
    }
    YAML(typ="safe", pure=True).dump(content, path)


class PngExport(FolderExport):
    """Unless it is given, `unit_m` is the finest of the usual ones that holds every depth so far."""

    def __init__(
        self, root: Path, replay: Replay, world_frame: str, unit_m: float | None, layers: Sequence[str]
    ) -> None:
        super().__init__(root, replay, world_frame)
        self._layers, self._in_metres = layers, [layer for layer in layers if layer != "uncertainty"]
        self.is_for_nerfstudio = False
        self._units_m = (unit_m,) if unit_m else UNITS_M[replay.sensor == "LiDAR" :]
        self.unit_m, self._too_far = self._units_m[0], 0

    def files_of(self, shot: Shot) -> dict[str, PurePosixPath]:
        kinds = (*self._layers, "color") if shot.has_color else self._layers
        return {kind: PurePosixPath(shot.folder, kind, f"{shot.name}.png") for kind in kinds}

    def add(self, publication: Publication) -> None:
        super().add(publication)
        for outputs in publication.cameras:
            frame = outputs.frame
            images = {
                layer: zero_holes(frame.measured if layer == "measured" else getattr(outputs.completion, layer))
                for layer in self._in_metres
            }
            self._make_room(max((float(image.max()) for image in images.values()), default=0))
            shot = self.new_shot(frame.name, frame.stamp, frame.frame_id, frame.camera)
            shot.has_color = frame.rgb is not None
            files = self.files_of(shot)
            for layer in self._layers:
                units = (
                    self._units(images[layer]) if layer in images else uncertainty_units(outputs.completion.uncertainty)
                )
                self.new_file(str(files[layer])).write_bytes(depth_png(units))
            if frame.rgb is not None:
                self.new_file(str(files["color"])).write_bytes(encoded(frame.rgb, ".png"))

    def _units(self, metres: Array) -> Array:
        units = np.rint(metres / np.float32(self.unit_m))
        self._too_far += int(np.count_nonzero(too_far := units > MOST_UNITS))
        units[too_far] = 0
        return np.asarray(units)

    def _make_room(self, farthest_m: float) -> None:
        """One export has one unit, so the frames so far follow a change."""
        unit_m = next((unit for unit in self._units_m if farthest_m <= unit * MOST_UNITS), self._units_m[-1])
        if unit_m > self.unit_m:
            written = (self.files_of(shot) for shots in self.shots.values() for shot in shots)
            for path in (self.root / files[layer] for files in written for layer in self._in_metres):
                units = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
                path.write_bytes(depth_png(np.rint(units * (self.unit_m / unit_m))))
            self.unit_m = unit_m

    def finish(self, **facts: Any) -> None:
        super().finish(depth_unit_m=self.unit_m, uncertainty_unit=UNCERTAINTY_UNIT, **facts)
        if self._too_far:
            farthest_m = self.unit_m * MOST_UNITS
            log.warning("%d pixels lie beyond %.1f m and are 0. Raise --png-unit-m.", self._too_far, farthest_m)
        for folder, shots in self.shots.items():
            if len(cameras := {shot.camera for shot in shots} - {None}) > 1:
                log.warning("The calibration changes, so there is no camera.yaml. frames.json has each frame's.")
            elif cameras and (camera := cameras.pop()):
                write_camera_yaml(self.new_file(folder, "camera.yaml"), camera, folder or "camera", self.unit_m)
        views = [(shot, self.files_of(shot)) for shots in self.shots.values() for shot in shots]
        if "depth" in self._layers and (content := transforms_json(views, self.root, self.unit_m)):
            self.is_for_nerfstudio = True
            write_json(self.root / "transforms.json", content)
        log.info("A unit of depth is %.8g m, so a metre is %.8g.", self.unit_m, 1 / self.unit_m)
