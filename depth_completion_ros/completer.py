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
from depth_completion_ros.geometry.checks import checked_pinhole, checked_pose, checked_returns
from depth_completion_ros.images.depth_camera import CameraNetworks, complete_image
from depth_completion_ros.images.lidar import complete_returns
from depth_completion_ros.images.measurements import Measurements, checked_image
from depth_completion_ros.images.predictors import HolePredictor, ImagePredictor, PaperPredictor, PointPredictor
from depth_completion_ros.images.spacing import are_few_and_scattered
from depth_completion_ros.runtime.backend import open_backend
from depth_completion_ros.runtime.catalogue import Intake, default_model, default_networks
from depth_completion_ros.runtime.description import Architecture
from depth_completion_ros.runtime.predictor import Predictor
from depth_completion_ros.settings import CAMERA_HOLE_FRACTION, CompletionSettings, ModelSettings, make_settings

if TYPE_CHECKING:
    from depth_completion_ros.scans.scan import Scan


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
        name = self.settings.model
        # `lidar` stands for three networks, of which only the one for clouds is loaded before it is needed.
        family = default_networks("LiDAR") if name == default_model("LiDAR") else {}
        first = self._open(model=family.get("scan", name))
        self.models: dict[Intake, str] = family or {first.architecture.traits.takes: name}
        self._predictors: dict[Intake, Any] = {first.architecture.traits.takes: first}
        self.backend = first.backend
        self.sensor: Sensor = first.architecture.sensor
        if self.sensor == "depth camera":  # it needs both networks, and `model` takes the place of one
            self.models = default_networks(self.sensor) | self.models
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
        if sensor and sensor != completer.sensor:
            raise BadInputError(
                f"The model '{settings.model}' is for a {completer.sensor}, and the data are a {sensor}'s. "
                f"Leave model out, or set it to {default_model(sensor)}."
            )
        return completer

    @property
    def network_s(self) -> float:
        """The time spent in the networks so far, but for the hole network, which runs beside another."""
        return float(sum(predictor.network_s for takes, predictor in self._predictors.items() if takes != "cells"))

    def complete(self, depth_m: Array, rgb: Array | None = None) -> Completion:
        """`depth_m` is float [H, W] with 0 or NaN where there is none; `rgb` is uint8 [H, W, 3]."""
        return self.complete_after(Past(), checked_image(depth_m, rgb), None)

    def complete_after(self, past: Past, given: Measurements, camera: Camera | None) -> Completion:
        """As `complete`, for the pipeline and `Sequence`. `camera` is that of this image and of the earlier ones."""
        predictor = self._predictor(self._input_of(given.is_measured))
        if self.sensor == "LiDAR":
            return complete_returns(given, predictor, self.settings)
        return complete_image(given, CameraNetworks(predictor, self._predictor("cells")), self.settings, past, camera)

    def complete_scan(self, points: Array, ring: Array | None = None) -> "Scan":
        """`points` are float [N, 3], in metres in the LiDAR's frame. Without each point's `ring`, rings are found."""
        return self.complete_scan_after(Past(), *checked_returns(points, ring, self.settings.range_m))

    def complete_scan_after(self, past: Past, returns: Array, ring: Array | None) -> "Scan":
        """As `complete_scan`, for the pipeline and `Sequence`. `returns` are float32 [3, N], and all in range."""
        if not self.takes_scans:
            raise BadInputError(
                f"The model '{self.settings.model}' completes images, not a LiDAR's points. "
                "Use the model lidar, or project the points and call `complete`."
            )
        from depth_completion_ros.scans.scan import Scan

        return Scan(returns, ring, self._predictor("scan"), self.settings, past)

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

    def _input_of(self, is_measured: Array) -> Intake:
        if self.models.keys() == {"scan"}:
            raise BadInputError(
                f"The model '{self.settings.model}' completes a LiDAR's points, and this is an image. "
                "Give it a cloud, or use the model lidar."
            )
        if "image" not in self.models:
            return "points"
        return "points" if "points" in self.models and are_few_and_scattered(is_measured.view(np.uint8)) else "image"

    def _predictor(self, takes: Intake) -> Any:
        if takes not in self._predictors:
            # The CPU finds the points' neighbours anyway, and a GPU would plan anew for each count.
            device = "cpu" if takes == "points" else self.settings.device
            self._predictors[takes] = self._open(model=self.models[takes], device=device)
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
        returns, ring = checked_returns(points, ring, self._completer.settings.range_m)
        return self._completer.complete_scan_after(self._step(returns.copy(), time_s, pose, None), returns, ring)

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
        return self._completer.complete_after(past, given, camera)

    def _step(self, measured: Array, time_s: float, pose: Array | None, calibration: Hashable) -> Past:
        pose = None if pose is None else checked_pose(pose, "pose")
        return self._history.step(measured, time_s, pose, self._completer.settings.memory_s, calibration)
