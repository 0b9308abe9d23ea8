"""The Python entry point: an image of measurements or a LiDAR's points in, dense depth out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from depth_completion_ros.arrays import NAN, Array, keep_freed_memory
from depth_completion_ros.catalogue import FAMILIES
from depth_completion_ros.description import Input, Sensor
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.inference.backend import open_backend, thread_count
from depth_completion_ros.inference.completion import Completion
from depth_completion_ros.inference.estimate import Estimate
from depth_completion_ros.inference.measurements import checked_image
from depth_completion_ros.inference.predictors.choice import predictor_for
from depth_completion_ros.inference.probes import probe_inputs
from depth_completion_ros.inference.rules import depth_camera, lidar
from depth_completion_ros.inference.spacing import are_few_and_scattered
from depth_completion_ros.inference.working_view import choose_view
from depth_completion_ros.parallel import side_by_side
from depth_completion_ros.settings import CAMERA_HOLE_FRACTION, CompletionSettings, make_settings

if TYPE_CHECKING:
    from depth_completion_ros.scans.scan import Scan

RULES = {"LiDAR": lidar, "depth camera": depth_camera}
DEFAULT_MODELS = {"LiDAR": "lidar", "depth camera": "rgbd"}


class Completer:
    """`model` is a shipped model's name or a path; `settings` are those of `CompletionSettings`."""

    def __init__(self, model: str | Path = "lidar", device: str = "auto", **settings: Any) -> None:
        self.settings = make_settings(CompletionSettings, {"model": str(model), "device": device, **settings})
        name, family = self.settings.model, FAMILIES.get(self.settings.model, {})
        # Of a family, only the first network is loaded before it is needed.
        first = self._open(next(iter(family.values()), name), self.settings.device)
        self.models: dict[Input, str] = family or {first.architecture.takes: name}
        self._predictors: dict[Input, Any] = {first.architecture.takes: first}
        self.backend, self._threads = first.backend, thread_count(self.settings.threads)
        self.sensor: Sensor = first.architecture.sensor
        if self.sensor == "depth camera" and "max_hole_fraction" not in settings:
            self.settings = self.settings.model_copy(update={"max_hole_fraction": CAMERA_HOLE_FRACTION})
        self.takes_scans = "scan" in self.models
        keep_freed_memory()

    @classmethod
    def from_settings(cls, settings: CompletionSettings, sensor: Sensor | None = None) -> "Completer":
        """Refuses a model that is not made for the data's `sensor`, whose rules would then be the wrong ones."""
        completer = cls(**settings.model_dump(include=set(CompletionSettings.model_fields)))
        if sensor not in (None, completer.sensor):
            raise BadInputError(
                f"The model '{settings.model}' is for a {completer.sensor}, and the data are a {sensor}'s. "
                f"Leave model out, or set it to {DEFAULT_MODELS[str(sensor)]}."
            )
        return completer

    @property
    def network_s(self) -> float:
        """The time spent in the networks so far."""
        return float(sum(predictor.network_s for predictor in self._predictors.values()))

    def complete(self, depth_m: Array, rgb: Array | None = None) -> Completion:
        """`depth_m` is float [H, W] with 0 or NaN where there is none; `rgb` is uint8 [H, W, 3]."""
        given = checked_image(depth_m, rgb)
        predictor, rules = self._predictor(self._input_of(given.is_measured)), RULES[self.sensor]
        if not given.is_measured.any():
            return Completion(np.where(np.isinf(given.raw_m), given.raw_m, NAN), None)
        view = choose_view(given.depth_m, given.mask, predictor.architecture)
        prediction, survey = side_by_side(
            lambda: predictor.predict(given, view), lambda: rules.survey(given, view, self.settings), self._threads
        )
        estimate = Estimate(given, view, prediction, self.settings)
        kept, supported = rules.apply(estimate, survey)
        return Completion(estimate.gate(kept, supported), estimate)

    def complete_scan(self, points: Array, ring: Array | None = None) -> "Scan":
        """`points` are float [N, 3], in metres in the LiDAR's frame. Without each point's `ring`, rings are found."""
        if not self.takes_scans:
            raise BadInputError(
                f"The model '{self.settings.model}' completes images, not a LiDAR's points. "
                "Use the model lidar, or project the points and call `complete`."
            )
        from depth_completion_ros.scans.scan import Scan  # Numba takes half a second and 100 MB, and only scans need it

        return Scan(points, ring, self._predictor("scan"), self.settings)

    def warm_up(self) -> None:
        """The first call is the slow one, most of all the first after installing, which compiles the scan's loops."""
        if self.takes_scans:
            from depth_completion_ros.scans.rehearsal import rehearse

            rehearse(self._predictor("scan"))
        self.backend.run(probe_inputs(self.backend.architecture, 2, 2))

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
            # The CPU finds the points' neighbours anyway, and a GPU would plan anew for each count of them.
            device = "cpu" if takes == "points" else self.settings.device
            self._predictors[takes] = self._open(self.models[takes], device)
        return self._predictors[takes]

    def _open(self, model: str, device: str) -> Any:
        return predictor_for(open_backend(self.settings.model_copy(update={"model": model, "device": device})))
