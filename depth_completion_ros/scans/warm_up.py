"""A small scan that passes through every compiled loop, so that no real frame waits for one."""

import numpy as np

from depth_completion_ros.base.history import Earlier, Past
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.spherical import cartesian, spherical
from depth_completion_ros.scans.axis import scanner_from_cloud
from depth_completion_ros.scans.predictor import ScanPredictor
from depth_completion_ros.scans.rings import by_order
from depth_completion_ros.scans.scan import Scan
from depth_completion_ros.settings import CompletionSettings


def warm_up_scans(predictor: ScanPredictor) -> None:
    azimuths, elevations = np.linspace(-0.6, 0.6, 60), np.linspace(-0.2, 0.2, 8)[:, None]
    points = cartesian(azimuths, elevations, np.where(azimuths > 0, 4, 9)).reshape(3, -1).astype(np.float32)
    list(by_order(spherical(points)))
    scanner_from_cloud(spherical(points), None)
    azimuths, elevations = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 900))
    scatter = cartesian(azimuths, elevations, np.array(4)).astype(np.float32)
    Scan(scatter, None, predictor, CompletionSettings(), Past((Earlier(scatter, None, 0.1),)))
    scan = Scan(points, None, predictor, CompletionSettings(), Past((Earlier(points, np.eye(4), 0.1),)))
    seen = scan.seen_by(Camera(64, 48, 60.0, 60.0, 31.5, 23.5), BODY_FROM_OPTICAL.T)
    _ = seen.contour, seen.dense, scan.along(points.T)
    scan.filled(4, 0.05)
