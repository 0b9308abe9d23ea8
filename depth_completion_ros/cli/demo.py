"""`depth-completion demo`."""

import argparse
import logging
import shlex
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.base.visualisation import colourised_depth, depth_span, encoded, panels, tiled
from depth_completion_ros.cli.options import add_settings, given, user_path
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.camera import BODY_FROM_OPTICAL, Camera
from depth_completion_ros.geometry.projection import project, transformed
from depth_completion_ros.pipeline.frame import ImageFrame, LidarFrame
from depth_completion_ros.pipeline.outputs import Outputs
from depth_completion_ros.recordings.bags.discovery import discover
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.settings import LidarSettings, RgbdSettings
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import DEMO_RINGS, STREET_CAMERA, placed, record_bags
from depth_completion_ros.simulation.demo.scenes import STREET
from depth_completion_ros.simulation.scan_patterns import even_scatter

MOSAIC_WIDTH_PX = 1600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=user_path, metavar="FOLDER", help="(default: a new depth_completion_demo)"
    )
    add_settings(parser, ["model", "device"])


def unused_folder() -> Path:
    candidates = (Path("depth_completion_demo" + (f"_{number}" if number > 1 else "")) for number in count(1))
    return next(path for path in candidates if not path.exists())


def from_above(points: Array, width: int) -> Array:
    """A LiDAR's points [3, N] as seen from high behind it, coloured by their distance from there."""
    camera = Camera(width, width // 2, 0.6 * width, 0.6 * width, width / 2, width / 4)
    pose = np.linalg.inv(placed(-22, 0, 17, pitch_deg=34) @ BODY_FROM_OPTICAL)
    depth_m = project(transformed(pose, points), camera).image(camera.shape)
    return colourised_depth(depth_m, (18.0, 70.0))


def mosaic_of(path: Path, completer: Completer) -> Array:
    with Bag(path) as bag:
        settings = RgbdSettings() if completer.sensor == "depth camera" else LidarSettings(use_camera_info=True)
        frame = next(Replay(bag, discover(bag, {}), settings).frames(None))
    result, span = Outputs(frame, completer).completion, depth_span(frame.measured)
    images, columns = panels(frame.measured, result, span), 2
    images = {f"Input: {DEMO_RINGS} rings, and a black car ahead": images.pop("Input"), **images}
    if isinstance(frame, ImageFrame) and frame.rgb is not None:
        layers = {
            "Measured: black is unknown": frame.measured,
            "depth: only fills that hide nothing": result.depth,
            "likely: also unmeasured objects": result.likely,
        }
        images, columns = {"Colour": frame.rgb} | {name: colourised_depth(one, span) for name, one in layers.items()}, 4
    width = MOSAIC_WIDTH_PX // columns - 2
    size = width, round(width * frame.measured.shape[0] / frame.measured.shape[1])
    images = {caption: cv2.resize(image, size, interpolation=cv2.INTER_AREA) for caption, image in images.items()}
    if isinstance(frame, LidarFrame) and completer.takes_scans:
        returns, dense = frame.scan.cloud.points, frame.scan.complete(completer).cloud(voxel_m=0.001).T
        images["The 360-degree cloud, from above: returns"] = from_above(returns, width)
        images["With the points between them"] = from_above(dense, width)
    return tiled(images, columns)


def mosaic_of_memory(completer: Completer) -> Array:
    sequence, rng, images = completer.sequence(), np.random.default_rng(0), {}
    camera = STREET_CAMERA.scaled((MOSAIC_WIDTH_PX // 2 - 2) / STREET_CAMERA.width)
    for sweep in range(1, 11):
        points = sensors.scan(STREET, np.array([[0], [0], [1.75]]), even_scatter(8000, rng, 13, -19))
        scan = sequence.complete_scan(points.T, time_s=sweep / 10)
        if caption := {1: "A still scanner without rings: one sweep", 10: "With the memory of ten"}.get(sweep):
            images[caption] = colourised_depth(scan.seen_by(camera, BODY_FROM_OPTICAL.T).depth, (5.0, 70.0))
    return tiled(images, 2)


def execute(options: argparse.Namespace) -> None:
    # Its advice is about the user's own sensors.
    logging.getLogger("depth_completion_ros.pipeline").setLevel(logging.WARNING)
    folder = options.output or unused_folder()
    completers = [
        Completer(model, **given(options, ["device"]))
        for model in ([options.model] if options.model else ["lidar", "rgbd"])
    ]
    with atomic_output(folder) as draft:
        bags = record_bags(draft)
        rows = [
            mosaic_of(bags["rgbd" if completer.sensor == "depth camera" else "lidar"], completer)
            for completer in completers
        ]
        if completers[0].takes_scans:
            rows.insert(1, mosaic_of_memory(completers[0]))
        (draft / "demo.png").write_bytes(encoded(np.vstack(rows), ".png"))
    print(f"Wrote {folder / 'demo.png'} and two bags. With ROS 2, play them through the nodes:")
    for node, bag in zip(("siunet", "den"), bags.values(), strict=True):
        print(
            f"  ros2 launch depth_completion_ros {node}.launch.py bag:={shlex.quote(str(folder / bag.name))} rviz:=true"
        )
