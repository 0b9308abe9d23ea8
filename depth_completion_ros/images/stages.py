"""An image of measurements through its network and its sensor's rules, stage by stage."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.threads import side_by_side, thread_count
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.details import ImageDetails
from depth_completion_ros.images.estimate import Estimate, Findings, estimate_from
from depth_completion_ros.images.lattice import find_lattice
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.memory.impression import impression_of
from depth_completion_ros.images.memory.recall import recall
from depth_completion_ros.images.predictors.holes import HolePredictor
from depth_completion_ros.images.predictors.image import ImagePredictor
from depth_completion_ros.images.rules import depth_camera, lidar
from depth_completion_ros.images.upsampling import upsampled
from depth_completion_ros.images.working_view import WorkingView, choose_view
from depth_completion_ros.settings import CompletionSettings

Inspected = TypeVar("Inspected")

# Each earlier image of dots has to be gathered anew.
REMEMBERED_LATTICES = 2


class CameraNetworks(NamedTuple):
    depth: ImagePredictor
    holes: HolePredictor


def complete_image(
    given: Measurements, networks: CameraNetworks, settings: CompletionSettings, past: Past, camera: Camera | None
) -> Completion:
    """A depth camera's image, which is enlarged if it is coarser than its picture."""
    threads = thread_count(settings.threads)
    if given.picture is not None:
        coarse = complete_depth(given, networks, settings, past, camera)
        return upsampled(coarse, given.rgb, given.picture, given.picture.shape[:2], threads)
    if lattice := find_lattice(given.is_measured):
        frames = past.frames[:REMEMBERED_LATTICES]
        past = replace(past, frames=tuple(one._replace(measured=lattice.depth(one.measured)) for one in frames))
        samples = lattice.measurements(given)
        coarse = complete_depth(samples, networks, settings, past, camera and lattice.camera(camera))
        return lattice.upsampled(coarse, samples, given, threads)
    return complete_depth(given, networks, settings, past, camera)


def complete_returns(given: Measurements, predictor: ImagePredictor, settings: CompletionSettings) -> Completion:
    """A LiDAR's returns in a camera's image."""
    if given.picture is not None:
        raise BadInputError(
            "The colour is larger than the depth, and a LiDAR's model reads no colour. "
            "Leave it out, or use the model rgbd for a depth camera."
        )
    if not given.is_measured.any():
        return nothing_measured(given)
    estimate, supported = predict_and_inspect(given, predictor, lidar.within_the_scan, settings)
    return gate(given, estimate, lidar.judge(given, estimate, supported), settings)


def complete_depth(
    given: Measurements, networks: CameraNetworks, settings: CompletionSettings, past: Past, camera: Camera | None
) -> Completion:
    """A depth camera's image, at its own size."""
    if not given.is_measured.any():
        return nothing_measured(given)
    inspect = partial(depth_camera.inspect, networks.holes)
    estimate, inspection = predict_and_inspect(given, networks.depth, inspect, settings)
    verdicts = depth_camera.judge_holes(inspection, recall(past, camera, given, estimate.depth_m, inspection.cells))
    past.leave(partial(impression_of, given.rgb, inspection.cells, verdicts))
    return gate(given, estimate, depth_camera.judge(given, estimate, inspection, verdicts, settings), settings)


def predict_and_inspect(
    given: Measurements,
    predictor: ImagePredictor,
    inspect: Callable[[Measurements, WorkingView, CompletionSettings], Inspected],
    settings: CompletionSettings,
) -> tuple[Estimate, Inspected]:
    """The rules that need no prediction run beside the network."""
    view = choose_view(given.depth_m, given.mask, predictor.architecture)
    prediction, inspected = side_by_side(
        lambda: predictor.predict(given, view), lambda: inspect(given, view, settings), thread_count(settings.threads)
    )
    return estimate_from(prediction, view, settings.max_uncertainty), inspected


def gate(given: Measurements, estimate: Estimate, findings: Findings, settings: CompletionSettings) -> Completion:
    """The one place that withholds. `depth` has the sound measurements, and fills that are supported and trusted."""
    dense_m, raw_m = findings.dense_m, given.raw_m
    in_range = (dense_m >= settings.min_range_m) & (dense_m <= settings.max_range_m)
    published = (findings.sound | (findings.supported & findings.trusted)) & in_range
    depth = np.full_like(raw_m, NAN)
    cv2.copyTo(dense_m, published.view(np.uint8), depth[estimate.view.window])
    cv2.copyTo(raw_m, np.isinf(raw_m).view(np.uint8), depth)
    drawn = findings.supported & in_range
    return Completion(depth, ImageDetails(depth.shape, estimate, findings, drawn, settings.contour_threshold))


def nothing_measured(given: Measurements) -> Completion:
    return Completion(np.where(np.isinf(given.raw_m), given.raw_m, NAN), None)
