"""Nerfstudio's `transforms.json`, and the cloud that its Gaussian splats start from."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.geometry.camera import OPTICAL_FROM_OPENGL, Camera
from depth_completion_ros.geometry.projection import transformed
from depth_completion_ros.pipeline.messages.encoding import packed_rgb
from depth_completion_ros.recordings.exports.cloud_files import write_cloud
from depth_completion_ros.recordings.exports.poses import Shot

ShotFiles = tuple[Shot, Mapping[str, PurePosixPath]]

LENSES = {"plumb_bob": ("k1", "k2", "p1", "p2", "k3"), "equidistant": ("k1", "k2", "k3", "k4")}
SEED_NAME, SEED_POINTS, SEED_VIEWS = "seed.ply", 200_000, 50

log = logging.getLogger(__name__)


def training_command(folder: Path, unit_m: float) -> str:
    """It takes depth for millimetres unless it is told the unit."""
    data = shlex.quote(str(folder))
    return f"ns-train depth-nerfacto --data {data} nerfstudio-data --depth-unit-scale-factor {unit_m:.8g}"


def camera_entry(camera: Camera) -> dict[str, float]:
    # It counts from a pixel's corner, and ROS from its centre.
    entry = {"fl_x": camera.fx, "fl_y": camera.fy, "cx": camera.cx + 0.5, "cy": camera.cy + 0.5}
    names = LENSES.get(camera.lens.model, LENSES["plumb_bob"])
    return entry | {"w": camera.width, "h": camera.height} | dict(zip(names, camera.lens.coefficients, strict=False))


def write_seed(views: Sequence[ShotFiles], root: Path, unit_m: float) -> None:
    chosen, rng = views[:: -(-len(views) // SEED_VIEWS)], np.random.default_rng(0)
    parts: list[Array] = []
    for shot, files in chosen:
        assert shot.camera and shot.pose is not None
        units, bgr = (cv2.imdecode(np.fromfile(root / files[kind], np.uint8), -1) for kind in ("depth", "color"))
        valid = np.flatnonzero(units)
        some = rng.choice(valid, min(len(valid), SEED_POINTS // len(chosen)), replace=False)
        points = shot.camera.back_project(units * np.float32(unit_m)).reshape(3, -1)[:, some]
        parts.append(np.vstack([transformed(shot.pose, points), packed_rgb(bgr[..., ::-1]).ravel()[some]]))
    write_cloud(root / SEED_NAME, dict(zip(("x", "y", "z", "rgb"), np.hstack(parts), strict=True)))


def transforms_json(views: Sequence[ShotFiles], root: Path, unit_m: float) -> dict[str, Any] | None:
    """Of the views that have colour, intrinsics and a pose, if there are any. It writes the cloud that it names."""
    views = [(shot, files) for shot, files in views if shot.has_color and shot.camera and shot.pose is not None]
    lenses = {shot.camera.lens for shot, _ in views if shot.camera}
    is_fisheye = {lens.model == "equidistant" for lens in lenses}
    if len(is_fisheye) > 1 or any(any(lens.coefficients[5:]) for lens in lenses):
        log.warning("No transforms.json: Nerfstudio has no model for these lenses. Export the rectified images.")
        return None
    if not views:
        return None
    write_seed(views, root, unit_m)
    frames = [
        {
            "file_path": str(files["color"]),
            "depth_file_path": str(files["depth"]),
            "transform_matrix": (shot.pose @ OPTICAL_FROM_OPENGL).tolist(),
            **camera_entry(shot.camera),
        }
        for shot, files in views
        if shot.camera and shot.pose is not None
    ]
    model = "OPENCV_FISHEYE" if is_fisheye == {True} else "OPENCV"
    return {"camera_model": model, "ply_file_path": SEED_NAME, "frames": frames}
