"""`depth-completion bench`."""

import argparse
import json
import logging
import resource
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import refuse_existing, write_text
from depth_completion_ros.base.threads import thread_count
from depth_completion_ros.cli.options import FIELDS, given, natural, positive, user_path
from depth_completion_ros.cli.recordings import FILE_OPTIONS, add_recording_options, open_replay, refuse
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation.benchmark.memory import time_memory
from depth_completion_ros.evaluation.benchmark.stages import NEAREST, WHOLE, time_dense_cloud, time_stages
from depth_completion_ros.evaluation.benchmark.workload import Workload, from_bag, from_demo
from depth_completion_ros.evaluation.tables import Table, as_text
from depth_completion_ros.settings import CompletionSettings, LidarSettings, RgbdSettings, make_settings

BENCH_FORMAT_VERSION = 1
SCANNERS = ((16, 1800), (64, 1024), (128, 2048))
LIVE = "live, publish to receive"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", nargs="?", type=user_path, help="Time its first frames, or those of files.")
    parser.add_argument("--repeats", type=positive, default=100, metavar="N", help="Frames timed (default: 100).")
    parser.add_argument(
        "--live-seconds", type=natural, default=10, metavar="S", help="Of the node over DDS (default: 10)."
    )
    parser.add_argument(
        "--rate", type=positive, metavar="HZ", help="Of its input (default: 10 for a LiDAR, 30 for RGB-D)."
    )
    parser.add_argument("--scaling", action="store_true", help="Also time ten times the points, and the pixels.")
    parser.add_argument("--scanners", action="store_true", help="Also time the 360-degree cloud of three LiDARs.")
    parser.add_argument("--memory", action="store_true", help="Also time built-in sensors with and without memory.")
    parser.add_argument(
        "--live-circle", action="store_true", help="The live LiDAR node gives that cloud, and no images."
    )
    parser.add_argument(
        "--size",
        type=positive,
        nargs=2,
        metavar="N",
        help="Of the built-in input: a LiDAR's rings and columns, or a depth camera's width and height.",
    )
    parser.add_argument("--json", type=user_path, metavar="FILE", help="Write the figures.")
    add_recording_options(parser)


def workloads(options: argparse.Namespace) -> list[tuple[Workload, Completer]]:
    if options.size and (options.bag or not options.model):
        raise BadInputError("--size is for a built-in scene. Give it with --model lidar or --model rgbd, and no bag.")
    if options.bag:
        with open_replay(options.bag, options) as replay:
            workload, sensor = from_bag(replay), replay.sensor
            if any(topic.from_ros1 for topic in replay.bag.topics.values()):
                options.live_seconds = 0  # its messages are not those that a ROS 2 node takes
        return [(workload, Completer.from_settings(workload.settings, sensor))]
    refuse(options, FILE_OPTIONS, "loose files")
    made = []
    for model in [options.model] if options.model else ["lidar", "rgbd"]:
        completer = Completer(**given(options, CompletionSettings.model_fields) | {"model": model})
        kind, extra = (
            (RgbdSettings, {}) if completer.sensor == "depth camera" else (LidarSettings, {"use_camera_info": True})
        )
        settings: Any = make_settings(kind, given(options, FIELDS) | {"model": model} | extra)
        made.append((from_demo(settings, options.size), completer))
    return made


def measure(workload: Workload, completer: Completer, options: argparse.Namespace) -> dict[str, Any]:
    seconds = time_stages(workload, completer, options.repeats)
    backend: Any = completer.backend
    figures: dict[str, Any] = {"device": backend.description, "threads": thread_count(completer.settings.threads)}
    figures["peak memory of this process, MB"] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
    if getattr(backend, "replays_graphs", False):
        backend.replays_graphs = False
        seconds["network, eager torch"] = time_stages(workload, completer, options.repeats, False)["network"]
        backend.replays_graphs = True
    for more in (["points", "pixels"] if workload.is_lidar else ["pixels"]) * (options.scaling and not options.bag):
        factor: dict[str, Any] = {more: 10}
        larger = time_stages(
            from_demo(workload.settings, options.size, **factor), completer, max(3, options.repeats // 10), False
        )
        figures[f"ten times the {more}, times the time"] = round(
            np.median(larger[WHOLE]) / np.median(seconds[WHOLE]), 1
        )
    for rings, columns in SCANNERS if options.scanners and completer.takes_scans else ():
        scanner = from_demo(LidarSettings(use_camera_info=True), (rings, columns))
        seconds[f"the full circle of {rings}x{columns}"] = time_dense_cloud(scanner, completer, options.repeats)
    if options.memory:
        seconds |= time_memory(completer, options.repeats)
    if options.live_seconds and find_spec("rclpy") and find_spec("tf2_msgs"):
        from depth_completion_ros.evaluation.benchmark.live import time_live

        rate_hz, outputs = options.rate or workload.rate_hz, [f"{layer}/image" for layer in workload.layers]
        outputs = ["scan/points"] if options.live_circle and completer.takes_scans else outputs
        live = time_live(workload, rate_hz, options.live_seconds, outputs)
        seconds |= {LIVE: np.array(live.delays_s)} if live.delays_s else {}
        figures[f"live frames at {rate_hz} Hz, received / sent"] = f"{len(live.delays_s)} / {live.sent}"
        figures["node's start to first output, s"] = round(live.first_output_s, 2)
        figures["node's peak memory, MB"] = round(live.peak_megabytes)
    else:
        figures[LIVE] = "not measured: it needs a sourced ROS 2, a ROS 2 bag and --live-seconds over 0"
    percentiles = {name: (1000 * np.percentile(values, [50, 99])).tolist() for name, values in seconds.items()}
    return {"p50_p99_ms": percentiles, **figures}


def execute(options: argparse.Namespace) -> None:
    refuse_existing(options.json)
    cv2.setNumThreads(0)  # as in the nodes
    logging.getLogger("depth_completion_ros.pipeline").setLevel(logging.WARNING)
    results = {}
    for workload, completer in workloads(options):
        figures = results[completer.settings.model] = measure(workload, completer, options)
        times = figures["p50_p99_ms"]
        rows = [
            [name, f"{p50:.1f}", f"{p99:.1f}", f"{p50 / times[NEAREST][0]:.2f}"] for name, (p50, p99) in times.items()
        ]
        print(as_text(Table(f"\n{completer.settings.model}", ["", "p50 ms", "p99 ms", "p50 / nearest fill"], rows)))
        print(*(f"{name}: {value}" for name, value in figures.items() if name != "p50_p99_ms"), sep="\n")
    if options.json:
        write_text(
            options.json, json.dumps({"format_version": BENCH_FORMAT_VERSION, "models": results}, indent=2) + "\n"
        )
