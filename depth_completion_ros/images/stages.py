"""An image of measurements through its network and its sensor's rules."""

import numpy as np

from depth_completion_ros.base.arrays import NAN
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.threads import side_by_side, thread_count
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.estimate import Estimate
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.predictors.image import ImagePredictor
from depth_completion_ros.images.rules import depth_camera, lidar
from depth_completion_ros.images.working_view import choose_view
from depth_completion_ros.settings import CompletionSettings

RULES = {"LiDAR": lidar, "depth camera": depth_camera}


def complete_image(
    given: Measurements, predictor: ImagePredictor, settings: CompletionSettings, past: Past, camera: Camera | None
) -> Completion:
    if not given.is_measured.any():
        return Completion(np.where(np.isinf(given.raw_m), given.raw_m, NAN), None)
    view, rules = choose_view(given.depth_m, given.mask, predictor.architecture), RULES[predictor.architecture.sensor]
    prediction, survey = side_by_side(
        lambda: predictor.predict(given, view),
        lambda: rules.survey(given, view, settings),
        thread_count(settings.threads),
    )
    estimate = Estimate(given, view, prediction, settings)
    kept, supported = rules.apply(estimate, survey)
    in_range = (estimate.dense_m >= settings.min_range_m) & (estimate.dense_m <= settings.max_range_m)
    return Completion(estimate.gate(kept & in_range, supported & in_range), estimate)
