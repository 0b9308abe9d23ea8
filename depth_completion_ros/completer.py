"""The Python entry point: an image of measurements or a LiDAR's points in, dense depth out."""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from depth_completion_ros.base.allocator import keep_freed_memory
from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.history import History, Past
from depth_completion_ros.base.names import Sensor
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.geometry.checks import checked_pinhole, checked_pose, checked_vectors
from depth_completion_ros.images.depth_camera import CameraNetworks
from depth_completion_ros.images.lidar import complete_returns
from depth_completion_ros.images.measurements import Measurements, checked_image
from depth_completion_ros.images.predictors.holes import HolePredictor
from depth_completion_ros.images.predictors.image import ImagePredictor
from depth_completion_ros.images.predictors.papers import PaperPredictor
from depth_completion_ros.images.predictors.points import PointPredictor
from depth_completion_ros.images.resolutions import complete_image
from depth_completion_ros.images.spacing import are_few_and_scattered
from depth_completion_ros.runtime.backend import open_backend
from depth_completion_ros.runtime.catalogue import CAMERA_NETWORKS, FAMILIES
from depth_completion_ros.runtime.description import Architecture, Input
from depth_completion_ros.runtime.predictor import Predictor
from depth_completion_ros.settings import CAMERA_HOLE_FRACTION, CompletionSettings, ModelSettings, make_settings

if TYPE_CHECKING:
    from depth_completion_ros.scans.scan import Scan

DEFAULT_MODELS = {"LiDAR": "lidar", "depth camera": "rgbd"}


def predictor_class(architecture: Architecture) -> type[Predictor]:
    if architecture.kind == "scan":
        from depth_completion_ros.scans.predictor import ScanPredictor  # Numba takes half a second and 100 MB

        return ScanPredictor
    special = {"holes": HolePredictor, "points": PointPredictor, "siunet": PaperPredictor, "den": PaperPredictor}
    return special.get(architecture.kind, ImagePredictor)


def probe_inputs(architecture: Architecture, down: int, across: int) -> dict[str, Array]:
    return predictor_class(architecture).probe(architecture, down, across)


