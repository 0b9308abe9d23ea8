"""The Python entry point: an image of measurements in, a `Completion` out."""

import time
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.inference import safety
from depth_completion_ros.inference.architecture import uses_colour
from depth_completion_ros.inference.backend import Backend, open_backend
from depth_completion_ros.inference.catalogue import FOR_FEW_POINTS
from depth_completion_ros.inference.completion import NAN, Completion, Estimate
from depth_completion_ros.inference.spacing import are_few_and_scattered
from depth_completion_ros.inference.working_view import WorkingView, choose_view
from depth_completion_ros.limits import check_image_size
from depth_completion_ros.settings import CompletionSettings, make_settings

# Flat grey stands for no colour, in training too.
NO_COLOUR = 128
# Values outside this range are no measurement of any sensor, and would overflow the arithmetic.
PLAUSIBLE_M = (1e-6, 1e6)
# A ramp steeper than this from one half-size pixel to the next is a blend of two surfaces.
STEEPEST_SURFACE = 0.1
CONTOUR_JUMP = 0.3


def checked(depth_m: Any, rgb: Any) -> tuple[Array, Array | None]:
    depth_m = np.asarray(depth_m)
    if depth_m.ndim != 2 or depth_m.dtype.kind != "f":
        raise BadInputError(
            f"Depth must be float metres of shape [H, W], and is {depth_m.dtype} {list(depth_m.shape)}. "
            "For millimetres, pass depth.astype('float32') / 1000."
        )
    check_image_size(depth_m.shape[1], depth_m.shape[0], "The depth image")
    if rgb is not None:
        rgb = np.asarray(rgb)
        if rgb.shape != (*depth_m.shape, 3) or rgb.dtype != np.uint8:
            raise BadInputError(
                f"Colour must be uint8 {[*depth_m.shape, 3]}, registered to the depth, "
                f"and is {rgb.dtype} {list(rgb.shape)}."
            )
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(depth_m, np.float32), rgb


class Completer:
    """`model` is a shipped model's name or a path; `settings` are those of `CompletionSettings`."""

    def __init__(self, model: str | Path = "lidar", device: str = "auto", **settings: Any) -> None:
        self.settings = make_settings(CompletionSettings, {"model": str(model), "device": device, **settings})
        self.backend = open_backend(self.settings)
        self.uses_colour = uses_colour(self.backend.architecture)
        self.network_s = 0.0
        """How long the network took in the last call."""

    @classmethod
    def from_settings(cls, settings: CompletionSettings) -> "Completer":
        return cls(**settings.model_dump(include=set(CompletionSettings.model_fields)))

    @cached_property
    def _point_backend(self) -> Backend:
        """On the CPU, which finds the neighbours anyway: a GPU would plan anew for each count of points."""
        changes = {"model": FOR_FEW_POINTS[self.settings.model], "device": "cpu"}
        return open_backend(self.settings.model_copy(update=changes))

    def model_for(self, is_measured: Array) -> str:
        """The model that completes an image with these measured pixels."""
        model = self.settings.model
        hands_over = model in FOR_FEW_POINTS and are_few_and_scattered(is_measured.view(np.uint8))
        return FOR_FEW_POINTS[model] if hands_over else model

    def complete(self, depth_m: Array, rgb: Array | None = None) -> Completion:
        """`depth_m` is float [H, W] with 0 or NaN where there is none; `rgb` is uint8 [H, W, 3]."""
        given, rgb = checked(depth_m, rgb)
        is_measured = (given > PLAUSIBLE_M[0]) & (given < PLAUSIBLE_M[1])
        depth, estimate = np.full_like(given, NAN), None
        if is_measured.any():
            measured = np.zeros_like(given)
            np.copyto(measured, given, where=is_measured)
            estimate = self._estimate(measured, is_measured, rgb, depth)
        if (flagged := np.isinf(given)).any():
            depth[flagged] = given[flagged]
        return Completion(depth, estimate)

    def _estimate(self, measured: Array, is_measured: Array, rgb: Array | None, depth: Array) -> Estimate:
        """Also writes the values that pass the safety rules into `depth`."""
        mask, settings = is_measured.view(np.uint8), self.settings
        backend = self.backend if self.model_for(is_measured) == settings.model else self._point_backend
        view = choose_view(measured, mask, backend.architecture)
        small_depth, contour_probability, relative_error = self._predict(backend, view, measured, rgb)

        step = small_depth.shape[0] // relative_error.shape[0]
        coarse_depth = np.ascontiguousarray(small_depth[::step, ::step])
        mixed = safety.between_surfaces(small_depth, step, STEEPEST_SURFACE)
        confident = view.enlarge(
            ((relative_error <= settings.max_uncertainty) & ~mixed).view(np.uint8), smooth=False
        ).view(bool)
        dense = np.ascontiguousarray(view.enlarge_depth(small_depth))
        measured, is_measured = measured[view.window], is_measured[view.window]
        widest_hole_px = settings.max_hole_fraction * max(mask.shape)
        if self.uses_colour:
            np.copyto(dense, measured, where=safety.trusted_pixels(measured, dense, confident))
            supported = safety.supported_by_camera(mask, rgb, widest_hole_px, 2 * view.factor)[view.window]
        else:
            safety.restore_returns(dense, measured, is_measured, view.gap_px)
            supported = safety.supported_by_scan(mask, view.gap_px, widest_hole_px, 2 * view.factor)[view.window]
        passes = (confident & supported) | is_measured
        np.copyto(depth[view.window], dense, where=passes)
        # Scaled so that the threshold falls in the middle of a byte, which is quick to enlarge.
        is_contour = np.minimum(contour_probability * np.float32(128 / settings.contour_threshold), 255).astype(
            np.uint8
        )
        # Where the network is unsure just where an edge runs, no pixel may reach the threshold.
        is_contour[safety.before_a_jump(coarse_depth, CONTOUR_JUMP)] = 255
        return Estimate(view, dense, supported, is_contour, relative_error)

    def _predict(self, backend: Backend, view: WorkingView, measured: Array, rgb: Array | None) -> list[Array]:
        small = view.shrink_depth(measured)
        colour = None
        if self.uses_colour:
            colour = np.full((*small.shape, 3), NO_COLOUR, np.uint8) if rgb is None else view.shrink_colour(rgb)
        began = time.perf_counter()
        outputs = backend.run(small, colour)
        self.network_s = time.perf_counter() - began
        if len(outputs) == 1:
            # Imported here, so that the default models start without SciPy's image module.
            from depth_completion_ros.inference.published import complete_outputs

            return complete_outputs(outputs[0], small, backend.architecture)
        return outputs
