"""The predictor that goes with a network."""

from typing import Any

from depth_completion_ros.inference.predictors.base import Backend
from depth_completion_ros.inference.predictors.image import ImagePredictor
from depth_completion_ros.inference.predictors.points import PointPredictor
from depth_completion_ros.inference.predictors.published import PaperPredictor
from depth_completion_ros.inference.predictors.scan import ScanPredictor

PREDICTORS = {
    "anchored": ImagePredictor,
    "guided": ImagePredictor,
    "points": PointPredictor,
    "scan": ScanPredictor,
    "siunet": PaperPredictor,
    "den": PaperPredictor,
}


def predictor_for(backend: Backend) -> Any:
    """A `ScanPredictor` where the description takes scans, and else an `ImagePredictor`."""
    return PREDICTORS[backend.architecture.kind](backend)