class Completer:
    """`model` is a shipped model's name or a path; `settings` are those of `CompletionSettings`."""

    def __init__(self, model: str | Path = "lidar", device: str = "auto", **settings: Any) -> None:
        self.settings = make_settings(CompletionSettings, {"model": str(model), "device": device, **settings})
        name, family = self.settings.model, FAMILIES.get(self.settings.model, {})
        # Of a family, only the first network is loaded before it is needed.
        first = self._open(model=next(iter(family.values()), name))
        self.models: dict[Input, str] = family or {first.architecture.takes: name}
        self._predictors: dict[Input, Any] = {first.architecture.takes: first}
        self.backend = first.backend
        self.sensor: Sensor = first.architecture.sensor
        if self.sensor == "depth camera":
            self.models = CAMERA_NETWORKS | self.models
            if "max_hole_fraction" not in settings:
                self.settings = self.settings.model_copy(update={"max_hole_fraction": CAMERA_HOLE_FRACTION})
        if self.sensor == "LiDAR" and self.settings.smoothing:
            raise BadInputError(f"smoothing is for a depth camera, and '{name}' is a LiDAR's model. Leave it out.")
        self.takes_scans = "scan" in self.models
        keep_freed_memory()

    @classmethod
    def from_settings(cls, settings: ModelSettings, sensor: Sensor | None = None) -> "Completer":
        """Refuses a model that is not made for the data's `sensor`, whose rules would then be the wrong ones."""
        # What the user left out takes the default of the model's sensor.
        given = settings.model_dump(include=set(CompletionSettings.model_fields), exclude_unset=True)
        completer = cls(**given | {"model": settings.model})
        if sensor not in (None, completer.sensor):
            raise BadInputError(
                f"The model '{settings.model}' is for a {completer.sensor}, and the data are a {sensor}'s. "
                f"Leave model out, or set it to {DEFAULT_MODELS[str(sensor)]}."
            )
        return completer

    @property
    def network_s(self) -> float:
        """The time spent in the networks so far, but for the hole network, which runs beside another."""
        return float(sum(predictor.network_s for takes, predictor in self._predictors.items() if takes != "cells"))

    def complete(self, depth_m: Array, rgb: Array | None = None) -> Completion:
        """`depth_m` is float [H, W] with 0 or NaN where there is none; `rgb` is uint8 [H, W, 3]."""
        return self.complete_after(Past(), depth_m, rgb, None)

    def complete_after(self, past: Past, depth_m: Array, rgb: Array | None, camera: Camera | None) -> Completion:
        """As `complete`, for the pipeline and `Sequence`. `camera` is that of `depth_m` and of the earlier images."""
        return self._complete_checked(past, checked_image(depth_m, rgb), camera)

    def _complete_checked(self, past: Past, given: Measurements, camera: Camera | None) -> Completion:
        predictor = self._predictor(self._input_of(given.is_measured))
        if self.sensor == "LiDAR":
            return complete_returns(given, predictor, self.settings)
        return complete_image(given, CameraNetworks(predictor, self._predictor("cells")), self.settings, past, camera)

    def complete_scan(self, points: Array, ring: Array | None = None) -> "Scan":
        """`points` are float [N, 3], in metres in the LiDAR's frame. Without each point's `ring`, rings are found."""
        return self.complete_scan_after(Past(), points, ring)

    def complete_scan_after(self, past: Past, points: Array, ring: Array | None) -> "Scan":
        if not self.takes_scans:
            raise BadInputError(
                f"The model '{self.settings.model}' completes images, not a LiDAR's points. "
                "Use the model lidar, or project the points and call `complete`."
            )
        from depth_completion_ros.scans.scan import Scan

        return Scan(points, ring, self._predictor("scan"), self.settings, past)

    def sequence(self) -> "Sequence":
        """For one sensor's frames, in their order. It remembers their measurements for `memory_s`."""
        return Sequence(self)

    def warm_up(self) -> None:
        """The first call is the slow one, most of all the first after installing, which compiles the scan's loops."""
        if self.takes_scans:
            from depth_completion_ros.scans.warm_up import warm_up_scans

            warm_up_scans(self._predictor("scan"))
            return
        for predictor in map(self._predictor, self.models):
            predictor.backend.run(probe_inputs(predictor.architecture, 2, 2))

    def prepare(self) -> None:
        """For the pause between two frames: readies a GPU for more of the same size."""
        for predictor in self._predictors.values():
            predictor.backend.prepare()

    def model_for(self, is_measured: Array) -> str:
        """The model that completes an image with these measured pixels."""
        return self.models[self._input_of(is_measured)]

    def _input_of(self, is_measured: Array) -> Input:
        if self.models.keys() == {"scan"}:
            raise BadInputError(
                f"The model '{self.settings.model}' completes a LiDAR's points, and this is an image. "
                "Give it a cloud, or use the model lidar."
            )
        if "image" not in self.models:
            return "points"
        return "points" if "points" in self.models and are_few_and_scattered(is_measured.view(np.uint8)) else "image"

    def _predictor(self, takes: Input) -> Any:
        if takes not in self._predictors:
            changes: dict[str, Any] = {"model": self.models[takes]}
            if takes == "points":  # the CPU finds their neighbours anyway, and a GPU would plan anew for each count
                changes["device"] = "cpu"
            if takes == "cells" and self.settings.engine != "torch":  # it runs beside another; torch has one pool
                changes["threads"] = 1
            self._predictors[takes] = self._open(**changes)
        return self._predictors[takes]

    def _open(self, **changes: Any) -> Any:
        backend = open_backend(self.settings.model_copy(update=changes), probe_inputs)
        return predictor_class(backend.architecture)(backend)


class Sequence:
    """`time_s` counts seconds from any start. `pose` is the 4x4 world's from the sensor; without, it must be still."""

    def __init__(self, completer: Completer) -> None:
        self._completer, self._history = completer, History()

    @property
    def status(self) -> str:
        """Whether the last frame used the memory, and if not, why."""
        return self._history.status

    def complete_scan(
        self, points: Array, ring: Array | None = None, *, time_s: float, pose: Array | None = None
    ) -> "Scan":
        past = self._step(checked_vectors(points, "The points").copy(), time_s, pose, None)
        return self._completer.complete_scan_after(past, points, ring)

    def complete(
        self,
        depth_m: Array,
        rgb: Array | None = None,
        *,
        time_s: float,
        K: Array | None = None,
        pose: Array | None = None,
    ) -> Completion:
        """`K` is the depth image's camera matrix, and `pose` is of its optical frame."""
        given = checked_image(depth_m, rgb)
        measured = given.depth_m
        if pose is not None and K is None:
            raise BadInputError("A pose is of no use without the camera's matrix. Give K too.")
        camera = None if K is None else checked_pinhole(K, measured.shape)
        past = self._step(measured, time_s, pose, (camera, measured.shape))
        return self._completer._complete_checked(past, given, camera)

    def _step(self, measured: Array, time_s: float, pose: Array | None, calibration: Hashable) -> Past:
        pose = None if pose is None else checked_pose(pose, "pose")
        return self._history.step(measured, time_s, pose, self._completer.settings.memory_s, calibration)
