"""The Python entry point: an image of measurements in, a `Completion` out."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from depth_completion_ros.arrays import Array
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.inference import safety
from depth_completion_ros.inference.architecture import size_multiple, uses_colour
from depth_completion_ros.inference.backend import open_backend
from depth_completion_ros.inference.completion import NAN, Completion, Estimate
from depth_completion_ros.inference.working_view import WorkingView, choose_view
from depth_completion_ros.limits import check_image_size
from depth_completion_ros.settings import CompletionSettings, make_settings

# Flat grey stands for no colour, in training too.
NO_COLOUR = 128
# Values outside this range are no measurement of any sensor, and would overflow the arithmetic.
PLAUSIBLE_M = (1e-6, 1e6)
# Between dense scan lines a hole is likelier to be a dark object, so it must be narrower to be filled:
# this share of the usual limit, or so many typical gaps.
DENSE_SCAN_SHARE, WIDEST_HOLE_GAPS = 0.6, 4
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
    """`model` is lidar, rgbd, siunet, den or a path; `settings` are those of `CompletionSettings`."""

    def __init__(self, model: str | Path = "lidar", device: str = "auto", **settings: Any) -> None:
        self.settings = make_settings(CompletionSettings, {"model": str(model), "device": device, **settings})
        self.backend = open_backend(self.settings)
        self.uses_colour = uses_colour(self.backend.architecture)
        self.network_s = 0.0
        """How long the network took in the last call."""

    @classmethod
    def from_settings(cls, settings: CompletionSettings) -> "Completer":
        return cls(**settings.model_dump(include=set(CompletionSettings.model_fields)))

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
        view = choose_view(measured, mask, size_multiple(self.backend.architecture), not self.uses_colour)
        small_depth, contour_probability, relative_error = self._predict(view, measured, rgb)

        step = small_depth.shape[0] // relative_error.shape[0]
        coarse_depth = np.ascontiguousarray(small_depth[::step, ::step])
        mixed = safety.between_surfaces(coarse_depth, STEEPEST_SURFACE)
        confident = view.enlarge(
            ((relative_error <= settings.max_uncertainty) & ~mixed).view(np.uint8), smooth=False
        ).view(bool)
        widest_hole_px = settings.max_hole_fraction * max(measured.shape)
        if not self.uses_colour:
            widest_hole_px = min(widest_hole_px, max(WIDEST_HOLE_GAPS * view.gap_px, DENSE_SCAN_SHARE * widest_hole_px))
        widest_margin_px = widest_hole_px / 4 if self.uses_colour else 2 * view.gap_px
        supported = safety.supported(mask, widest_hole_px, widest_margin_px, 2 * view.factor)[view.window]

        dense = np.ascontiguousarray(view.enlarge_depth(small_depth))
        measured, is_measured = measured[view.window], is_measured[view.window]
        if self.uses_colour:
            np.copyto(dense, measured, where=safety.trusted_pixels(measured, dense, confident))
            if rgb is not None:
                supported = supported & (is_measured | ~safety.unmeasured_objects(mask, rgb))
        else:
            safety.restore_returns(dense, measured, is_measured, view.gap_px)
        passes = (confident & supported) | is_measured
        np.copyto(depth[view.window], dense, where=passes)
        # Scaled so that the threshold falls in the middle of a byte, which is quick to enlarge.
        is_contour = np.minimum(contour_probability * np.float32(128 / settings.contour_threshold), 255).astype(
            np.uint8
        )
        # Where the network is unsure just where an edge runs, no pixel may reach the threshold.
        is_contour[safety.before_a_jump(coarse_depth, CONTOUR_JUMP)] = 255
        return Estimate(view, dense, supported, is_contour, relative_error)

    def _predict(self, view: WorkingView, measured: Array, rgb: Array | None) -> list[Array]:
        small = view.shrink_depth(measured)
        colour = None
        if self.uses_colour:
            colour = np.full((*small.shape, 3), NO_COLOUR, np.uint8) if rgb is None else view.shrink_colour(rgb)
        began = time.perf_counter()
        outputs = self.backend.run(small, colour)
        self.network_s = time.perf_counter() - began
        if len(outputs) == 1:
            # Imported here, so that the default models start without SciPy's image module.
            from depth_completion_ros.inference.published import complete_outputs

            return complete_outputs(outputs[0], small, self.backend.architecture)
        return outputs
